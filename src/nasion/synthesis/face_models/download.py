"""Download ICT-FaceKit from a pinned commit, and verify it."""

import hashlib
import json
import re
import shutil
from collections.abc import Iterator
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from nasion.errors import NasionError
from nasion.files import write_atomically

COMMIT = "da5f95a607f5e6b37755b38d3385d7f2853732e5"
SOURCE = f"https://raw.githubusercontent.com/ICT-VGL/ICT-FaceKit/{COMMIT}"
FILE_COUNT = 155
# The SHA-256 of upstream.sha256, which is what `sha256sum` prints for `file_names`.
LISTING_SHA256 = "d7c606712c89ea5eef61c4bed44ba17c4e06216b406229c7b1e97f488d0737b9"
_INDEX = "vertex_indices.json"
_MOST_BYTES = 16 << 20


def file_names(index: bytes) -> list[str]:
    """The model's files, given its vertex_indices.json. Raises ValueError if that is not one."""
    table = json.loads(index)
    expressions = table.get("expressions") if isinstance(table, dict) else None
    if not isinstance(expressions, list) or len(expressions) != FILE_COUNT - 102:
        raise ValueError("it does not list ICT-FaceKit's expressions")
    if not all(re.fullmatch(r"\w+", str(name), re.ASCII) for name in expressions):
        raise ValueError("it lists something that is no plain name")
    stems = [*(f"identity{mode:03}" for mode in range(100)), *expressions]
    return ["generic_neutral_mesh.obj", _INDEX, *(f"{stem}.obj" for stem in stems)]


def download_ict(folder: Path, source: str = SOURCE) -> Iterator[str]:
    """Make `folder`/FaceXModel, yielding each file's name. A rerun fetches only what is missing.

    Files wait in FaceXModel.partial until all are verified. A FaceXModel that is already there
    is verified, and never changed.
    """
    final = folder / "FaceXModel"
    waiting = final if final.exists() else folder / "FaceXModel.partial"
    waiting.mkdir(parents=True, exist_ok=True)

    def content(name: str) -> bytes:
        path = waiting / name
        if not path.exists() and waiting != final:
            write_atomically(path, _fetch(f"{source.rstrip('/')}/FaceXModel/{name}"))
        return path.read_bytes()

    listing = ""
    try:
        for name in file_names(content(_INDEX)):
            listing += f"{hashlib.sha256(content(name)).hexdigest()}  FaceXModel/{name}\n"
            yield name
        if hashlib.sha256(listing.encode()).hexdigest() != LISTING_SHA256:
            raise ValueError("the checksums differ")
    except (ValueError, FileNotFoundError) as error:
        if waiting == final:
            raise NasionError(
                f"{final} is not the pinned ICT-FaceKit ({error}). Name another folder."
            ) from None
        shutil.rmtree(waiting)
        raise NasionError(
            f"{source} did not send the pinned ICT-FaceKit ({error}), so nothing was kept."
        ) from None
    write_atomically(folder / "upstream.sha256", listing.encode())
    waiting.replace(final)


def _fetch(url: str) -> bytes:
    try:
        with urlopen(url, timeout=60) as response:
            content = response.read(_MOST_BYTES)
            if response.read(1) or getattr(response, "length", 0):
                raise ValueError("it is cut short, or far too long")
            return content
    except (OSError, HTTPException, ValueError) as error:
        raise NasionError(f"Cannot download {url}: {error}. Run again to go on.") from None
