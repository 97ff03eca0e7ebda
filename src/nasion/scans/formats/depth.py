"""Files of depth frames: PNG, TIFF, PGM, EXR, NumPy arrays and headerless video."""

import io
import itertools
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import PngImagePlugin, TiffImagePlugin

from nasion.arrays import Array
from nasion.errors import NasionError
from nasion.scans import limits
from nasion.scans.cameras.camera import Camera
from nasion.scans.contents import choose_stream
from nasion.scans.files import decoding, file_size, needing_extra, read_exactly, truncated
from nasion.scans.formats.numerals import read_numbers

_GREY_WITH_ALPHA, _RGBA = b"\x10\x04", b"\x08\x06"  # A PNG's bit depth and colour type.
_PGM_HEADER = re.compile(rb"P([25])" + rb"(?:\s|#.*+)++(\d{1,9})" * 3 + rb"\s")


def image_frames(file: BinaryIO, path: Path | None = None) -> Iterator[Array]:
    """The values of a grey PNG, or of each page of a TIFF, unchanged."""
    with decoding("a grey PNG or TIFF of 16 or 32 bits"):
        start = file.read(33)
        is_png = start.startswith(b"\x89PNG")
        if start.startswith(b"\xff\xd8"):
            raise jpeg_refusal()
        if with_alpha := is_png and start[24:26] == _GREY_WITH_ALPHA:
            # Pillow would keep only the high bytes. Called 8-bit RGBA, all four come through.
            header = start[12:24] + _RGBA + start[26:29]
            file = io.BytesIO(start[:12] + header + zlib.crc32(header).to_bytes(4) + file.read())
        file.seek(0)
        image = (PngImagePlugin.PngImageFile if is_png else TiffImagePlugin.TiffImageFile)(file)
        for page in itertools.count(1):
            limits.check_counts(image.width * image.height)
            if with_alpha:
                grey, alpha = np.moveaxis(np.asarray(image).view(">u2"), -1, 0)
                yield np.where(alpha > 0, grey, 0)
            elif image.mode in ("L", "F") or image.mode.startswith("I"):
                yield np.asarray(image)
            else:
                raise _colourised(path)
            if is_png or not image.is_animated:
                return
            try:
                image.seek(page)
            except EOFError:
                return


def pgm_frame(file: BinaryIO) -> Array:
    """A PGM's values. Pillow would stretch them, so that the stated maximum becomes 65535."""
    if (header := _PGM_HEADER.match(file.read(4096))) is None:
        raise NasionError("The file is truncated or not a PGM; export it again.", "damaged")
    kind, columns, rows, most = map(int, header.groups())
    limits.check_counts(count := rows * columns)
    file.seek(header.end())
    if kind == 5:
        width = 1 + (most > 255)
        return read_exactly(file, count * width).view(f">u{width}").reshape(rows, columns)
    if len(values := read_numbers(file.read(), count)) < count:
        raise truncated()
    return np.nan_to_num(values).clip(0, 65535).astype("u2").reshape(rows, columns)


def exr_frame(path: Path) -> Array:
    """An EXR's channel of depth: Z, the only one, or one that all its colours repeat."""
    with needing_extra():
        import OpenEXR
    file_size(path)
    with decoding("EXR"):
        for part in OpenEXR.File(str(path), header_only=True).parts:
            columns, rows = np.diff(np.array(part.header["dataWindow"], np.int64), axis=0)[0] + 1
            limits.check_counts(int(columns) * int(rows))
        channels = OpenEXR.File(str(path), separate_channels=True).channels()
        planes = [c.pixels for name, c in channels.items() if name.upper().endswith("Z")]
        planes = planes or [c.pixels for name, c in channels.items() if name != "A"]
        if not all(np.array_equal(planes[0], plane, equal_nan=True) for plane in planes):
            raise _colourised(None)
        return planes[0]


def npz_array(file: BinaryIO, name: str | None) -> Array:
    """The array of that name; else the one that is named for depth, or the only large one."""
    with decoding("an .npz of arrays of numbers"), zipfile.ZipFile(file) as archive:
        sizes = {i.filename.removesuffix(".npy"): i.file_size for i in archive.infolist()}
        large = [key for key in sizes if sizes[key] > 512] or list(sizes)
        name = choose_stream([k for k in large if not name and "depth" in k.lower()] or large, name)
        limits.check_bytes(sizes[name], limits.MAX_CHUNK_BYTES, "Unpacked, the array")
        with archive.open(name + ".npy") as part:
            return np.lib.format.read_array(part, allow_pickle=False)


def jpeg_refusal() -> NasionError:
    """The error for a JPEG, whatever its name."""
    return NasionError(
        "This is a JPEG, which holds a photograph or an 8-bit picture of depth, not a 3D scan. "
        "Give a mesh, a cloud, or depth as a 16-bit PNG.",
        "not_depth",
    )


def _colourised(path: Path | None) -> NasionError:
    raw = path.with_suffix(".raw") if path else None
    fix = (
        f"Give {raw.name}, which lies beside it and holds the depth."
        if raw and raw.exists()
        else "Give a 16-bit grey PNG, or the .raw file that the RealSense Viewer saves beside it."
    )
    return NasionError(
        f"This is a colourised picture or a photograph, not depth values. {fix}", "not_depth"
    )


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
    values = np.asarray(np.memmap(path, "<u2", "r", shape=size // 2))
    if len(fitting) > 1:  # At the true size a pixel resembles the one below, and the next frame's.
        for lag in (lambda shape: shape[1], lambda shape: shape[0] * shape[1]):
            changes = [_change(values, lag(shape)) for shape in fitting]
            fitting = [s for s, c in zip(fitting, changes, strict=True) if c <= 3 * min(changes)]
    if len(fitting) != 1:
        listed = " or ".join(f"{columns}x{rows}" for rows, columns in fitting or known)
        cause = (
            f"The frames may be {listed}"
            if fitting
            else f"The file is truncated, or its 16-bit frames are not {listed or 'a usual size'}"
        )
        raise NasionError(
            f"{cause}; give a camera file with their width and height, such as the "
            "_metadata.csv that the RealSense Viewer saves.",
            "needs_camera",
        )
    return values.reshape(-1, *fitting[0])


def _change(values: Array, lag: int) -> float:
    """The mean difference between values that lie `lag` apart, from a sample of them."""
    at = np.linspace(0, len(values) - lag - 1, 5003).astype(np.int64)
    return float(np.abs(values[at].astype(float) - values[at + lag]).mean())
