"""Labelled scans from a manifest, a folder per person, or a public dataset's own layout."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

from nasion.arrays import Array
from nasion.errors import NasionError
from nasion.evaluation.datasets.layouts import (
    JPEG,
    LAYOUTS,
    lock3dface_frames,
    person_folders,
    walk,
)
from nasion.evaluation.datasets.manifest import read_manifest
from nasion.evaluation.datasets.protocols import PROTOCOLS, Split
from nasion.evaluation.datasets.records import Record, evenly
from nasion.scans import Camera, Reading, Scan, read_scans
from nasion.scans.files import decoding
from nasion.scans.limits import check_counts

_MANIFEST = "scans.csv"


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Records, and the means to read and divide them.

    Attributes:
        path: The manifest or folder.
        layout: "manifest", "folders", or a public dataset's name.
        records: Every record, each person's earliest first.
        reading: What its files do not say themselves, such as the camera of depth frames.
    """

    path: Path
    layout: str
    records: list[Record]
    reading: Reading = field(default_factory=Reading)

    @property
    def camera(self) -> Camera | None:
        """The camera that was given, with what has been stated about its frames."""
        return self.reading.camera and self.reading.adjusted(self.reading.camera)

    @property
    def protocols(self) -> list[str]:
        """The protocols that apply when none is named."""
        own = [name for name in PROTOCOLS if name.startswith(self.layout)]
        return own or ["roles" if any(r.role == "gallery" for r in self.records) else "first"]

    def fitting_records(self) -> list[Record]:
        """The training split or, where the dataset has none, everything."""
        return self.split().training or self.records

    def split(self, protocol: str | None = None) -> Split:
        """The training, gallery and probe records of a protocol, by default the dataset's own."""
        protocol = protocol or self.protocols[0]
        usable = list(dict.fromkeys([*self.protocols, "first"]))
        if protocol not in usable:
            raise NasionError(
                f"The protocol {protocol!r} does not fit {self.path}, which was read as "
                f"{self.layout}. Choose from: {', '.join(usable)}."
            )
        return PROTOCOLS[protocol](self.records)

    def name_of(self, record: Record, frame: int = 0) -> str:
        """A scan's path within the dataset, with "#" and its number for a file's later frames."""
        root = self.path.parent if self.layout == "manifest" else self.path
        name = Path(os.path.relpath(record.path, root)).as_posix()
        return f"{name}#{frame}" if frame else name

    def is_jpeg(self, record: Record) -> bool:
        """Whether it is IIIT-D's 8-bit JPEG depth, which is read here and nowhere else."""
        return self.layout == "iiitd" and record.path.suffix.lower() in JPEG

    def scans(self, record: Record) -> Iterator[Scan]:
        """A record's one scan, or its frames."""
        if self.is_jpeg(record):
            return iter([Scan.from_depth(_grey_levels(record.path), self.camera)])
        frames = read_scans(record.path, self.reading)
        if record.keep in (None, 1):
            return islice(frames, record.keep)
        return iter(evenly(list(frames), record.keep))


def load_dataset(
    path: str | Path,
    camera: Camera | Reading | None = None,
    *,
    layout: str | None = None,
    later_visit: Path | None = None,
) -> Dataset:
    """List a dataset's records, reading no scan yet.

    Args:
        path: A CSV manifest, a folder with a folder per person, or a public dataset's folder.
        camera: For depth frames; or a `Reading`, which can say more.
        layout: "folders", or one of `LAYOUTS`. By default the file names decide.
        later_visit: For Lock3DFace, a folder or a list of the videos in its subset TM.
    """
    path = Path(path)
    if layout not in (None, "folders", *LAYOUTS):
        raise NasionError(f"No layout is named {layout!r}; use folders, {', '.join(LAYOUTS)}.")
    try:
        if layout is None and (path / _MANIFEST).is_file():
            path /= _MANIFEST
        layout, records = _list(path, layout)
    except OSError as error:
        raise NasionError(f"Cannot list {error.filename}: {error.strerror}.") from None
    if not records:
        raise NasionError(
            f"Found no scans in {path}, read as {layout}. Give a folder that holds a folder for "
            "each person, or a CSV with the columns path and subject."
        )
    if layout == "lock3dface":
        records = lock3dface_frames(records, later_visit)
    elif later_visit is not None:
        raise NasionError(f"--later-visit is for Lock3DFace, and {path} was read as {layout}.")
    reading = camera if isinstance(camera, Reading) else Reading(camera)
    dataset = Dataset(path, layout, records, reading)
    unit_mm = dataset.camera and dataset.camera.depth_unit_mm
    if layout == "iiitd" and (unit_mm or 0) <= (1 if dataset.is_jpeg(records[0]) else 0):
        raise NasionError(
            "IIIT-D does not publish its depth scale. Give --camera a JSON file that states it, "
            'such as {"fx": 525, "fy": 525, "depth_unit_mm": 4}. For 8-bit JPEG that is the '
            "millimetres in one grey level, which must be over 1 for 255 levels to reach a face."
        )
    return dataset


def _grey_levels(path: Path) -> Array:
    with decoding("a JPEG"), Image.open(path, formats=["JPEG"]) as image:
        check_counts(image.width * image.height)
        channels = np.asarray(image.convert("RGB"))
    if np.ptp(channels, axis=2).mean() > 1:
        raise NasionError("This is a colour picture, not grey levels of depth.")
    return channels[..., 1]


def _list(path: Path, layout: str | None) -> tuple[str, list[Record]]:
    if not path.is_dir():
        return "manifest", read_manifest(path)
    if layout != "folders":
        paths = list(walk(path))
        for name in [layout] if layout else LAYOUTS:
            if (records := LAYOUTS[name].records(paths)) or layout:
                return name, records
    return "folders", person_folders(path)
