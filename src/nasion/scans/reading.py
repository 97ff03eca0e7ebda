"""Any supported file to scans."""

import itertools
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import BinaryIO, TypeVar

import numpy as np

from nasion.arrays import Array
from nasion.errors import NasionError, NoFaceError
from nasion.scans.cameras.backprojection import as_frame
from nasion.scans.cameras.camera import Camera
from nasion.scans.contents import Frame, Reading, Surface
from nasion.scans.files import FilePath, file_size, naming, natural_order, needing_extra, open_file
from nasion.scans.formats import benchmarks as datasets
from nasion.scans.formats import depth, meshes, off, pcd, ply, tables, vrml, wavefront
from nasion.scans.scan import Scan

Item = TypeVar("Item")

_SURFACE_PARSERS: dict[str, Callable[[BinaryIO], tuple[Array, Array | None]]] = {
    ".ply": ply.parse_ply,
    ".obj": wavefront.parse_obj,
    ".stl": meshes.parse_stl,
    ".off": off.parse_off,
    ".glb": meshes.parse_gltf,
    ".gltf": meshes.parse_gltf,
    ".pcd": pcd.parse_pcd,
    ".abs": datasets.parse_abs,
    ".abs.gz": datasets.parse_abs,
    ".bnt": datasets.parse_bnt,
    ".wrl": vrml.parse_wrl,
}
_IMAGES = (".png", ".tif", ".tiff")
_CLOUD_TABLES = (".xyz", ".xyzn", ".xyzrgb", ".pts", ".asc")
_ANY_TABLES = (".csv", ".tsv", ".txt")

_RECORDINGS = {".bag": "ros", ".mcap": "ros", ".db3": "ros", ".mkv": "matroska", ".r3d": "record3d"}

FRAME_SUFFIXES = (*_IMAGES, ".pgm", ".exr", ".raw")
"""The endings of files that can hold nothing but depth frames, and so always need a camera."""
CALIBRATED_SUFFIXES = (*FRAME_SUFFIXES, ".npy", ".npz")
"""The endings of files that may have a calibration file beside them."""

SCAN_SUFFIXES = (
    *_SURFACE_PARSERS,
    *_CLOUD_TABLES,
    *_ANY_TABLES,
    ".npy",
    ".npz",
    *FRAME_SUFFIXES,
    *_RECORDINGS,
)
"""The endings of the names of the files that can be read, in lower case."""

_LISTED_SUFFIXES = " ".join(SCAN_SUFFIXES)
_OTHER_STREAM = re.compile(
    r"(?<![a-z])(colou?r|rgb|infrared|ir|texture|albedo|portrait|confidence)(?![a-z])"
)


def read_scan(path: FilePath, camera: Camera | Reading | None = None) -> Scan:
    """Read a mesh, a point cloud or one depth frame.

    A frame's camera is its recording's own, else the one given, else that of a file beside it.

    Raises:
        NasionError: The file cannot be read, or is a video. The message begins with `path`.
    """
    reading = _as_reading(camera)
    with naming(path):
        return _to_scan(_only(_contents(Path(path), reading)), reading)


def read_scans(path: FilePath, camera: Camera | Reading | None = None) -> Iterator[Scan]:
    """Read a file's scan, or one at a time the frames of a video, a recording or a folder.

    Empty frames, with which many recordings begin, are passed over unless all are empty.
    """
    return (scan for scan, _ in read_timed(path, camera) if scan)


def read_timed(
    path: FilePath, camera: Camera | Reading | None = None
) -> Iterator[tuple[Scan | None, float | None]]:
    """`read_scans` with None for each empty frame, and each frame's time if it has one."""
    reading = _as_reading(camera)
    files: list[FilePath] = [*scan_files(path)] if os.path.isdir(path) else [path]  # noqa: PTH112
    if not files:
        raise NasionError(f"{path}: The folder holds no scan; those end in {_LISTED_SUFFIXES}.")
    empty, any_read = "It holds no frames.", False
    for file in files:
        with naming(file):
            for content in _contents(Path(file), reading):
                try:
                    scan: Scan | None = _to_scan(content, reading)
                except NoFaceError as error:
                    scan, empty = None, str(error)
                any_read |= scan is not None
                yield scan, None if content.time_s is None else float(content.time_s)
    if not any_read:
        raise NoFaceError(f"{path}: {empty}", "empty")


def read_depth(path: FilePath, camera: Camera | Reading | None = None) -> Array:
    """The (rows, columns) values of one depth frame as stored. A camera helps to size a .raw."""
    with naming(path):
        content = _only(_contents(Path(path), _as_reading(camera)))
        if isinstance(content, Surface):
            raise NasionError("This is a mesh or a point cloud; give a depth frame.")
        return np.array(as_frame(content.values))


def scan_suffix(path: FilePath) -> str | None:
    """The one of `SCAN_SUFFIXES` that a name ends with, in any case."""
    name = Path(path).name.lower()
    return next((suffix for suffix in SCAN_SUFFIXES if name.endswith(suffix)), None)


