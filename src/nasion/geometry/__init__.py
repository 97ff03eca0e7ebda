"""Compiled kernels on points and triangles: binning, sampling, rasterising, registration."""
