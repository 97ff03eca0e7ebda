"""Opening files, and the errors that every reader shares."""

import gzip
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from nasion.arrays import Array
from nasion.errors import NasionError
from nasion.scans import limits

FilePath = str | os.PathLike[str]


@contextmanager
def naming(name: FilePath) -> Iterator[None]:
    """Begin the message of any error with the file's name, as the caller gave it."""
    try:
        yield
    except NasionError as error:
        error.args = (f"{os.fspath(name)}: {error}",)
        raise
    except OSError as error:
        cause = error.strerror or error
        raise NasionError(f"{os.fspath(name)}: {cause}; check the path.", "unreadable") from None


@contextmanager
def decoding(kind: str) -> Iterator[None]:
    """Report whatever a library raises on bad bytes as a damaged file."""
    try:
        yield
    except NasionError:
        raise
    except Exception as error:
        # The library's own message may quote the file's contents, which are biometric data.
        raise NasionError(
            f"The file is truncated, damaged or not {kind}; copy or export it again.", "damaged"
        ) from error


@contextmanager
def needing_extra() -> Iterator[None]:
    """Around the import of a library that only some kinds of file need."""
    try:
        yield
    except ImportError:
        raise NasionError(
            'Reading this kind of file needs: pip install "nasion[recordings]"', "needs_extra"
        ) from None


def damaged(detail: str) -> NasionError:
    """The error for a file that breaks its format's rules."""
    return NasionError(f"The file is damaged: {detail}; export it again.", "damaged")


def truncated() -> NasionError:
    """The error for a file that ends early."""
    return NasionError(
        "The file is truncated: it ends before its data do; copy it again.", "truncated"
    )


def natural_order(text: object) -> list[str | int]:
    """A sort key that puts "2" before "10"."""
    parts = re.split(r"(\d+)", str(text).lower())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)]


def subfolders(folder: Path) -> list[Path]:
    """The folders directly in one, in natural order, less hidden ones and a zip's leavings."""
    with naming(folder):
        inside = [path for path in folder.iterdir() if path.is_dir()]
    return sorted(
        (p for p in inside if not p.name.startswith((".", "__MACOSX"))), key=natural_order
    )


def file_size(path: FilePath) -> int:
    """The size of an ordinary file that is not empty."""
    path = Path(path)
    if "\0" in str(path):
        raise NasionError("A file's name cannot hold a null character; check the path.")
    size = path.stat().st_size
    if not path.is_file():
        raise NasionError("This is a folder or a device; give one file.")
    if size == 0:
        raise NasionError("The file is empty; copy or export it again.")
    return size


def open_file(path: FilePath, limit: int = limits.MAX_FILE_BYTES) -> BinaryIO:
    """Open a file of at most `limit` bytes."""
    limits.check_bytes(file_size(path), limit)
    return Path(path).open("rb")


def read_exactly(file: BinaryIO, size: int) -> Array:
    """The next `size` bytes, as an array. The size may come from a header that lies."""
    if size > os.fstat(file.fileno()).st_size - file.tell():
        raise truncated()
    return np.frombuffer(file.read(size), np.uint8)


def read_unpacked(file: BinaryIO) -> bytes:
    """The whole file, unpacked if it is gzipped."""
    packed = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    if not packed:
        return file.read()
    try:
        with gzip.open(file) as stream:
            # Seeking unpacks without keeping anything.
            size = stream.seek(limits.MAX_GUNZIPPED_BYTES + 1)
            limits.check_bytes(size, limits.MAX_GUNZIPPED_BYTES, "Unpacked, the file")
            stream.seek(0)
            return stream.read()
    except EOFError:
        raise truncated() from None
    except (gzip.BadGzipFile, zlib.error):
        raise damaged("it cannot be unpacked") from None


def read_header(file: BinaryIO, last_line: bytes, kind: str) -> list[list[str]]:
    """The words of each line up to one that matches `last_line`; the body is read next."""
    start = file.read(65536)
    end = re.search(rb"[\r\n]" + last_line + rb"[ \t]{0,80}(\r*?\n|\r)", start)
    if end is None:
        raise NasionError(f"The file is truncated or not {kind}; copy or export it again.")
    file.seek(end.end())
    lines = to_text(start[: end.end()]).splitlines()
    return [words for line in lines if (words := line.split())]


def to_text(data: bytes) -> str:
    """Decode UTF-8. Only titles and comments hold other bytes, so those may be lost."""
    if b"\0" in data:
        raise NasionError("The file is not UTF-8 text; save it again as UTF-8.")
    return data.decode("utf-8-sig", errors="replace")