def scan_files(folder: FilePath) -> list[Path]:
    """The scans directly in a folder, with 2.png before 10.png.

    Left out are hidden files, text that is no table of numbers, a camera's colour and infrared
    streams, and pictures named after another scan, which are its textures or previews.
    """
    with naming(folder):
        named = [p for p in Path(folder).iterdir() if scan_suffix(p) and p.name[0] != "."]
    stems = {p.stem for p in named if scan_suffix(p) in (*_SURFACE_PARSERS, ".raw", ".npy")}
    files = [path for path in named if not path.is_dir() and not _is_sidecar(path, stems)]
    return sorted(files, key=lambda p: (natural_order(p.name), p.name))


def _is_sidecar(path: Path, scan_stems: set[str]) -> bool:
    suffix, name = scan_suffix(path), path.stem.lower()
    if suffix in _ANY_TABLES:
        try:
            with open_file(path) as file:
                return not tables.holds_table(file.read(100_000))
        except (NasionError, OSError):
            return False  # Reading it will say what is wrong.
    if suffix in _IMAGES and path.stem in scan_stems:
        return True
    return suffix in FRAME_SUFFIXES and "depth" not in name and bool(_OTHER_STREAM.search(name))


def _as_reading(camera: Camera | Reading | None) -> Reading:
    return camera if isinstance(camera, Reading) else Reading(camera)


def _contents(path: Path, reading: Reading) -> Iterator[Surface | Frame]:
    """The file's surfaces, or its depth frames with their cameras."""
    camera = reading.camera
    for content in _stored(path, reading):
        frame = Frame(content) if isinstance(content, np.ndarray) else content
        if isinstance(frame, Frame) and frame.camera is None:
            frame = frame._replace(camera=(camera := camera or Camera.beside(path)))
        yield frame


def _stored(path: Path, reading: Reading) -> Iterator[Surface | Frame | Array]:
    suffix = scan_suffix(path)
    if suffix is None:
        file_size(path)
        if path.suffix.lower() in (".jpg", ".jpeg"):
            raise depth.jpeg_refusal()
        raise NasionError(
            f"This kind of file cannot be read as a 3D scan; give one of {_LISTED_SUFFIXES}.",
            "unsupported",
        )
    if suffix in _RECORDINGS:
        file_size(path)
        with needing_extra():
            reader = import_module(f"nasion.scans.recordings.{_RECORDINGS[suffix]}")
        yield from reader.read(path, reading.stream)
    elif suffix == ".raw":
        yield from depth.map_raw_frames(path, reading.camera or Camera.beside(path))
    elif suffix == ".exr":
        yield depth.exr_frame(path)
    elif suffix == ".npy":
        yield from _array_contents(depth.map_array(path))
    else:
        with open_file(path) as file:
            if suffix in _IMAGES:
                yield from depth.image_frames(file, path)
            elif suffix == ".pgm":
                yield depth.pgm_frame(file)
            elif suffix == ".npz":
                yield from _array_contents(depth.npz_array(file, reading.stream))
            elif suffix in _SURFACE_PARSERS:
                yield Surface(*_SURFACE_PARSERS[suffix](file))
            else:
                yield from _array_contents(tables.parse_table(file, counted=suffix == ".pts"))


def _array_contents(array: Array) -> Iterator[Surface | Array]:
    """Tell clouds, frames and videos apart by their shapes."""
    if array.ndim == 4 and array.shape[3] == 1:
        array = array[..., 0]
    if array.ndim == 3 and 1 in (array.shape[0], array.shape[2]):
        array = array[0] if array.shape[0] == 1 else array[..., 0]
    match array.shape:
        case (3, columns) if columns > 3:
            yield Surface(array.T)
        case (_, columns) if 3 <= columns <= tables.MOST_CLOUD_COLUMNS:
            yield Surface(array[:, :3])
        case (_, _, 3 | 4) if array.dtype.itemsize == 1:
            yield array  # A picture, which is refused as such.
        case (rows, columns, 3) if columns <= 8 * rows:  # Else a batch of several clouds.
            yield Surface(array)
        case (frames, rows, columns) if frames and min(rows, columns) > tables.MOST_CLOUD_COLUMNS:
            yield from array
        case (_, columns) if columns > tables.MOST_CLOUD_COLUMNS:
            yield array
        case _:
            raise NasionError(
                f"The array has shape {array.shape}; give (N, 3) points, a (rows, columns) depth "
                "frame or a (frames, rows, columns) video."
            )


def _only(contents: Iterator[Item]) -> Item:
    found = list(itertools.islice(contents, 2))
    if not found:
        raise NoFaceError("It holds no frames.", "empty")
    if len(found) > 1:
        raise NasionError("This is a video; give one frame, or read it as a video.", "is_video")
    return found[0]


def _to_scan(content: Surface | Frame, reading: Reading) -> Scan:
    if isinstance(content, Surface):
        unit_mm = content.unit_mm if reading.unit_mm is None else reading.unit_mm
        scan = Scan.from_points(content.points, content.triangles, unit_mm=unit_mm)
    else:
        camera = content.camera
        adjusted = camera and reading.adjusted(camera)
        scan = Scan.from_depth(content.values, adjusted)
    return scan if content.time_s is None else replace(scan, time_s=float(content.time_s))
