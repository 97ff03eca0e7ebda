"""Outputs: what they may replace, and how they are written whole or not at all."""

import os
import re
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from nasion.errors import NasionError

_MARK_WITHIN_BYTES = 4096


def check_output(path: Path, *, overwrite: bool = False, mark: bytes | None = None) -> None:
    """The rule for every output: nothing that exists is replaced unless the user says so.

    Call it before any long work, since it also refuses a place that cannot be written.

    Args:
        overwrite: The user gave `--overwrite`.
        mark: For a picture or a report: bytes near the start of each one that Nasion writes. A
            file that has them is an earlier result, and may be replaced.
    """
    with _reporting(path):
        tempfile.TemporaryFile(dir=path.parent).close()
        if not os.path.lexists(path):
            return
        if not path.is_file():
            raise NasionError(f"{path} exists and is not a file; choose another name.")
        if not overwrite and not (mark and mark in _start(path)):
            raise NasionError(f"{path} exists; choose another name, or replace it (--overwrite).")


def write_output(
    path: Path, content: bytes, *, overwrite: bool = False, mark: bytes | None = None
) -> None:
    """`write_atomically`, under the rule of `check_output`."""
    check_output(path, overwrite=overwrite, mark=mark)
    write_atomically(path, content)


def write_atomically(path: Path, content: bytes, *, durable: bool = True) -> None:
    """Replace `path` through `writing`."""
    with writing(path, durable=durable) as file:
        file.write(content)


@contextmanager
def writing(path: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """A file that only its owner can read, which replaces `path` if the block ends well.

    On Linux it has no name until it is whole, so a killed program leaves nothing behind. Elsewhere
    it lies in plain view, as NAME.….partial.

    Args:
        durable: Wait for the disk.
    """
    draft = partial_name(path)
    with _reporting(path):
        try:
            descriptor = _open_unnamed(path.parent)
            if descriptor is None:
                draft.touch(0o600, exist_ok=False)
            with draft.open("wb") if descriptor is None else os.fdopen(descriptor, "wb") as file:
                yield file
                file.flush()
                if durable:
                    os.fsync(file.fileno())
                if descriptor is not None:
                    # Given a descriptor, Python calls linkat, which follows the link in /proc.
                    os.link(f"/proc/self/fd/{descriptor}", draft, src_dir_fd=descriptor)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def partial_name(path: Path) -> Path:
    """A new name beside `path`, for a file on its way there."""
    return path.with_name(f"{path.name[:50]}.{secrets.token_hex(4)}.partial")


def spreadsheet_text(text: str) -> str:
    """A CSV cell that no spreadsheet runs as a formula, even one that splits at semicolons."""
    return re.sub(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])", r"\1'", text)


def _open_unnamed(folder: Path) -> int | None:
    if not hasattr(os, "O_TMPFILE") or not Path("/proc/self/fd").is_dir():
        return None
    try:
        return os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o600)
    except OSError:  # Not every file system has them.
        return None


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_MARK_WITHIN_BYTES)


@contextmanager
def _reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise NasionError(f"Cannot write {path} ({error.strerror}); check the path.") from None
