"""What to do about a refusal, in the command's own words."""

from nasion.errors import NasionError

FIXES = {
    "needs_camera": "Use --camera with a preset's name or a calibration file.",
    "needs_crop_offset": "Use --crop X,Y for a crop, or --camera with this frame's calibration.",
    "needs_size": "Use --size WIDTHxHEIGHT.",
    "needs_stream": "Use --stream with its name.",
    "unknown_camera": "Use --camera with one of them, or with a calibration file.",
    "wrong_depth_unit": "Use --depth-unit with the millimetres in one count.",
    "wrong_unit": "Use --unit with mm, cm, m, in, or the millimetres in one unit.",
}


def advised(error: object) -> str:
    """An error's message, followed by the option that fixes it, if there is one."""
    fix = FIXES.get(error.reason) if isinstance(error, NasionError) else None
    return f"{error} {fix}" if fix else str(error)
