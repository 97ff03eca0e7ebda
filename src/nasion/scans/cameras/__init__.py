"""Depth cameras: intrinsics, calibration files and presets."""
