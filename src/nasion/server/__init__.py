"""The HTTP service and its web page."""

from nasion.server.app import create_app
from nasion.server.settings import Settings

__all__ = ["Settings", "create_app"]
