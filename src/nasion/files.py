"""Write a file whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nasion.errors import NasionError


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """A draft that only its owner can read, which replaces `path` if the block ends well."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".draft-") as folder:
        draft = Path(folder, path.name)
        draft.touch(0o600)
        yield draft
        draft.replace(path)


def write_atomically(path: Path, content: bytes, *, durable: bool = True) -> None:
    """Replace `path` through `drafting`; `durable` waits for the disk."""
    try:
        with drafting(path) as draft, draft.open("wb") as file:
            file.write(content)
            file.flush()
            if durable:
                os.fsync(file.fileno())
    except OSError as error:
        raise NasionError(f"Cannot write {path}: {error.strerror}.") from None
