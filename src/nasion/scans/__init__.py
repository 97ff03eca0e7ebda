"""Files and cameras to a `Scan`."""

from nasion.scans.camera import Camera
from nasion.scans.scan import Scan

__all__ = ["Camera", "Scan"]
