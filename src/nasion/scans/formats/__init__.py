"""Readers of scan files, one a format."""
