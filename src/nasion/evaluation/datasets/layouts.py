"""Find the scans in a folder per person, and in the public datasets as their makers ship them."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from nasion.errors import NasionError
from nasion.evaluation.datasets.manifest import read_text
from nasion.evaluation.datasets.records import Record, frames_of, grouped
from nasion.scans import scan_files
from nasion.scans.files import natural_order, subfolders

JPEG = (".jpg", ".jpeg")
FRGC_SEASONS = ("spring2003", "fall2003", "spring2004")
_BOSPHORUS_SUBSETS = {
    "neutral": ["N"],
    "emotion": ["E"],
    "action-unit": ["LFAU", "UFAU", "CAU"],
    "pose": ["YR", "PR", "CR"],
    "occlusion": ["O"],
}


@dataclass(frozen=True)
class Layout:
    """A dataset's way of naming files.

    Attributes:
        pattern: Matches the end of a scan's path. Its named groups become the record's columns,
            but for `subject`.
        finish: Orders the records, and drops those that repeat a capture.
    """

    pattern: str
    finish: Callable[[list[Record]], list[Record]]

    def records(self, paths: list[Path]) -> list[Record]:
        """A record for each of the paths that is named this way."""
        pattern = re.compile(f"/{self.pattern}$", re.IGNORECASE)
        found = []
        for path in paths:
            if match := pattern.search(path.absolute().as_posix()):
                columns = match.groupdict("")
                found.append(Record(path, columns.pop("subject"), columns=columns))
        return found and self.finish(sorted(found, key=lambda r: natural_order(r.path)))


def _frgc(records: list[Record]) -> list[Record]:
    # An unpacked scan sorts before its .gz, and they are one capture.
    scans = [same[0] for same in grouped(records, lambda r: r.path.name.split(".")[0])]
    return sorted(scans, key=lambda r: FRGC_SEASONS.index(r.columns["season"].lower()))


def _bosphorus(records: list[Record]) -> list[Record]:
    subset_of = {kind: name for name, kinds in _BOSPHORUS_SUBSETS.items() for kind in kinds}
    return [
        replace(record, columns={"subset": subset_of[kind], **record.columns})
        for record in records
        if (kind := record.columns["class"].upper()) in subset_of
    ]


def _bu3dfe(records: list[Record]) -> list[Record]:
    # _F3D sorts before _RAW, and they are one capture.
    return [same[0] for same in grouped(records, lambda r: r.path.stem[:-4])]


def _bu4dfe(records: list[Record]) -> list[Record]:
    return [replace(record, video=record.columns["expression"]) for record in records]


def _lock3dface(records: list[Record]) -> list[Record]:
    videos = sorted(records, key=lambda r: (int(r.subject), int(r.columns["take"])))
    return [replace(video, video=str(video.path)) for video in videos]


def _iiitd(records: list[Record]) -> list[Record]:
    # Each fold divides the same captures anew, so one is enough.
    folders = grouped(records, lambda r: r.path.absolute().parents[2])[0]
    folders.sort(key=lambda r: (int(r.subject), r.columns["part"].lower() != "training"))
    return [replace(r, path=f) for r in folders for f in scan_files(r.path) or _jpegs(r.path)]


def _jpegs(folder: Path) -> list[Path]:
    return sorted((p for p in walk(folder) if p.suffix.lower() in JPEG), key=natural_order)


LAYOUTS = {
    "frgc": Layout(
        rf"(?P<season>{'|'.join(FRGC_SEASONS)})range/(?P<subject>\d+)d\d+\.abs(\.gz)?", _frgc
    ),
    "bosphorus": Layout(r"(?P<subject>bs\d+)_(?P<class>[a-z]+)_\w+_\d+\.bnt", _bosphorus),
    "bu3dfe": Layout(
        r"(?P<subject>[FM]\d{4})_(?P<expression>[A-Z]{2})(?P<level>\d\d)(?P<ethnicity>[A-Z]{2})"
        r"_(F3D|RAW)\.wrl",
        _bu3dfe,
    ),
    "bu4dfe": Layout(
        r"(?P<subject>[FM]\d{3})/(?P<expression>Angry|Disgust|Fear|Happy|Sad|Surprise)/[^/]+\.wrl",
        _bu4dfe,
    ),
    "lock3dface": Layout(
        r"(?P<subject>\d+)_Kinect_(?P<subset>[A-Z]{2})_(?P<take>\d+)DEPTH(\.RAW)?", _lock3dface
    ),
    "iiitd": Layout(r"(?P<part>training|testing)/(?P<subject>\d+)/Depth", _iiitd),
}


def walk(root: Path) -> Iterator[Path]:
    """Every file and folder under the root that is not hidden, following each link once."""
    seen = set()
    for folder, folders, files in os.walk(root, followlinks=True):
        if (real := Path(folder).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (Path(folder, name) for name in folders + files if not name.startswith("."))


def person_folders(root: Path) -> list[Record]:
    """The scans in a folder per person. A folder inside a person's is a video."""
    records = []
    for person in subfolders(root):
        records += [Record(file, person.name) for file in scan_files(person)]
        for video in filter(scan_files, subfolders(person)):
            records += frames_of(Record(video, person.name))
    return records


def lock3dface_frames(videos: list[Record], later_visit: Path | None) -> list[Record]:
    """Lock3DFace's frames, with the subset TM given to the videos in a folder or a list."""
    if later_visit is not None:
        if later_visit.is_dir():
            folder = later_visit.resolve()
            later = {v.path for v in videos if folder in v.path.resolve().parents}
        else:
            names = {Path(name).stem.lower() for name in read_text(later_visit).split()}
            later = {v.path for v in videos if v.path.stem.lower() in names}
        if not later:
            raise NasionError(
                f"{later_visit} names none of the dataset's videos. Give a folder inside the "
                "dataset, or a text file with a name such as 003_Kinect_NU_3DEPTH on each line."
            )
        videos = [
            replace(v, columns={**v.columns, "subset": "TM"}) if v.path in later else v
            for v in videos
        ]
    for same in grouped(videos, lambda v: (v.path.stem.lower(), v.columns["subset"])):
        if len(same) > 1:
            raise NasionError(
                f"{same[0].path} and {same[1].path} have one name. If one is from the later "
                "visit, give its folder with --later-visit; if they are copies, evaluate one copy."
            )
    return [frame for video in videos for frame in frames_of(video)]
