"""Files of depth frames: PNG, TIFF, NumPy arrays and headerless video."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import PngImagePlugin, TiffImagePlugin

from nasion.arrays import Array
from nasion.errors import NasionError
from nasion.scans import limits
from nasion.scans.cameras.camera import Camera
from nasion.scans.files import decoding, file_size, open_file


def image_frames(path: Path) -> Iterator[Array]:
    """The values of a grey PNG, or of each page of a TIFF, unchanged."""
    with open_file(path) as file, decoding("a grey PNG or TIFF of 16 or 32 bits"):
        is_png = file.read(4) == b"\x89PNG"
        file.seek(0)
        image = (PngImagePlugin.PngImageFile if is_png else TiffImagePlugin.TiffImageFile)(file)
        for page in itertools.count(1):
            limits.check_counts(image.width * image.height)
            if image.mode not in ("L", "F") and not image.mode.startswith("I"):
                raise _colourised(path)
            yield np.asarray(image)
            if is_png or not image.is_animated:
                return
            try:
                image.seek(page)
            except EOFError:
                return


def _colourised(path: Path) -> NasionError:
    raw = path.with_suffix(".raw")
    fix = (
        f"Give {raw.name}, which lies beside it and holds the depth."
        if raw.exists()
        else "Give a 16-bit grey PNG, or the .raw file that the RealSense Viewer saves beside it."
    )
    return NasionError(f"This is a colourised picture or a photograph, not depth values. {fix}")


def map_array(path: Path) -> Array:
    """A .npy file's array, mapped and not read, so that its header can claim no memory."""
    file_size(path)
    with decoding("a .npy array of numbers"):
        return np.asarray(np.lib.format.open_memmap(path, mode="r"))


def map_raw_frames(path: Path, camera: Camera | None) -> Array:
    """(frames, rows, columns) of a headerless file of little-endian 16-bit counts.

    The frame size is the one of the camera's sizes, or else of any preset's, that fits the file.
    """
    size = file_size(path)
    known = camera.frame_sizes() if isinstance(camera, Camera) else []
    shapes = sorted(set(known or (s for c in Camera.presets().values() for s in c.frame_sizes())))
    fitting = [(rows, columns) for rows, columns in shapes if size % (2 * rows * columns) == 0]
    fitting = [shape for shape in fitting if size == 2 * shape[0] * shape[1]] or fitting
    if len(fitting) != 1:
        listed = " or ".join(f"{columns}x{rows}" for rows, columns in fitting or known)
        cause = (
            f"The frames may be {listed}"
            if fitting
            else f"The file is truncated, or its 16-bit frames are not {listed or 'a usual size'}"
        )
        raise NasionError(
            f"{cause}; give a camera file with their width and height, such as the "
            "_metadata.csv that the RealSense Viewer saves."
        )
    return np.asarray(np.memmap(path, "<u2", "r")).reshape(-1, *fitting[0])
