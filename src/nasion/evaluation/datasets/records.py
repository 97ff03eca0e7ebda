"""One labelled entry of a dataset."""

import hashlib
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from nasion.scans import scan_files

Item = TypeVar("Item")


@dataclass(frozen=True)
class Record:
    """A file that holds a scan, or all frames of a video.

    Attributes:
        path: The file.
        subject: Whose face it is.
        role: "gallery", "probe" or "train" where a manifest says so, else "".
        video: What the frames of one video share, else "".
        columns: Other labels, by which results can be broken down.
        keep: Use only this many of the file's frames, evenly spaced from the first; None for all.
    """

    path: Path
    subject: str
    role: str = ""
    video: str = ""
    columns: Mapping[str, str] = field(default_factory=dict, hash=False)
    keep: int | None = None

    def label(self, column: str) -> str:
        """The value of a column, "subject" and "video" included."""
        return {"subject": self.subject, "video": self.video, **self.columns}.get(column, "")


def fingerprint(path: Path) -> str:
    """The first 12 hex digits of a file's SHA-256, by which a model names its fitting data."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]


def frames_of(record: Record) -> list[Record]:
    """A record for each frame where the path is a folder of frames, else the record itself."""
    files = scan_files(record.path) if record.path.is_dir() else []
    video = record.video or str(record.path)
    return [replace(record, path=file, video=video) for file in files] or [record]


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    """The items that share each key, in order of first appearance."""
    groups: dict[Hashable, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def capture_of(record: Record) -> Hashable:
    """What the frames of one video share, and no other scan does."""
    return record.subject, record.video or record.path


def evenly(items: Sequence[Item], count: int) -> list[Item]:
    """At most `count` items at equal intervals, from the first."""
    return [items[i] for i in np.unique(np.arange(count) * len(items) // count)]
