"""Uploaded files, handed to the readers that the command line uses."""

import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from fastapi import UploadFile

from nasion.errors import NasionError, NoFaceError
from nasion.gallery import StorageError
from nasion.gallery.frames import MAX_FRAMES, map_frames
from nasion.scans import Camera, Scan
from nasion.server.schemas import ScanForm

Result = TypeVar("Result")


def camera_of(form: ScanForm, default: Camera | None) -> Camera | None:
    """The request's camera. A client can name a preset, but never a file on the server."""
    if form.intrinsics and form.camera:
        raise NasionError("Send either a camera preset or an intrinsics file, not both.")
    if form.intrinsics:
        with _on_disk(form.intrinsics) as path:
            return Camera.load(path)
    return Camera.presets()[form.camera] if form.camera else default


def map_uploads(
    job: Callable[[Scan], Result], uploads: Sequence[UploadFile], camera: Camera | None
) -> tuple[list[Result], list[str]]:
    """job(frame) for the usable frames of every upload, and why any upload had none.

    Raises:
        NoFaceError: No upload has one.
    """
    results, refusals = [], []
    for upload in uploads:
        try:
            with _on_disk(upload) as path:
                results += [result for _, result in map_frames(job, path, camera)]
        except NoFaceError as error:
            refusals.append(str(error))
        if len(results) > MAX_FRAMES:
            raise NasionError(f"The request has over {MAX_FRAMES} frames; send fewer.")
    if not results:
        raise NoFaceError(refusals[0])
    return results, refusals


@contextmanager
def _on_disk(upload: UploadFile) -> Iterator[Path]:
    """A private copy, whose name keeps the upload's ending; errors give the upload's own name."""
    name = (upload.filename or "upload")[-100:]
    with tempfile.TemporaryDirectory(prefix="nasion-") as folder:
        path = Path(folder, "upload-" + re.sub(r"[^\w.-]", "_", name, flags=re.ASCII))
        try:
            with path.open("wb") as file:
                shutil.copyfileobj(upload.file, file)
        except OSError as error:
            raise StorageError(f"The server cannot hold the upload ({error.strerror}).") from None
        try:
            yield path
        except NasionError as error:
            raise type(error)(str(error).replace(str(path), name)) from None
