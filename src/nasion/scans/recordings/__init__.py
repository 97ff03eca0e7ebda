"""Recordings, which carry their own camera and times. Their libraries are in an extra."""
