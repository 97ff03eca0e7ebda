"""Write a file whole or not at all."""

import os
import tempfile
from pathlib import Path

from nasion.errors import NasionError


def write_atomically(path: Path, content: bytes, *, durable: bool = True) -> None:
    """Replace `path` with a file that only its owner can read; `durable` waits for the disk."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".draft-") as folder:
            draft = Path(folder, path.name)
            draft.touch(0o600)
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                if durable:
                    os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise NasionError(f"Cannot write {path}: {error.strerror}.") from None
