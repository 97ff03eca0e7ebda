"""How large an input may be. Readers check these before they spend memory."""

from nasion.errors import NasionError

MAX_POINTS = 10_000_000
"""Points in a cloud, vertices in a mesh, or pixels in one depth frame."""

MAX_TRIANGLES = 20_000_000
MAX_SCENE_PARTS = 2_000
MAX_FILE_BYTES = 2_000_000_000
"""Videos are read a frame at a time, and may be longer."""

MAX_GUNZIPPED_BYTES = 100_000_000
MAX_UNPACKED_PCD_BYTES = 400_000_000
MAX_CHUNK_BYTES = 400_000_000
MAX_INTRINSICS_BYTES = 5_000_000
"""Some apps repeat the calibration for each frame. YAML, which is slow to parse, gets less."""

MAX_YAML_BYTES = 100_000


def check_counts(points: int, triangles: int = 0) -> None:
    """Refuse a scan with too many points or triangles."""
    for count, limit, what in (
        (points, MAX_POINTS, "points"),
        (triangles, MAX_TRIANGLES, "triangles"),
    ):
        if count < 0:
            raise NasionError(f"The header states {count} {what}; export the scan again.")
        if count > limit:
            raise NasionError(
                f"The scan has {count:,} {what}, over the limit of {limit:,}; "
                "crop it to the head or thin it out.",
                "too_large",
            )


def check_parts(count: int) -> None:
    """Refuse a scene with too many nodes or shapes."""
    if count > MAX_SCENE_PARTS:
        raise NasionError(
            f"The scene has over {MAX_SCENE_PARTS:,} parts; export the head alone.", "too_large"
        )


def check_bytes(size: int, limit: int, what: str = "The file") -> None:
    """Refuse data of more than `limit` bytes."""
    if size > limit:
        raise NasionError(
            f"{what} is over the limit of {limit / 1e6:,g} MB; "
            "check that it is the right file, or make it smaller.",
            "too_large",
        )
