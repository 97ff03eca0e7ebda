"""`nasion download-ict`: the face model that training uses."""

from pathlib import Path
from typing import Annotated

import typer

from nasion.cli.options import progress, say


def register(app: typer.Typer) -> None:
    app.command()(download_ict)


def download_ict(
    folder: Annotated[Path, typer.Argument(help="Where to put the FaceXModel folder.")],
    mirror: Annotated[
        str | None, typer.Option(help="The address of a copy of the repository's files.")
    ] = None,
) -> None:
    """Download the ICT-FaceKit face model (400 MB, MIT licence) from GitHub, and verify it."""
    from nasion.synthesis.face_models import download

    names = download.download_ict(folder, mirror or download.SOURCE)
    count = sum(1 for _ in progress(names, "Downloading", download.FILE_COUNT))
    say(f"Verified {count} files. Use --face-model {folder}")
