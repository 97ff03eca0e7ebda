"""From a scan to the faces in it."""
