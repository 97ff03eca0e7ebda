"""Uploaded files, handed to the readers that the command line uses."""

import os
import re
import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from fastapi import UploadFile

from nasion.errors import NasionError, NoFaceError
from nasion.gallery import StorageError
from nasion.gallery.frames import MAX_FRAMES, map_frames
from nasion.scans import Camera, Reading, Scan, scan_files
from nasion.server.schemas import Unused

Result = TypeVar("Result")

CAMERA_SUFFIXES = (".json", ".yaml", ".yml", "_metadata.csv")

# Another camera would fix these, so the request is refused whole and can be sent again with one.
CAMERA_REASONS = ("needs_camera", "needs_crop_offset", "bad_camera", "wrong_depth_unit")


class Uploads(NamedTuple):
    """One person's files, and the camera that the request gives for them."""

    files: Sequence[UploadFile]
    preset: str = ""
    intrinsics: UploadFile | None = None
    reading: Reading = Reading()


class Frame(NamedTuple, Generic[Result]):
    position: int  # That of its file among the uploads.
    label: str
    result: Result


@dataclass
class Frames(Generic[Result]):
    """The usable frames of some uploads, the files that gave none, and the cameras."""

    usable: list[Frame[Result]] = field(default_factory=list)
    unused: list[Unused] = field(default_factory=list)
    cameras: list[str] = field(default_factory=list)

    def pass_over(self, file: "_Copy", error: NasionError) -> None:
        detail = str(error).removeprefix(f"{file.name}: ")
        reason = error.reason
        self.unused.append(
            Unused(position=file.position, file=file.name, reason=reason, detail=detail)
        )

    def leave_out(self, positions: Sequence[int]) -> None:
        """Note that these of the usable frames do not fit the rest."""
        detail = "It does not look like the other scans."
        self.unused += [
            Unused(position=frame.position, file=frame.label, reason="mismatch", detail=detail)
            for frame in (self.usable[i] for i in positions)
        ]


class _Copy(NamedTuple):
    position: int
    name: str
    path: Path


class _Choice(NamedTuple):
    """A bad camera file is a fault only once a frame needs it; nothing stands in for it."""

    camera: Camera | None
    fault: str | None = None


def map_uploads(
    job: Callable[[Scan], Result], uploads: Uploads, default: Camera | None
) -> Frames[Result]:
    """job(frame) for the usable frames of every upload. The files may be a whole folder's.

    Raises:
        NasionError: No camera fits a depth frame among them. Or no upload has a usable frame, and
            the cause is that of the first.
    """
    frames: Frames[Result] = Frames()
    refusal = None

    def noting_camera(scan: Scan) -> Result:
        result = job(scan)
        if scan.camera and str(scan.camera) not in frames.cameras:
            frames.cameras.append(str(scan.camera))
        return result

    with _on_disk(uploads.files) as files:
        cameras = [file for file in files if file.name.lower().endswith(CAMERA_SUFFIXES)]
        files = [file for file in files if file not in cameras]
        if not files:
            raise NasionError(f"{cameras[0].name}: This is no 3D scan; send it with its frames.")
        camera_of = _cameras(uploads, files, cameras, default)
        scans = {path for folder in {f.path.parent for f in files} for path in scan_files(folder)}
        for file in files:
            if scans and file.path not in scans:
                frames.pass_over(file, NasionError("It is not a 3D scan.", "not_a_scan"))
                continue
            camera, camera_fault = camera_of[file]
            reading = replace(uploads.reading, camera=camera)
            try:
                with _named(file):
                    found = map_frames(noting_camera, file.path, reading, file.name)
                frames.usable += [Frame(file.position, *frame) for frame in found]
            except NasionError as error:
                if camera_fault and error.reason == "needs_camera":
                    raise NasionError(camera_fault, "bad_camera") from None
                if error.reason in CAMERA_REASONS and not isinstance(error, NoFaceError):
                    raise
                frames.pass_over(file, error)
                refusal = refusal or error
            if len(frames.usable) > MAX_FRAMES:
                raise NasionError(f"The request has over {MAX_FRAMES} frames; send fewer.")
    if refusal and not frames.usable:
        raise refusal
    return frames


def _cameras(
    uploads: Uploads, scans: Sequence[_Copy], beside: Sequence[_Copy], default: Camera | None
) -> dict[_Copy, _Choice]:
    """Each scan's camera: the one named, else its own file's, a shared file's or the server's.

    A client can name a preset, but never a file on the server.
    """
    if uploads.intrinsics and uploads.preset:
        raise NasionError("Send either a camera preset or an intrinsics file, not both.")
    sent = defaultdict[str, list[_Choice]](list)  # By the frame's stem, or "" for all frames.
    stems = {_stem(scan) for scan in scans}
    for file in beside:
        if choice := _load_camera(file):
            sent[_stem(file) if _stem(file) in stems else ""].append(choice)
        file.path.unlink()  # Or the readers would make a choice of their own.
    if uploads.preset:
        return dict.fromkeys(scans, _Choice(Camera.presets()[uploads.preset]))
    if uploads.intrinsics:
        with _on_disk([uploads.intrinsics]) as [file]:
            empty = _Choice(None, f"{file.name}: It states no focal lengths.")
            return dict.fromkeys(scans, _load_camera(file) or empty)
    shared = _agreed(sent[""]) or _Choice(default)
    return {scan: _agreed(sent[_stem(scan)]) or shared for scan in scans}


def _stem(file: _Copy) -> str:
    return file.name.removesuffix("_metadata.csv").rsplit(".", 1)[0]


def _load_camera(file: _Copy) -> _Choice | None:
    """None for a file that is sound, but about something else."""
    try:
        with _named(file):
            return _Choice(Camera.load(file.path))
    except NasionError as error:
        return None if error.reason == "no_intrinsics" else _Choice(None, str(error))


def _agreed(choices: list[_Choice]) -> _Choice | None:
    usable = [choice for choice in choices if choice.camera]
    if len(set(usable)) > 1:
        return _Choice(None, "The camera files disagree; give one.")
    return next(iter(usable + choices), None)


@contextmanager
def _on_disk(uploads: Sequence[UploadFile]) -> Iterator[list[_Copy]]:
    """Private copies, side by side and named like the uploads, since readers go by the names."""
    copies, taken = [], Counter[str]()
    with tempfile.TemporaryDirectory(prefix="nasion-") as folder:
        for position, upload in enumerate(uploads):
            name = (upload.filename or "upload")[-100:]
            plain = re.sub(r"[^\w.-]", "_", name.rpartition("/")[2], flags=re.ASCII).rstrip(".")
            plain = plain or "upload"
            taken[plain.lower()] += 1
            path = Path(folder, str(taken[plain.lower()]), plain)
            try:
                path.parent.mkdir(exist_ok=True)
                with path.open("wb") as file:
                    shutil.copyfileobj(upload.file, file)
            except OSError as error:
                cause = error.strerror
                raise StorageError(f"The server cannot hold the upload ({cause}).") from None
            copies.append(_Copy(position, name, path))
        yield copies


@contextmanager
def _named(file: _Copy) -> Iterator[None]:
    """Have errors give the upload's own name, and not the copy's."""
    try:
        yield
    except NasionError as error:
        text = str(error).replace(str(file.path), file.name)
        error.args = (text.replace(f"{file.path.parent}{os.sep}", ""),)
        raise
