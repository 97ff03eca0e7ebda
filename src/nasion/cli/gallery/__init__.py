"""`nasion gallery`: look after the enrolled people."""

import typer

from nasion.cli.gallery import access, duplicates, people, upkeep
from nasion.cli.gallery.opening import GalleryModelOption, GalleryOption, NameArgument, open_gallery

__all__ = ["GalleryModelOption", "GalleryOption", "NameArgument", "open_gallery", "register"]


def register(app: typer.Typer) -> None:
    group = typer.Typer(
        help="Look after people, backups, tokens and the log.", no_args_is_help=True
    )
    for module in (people, duplicates, upkeep, access):
        module.register(group)
    app.add_typer(group, name="gallery")
