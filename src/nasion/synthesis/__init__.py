"""Generated people, and the scans that a sensor would take of them."""

from nasion.synthesis.render import render_depth

__all__ = ["render_depth"]
