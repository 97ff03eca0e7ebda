"""Files and cameras to a `Scan`."""

from nasion.scans.cameras.camera import Camera
from nasion.scans.contents import Reading
from nasion.scans.reading import (
    SCAN_SUFFIXES,
    read_depth,
    read_scan,
    read_scans,
    scan_files,
    scan_suffix,
)
from nasion.scans.scan import Scan

__all__ = [
    "SCAN_SUFFIXES",
    "Camera",
    "Reading",
    "Scan",
    "read_depth",
    "read_scan",
    "read_scans",
    "scan_files",
    "scan_suffix",
]
