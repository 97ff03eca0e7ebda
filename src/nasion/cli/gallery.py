"""`nasion gallery`: look after the enrolled people."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nasion.cli.options import JsonOption, progress, say, say_json, warn

if TYPE_CHECKING:
    from nasion.gallery import Gallery

GalleryOption = Annotated[
    str,
    typer.Option("--gallery", envvar="NASION_GALLERY", help="A file, or a postgresql:// URL."),
]
GalleryModelOption = Annotated[
    str | None,
    typer.Option(
        "--model",
        help="A shipped model's name, or a file. Everybody is re-embedded if it is a new one.",
        show_default="the gallery's",
    ),
]
NameArgument = Annotated[str, typer.Argument(help="The person's name.")]


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="List, rename, remove and back up people.", no_args_is_help=True)
    group.command("list")(list_people)
    group.command()(rename)
    group.command()(remove)
    group.command()(export)
    group.command("import")(import_backup)
    group.command()(check)
    app.add_typer(group, name="gallery")


def open_gallery(
    location: str, model: str | None = None, rate: float = 1e-3, *, create: bool = False
) -> "Gallery":
    """The gallery that the options name; it tells standard error when it is made or re-embedded."""
    from nasion.gallery import Gallery

    def reembedding(people: Sequence[int]) -> Iterator[int]:
        warn(f"The model has changed: re-embedding {_counted(len(people))}.")
        return progress(people, "Re-embedding")

    gallery = Gallery(location, model, create=create, false_match_rate=rate, progress=reembedding)
    if gallery.created:
        warn(f"Started a new gallery, {gallery.label}.")
    return gallery


def list_people(location: GalleryOption, as_json: JsonOption = False) -> None:
    """List the enrolled people."""
    with open_gallery(location) as gallery:
        people = gallery.people()
    if as_json:
        say_json([asdict(p) | {"enrolled_at": p.enrolled_at.isoformat()} for p in people])
        return
    width = max((len(person.name) for person in people), default=0)
    for person in people:
        quality = f"quality {person.quality:.2f}" if person.quality else "needs a new scan"
        scans = _counted(person.scans, "scan ", "scans")
        say(f"{person.name:{width}}  {scans:>9}  {quality}  since {person.enrolled_at:%Y-%m-%d}")
    if not people:
        warn("Nobody is enrolled.")


def rename(
    name: NameArgument,
    new_name: Annotated[str, typer.Argument(help="Their new name.")],
    location: GalleryOption,
    as_json: JsonOption = False,
) -> None:
    """Give a person another name."""
    with open_gallery(location) as gallery:
        gallery.rename(name, new_name)
    report(as_json, {"renamed": name, "to": new_name}, f"Renamed {name} to {new_name}.")


def remove(name: NameArgument, location: GalleryOption, as_json: JsonOption = False) -> None:
    """Erase a person's name, scans and templates."""
    with open_gallery(location) as gallery:
        gallery.remove(name)
    report(as_json, {"removed": name}, f"Removed {name}.")


def export(
    backup: Annotated[Path, typer.Argument(help="The file to write.")],
    location: GalleryOption,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Write a backup, which is itself a gallery file."""
    with open_gallery(location) as gallery:
        count = gallery.export_to(backup, overwrite=overwrite)
    report(as_json, {"exported": count}, f"Exported {_counted(count)} to {backup}.")


def import_backup(
    backup: Annotated[str, typer.Argument(help="A backup, or another gallery.")],
    location: GalleryOption,
    replace: Annotated[
        bool, typer.Option("--replace", help="Where a name is taken, use the backup's person.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Add the people of a backup, all of them or none."""
    open_gallery(backup).close()  # A mistyped backup must not leave a new, empty gallery behind.
    with open_gallery(location, create=True) as gallery:
        imported = gallery.import_from(backup, replace=replace)
    for name in imported.skipped:
        warn(f"Skipped {name}, who is enrolled already; --replace takes the backup's.")
    report(as_json, asdict(imported), f"Imported {_counted(len(imported.added))}.")


def check(location: GalleryOption, as_json: JsonOption = False) -> None:
    """Read the whole gallery and test every checksum."""
    with open_gallery(location) as gallery:
        gallery.check()
    report(as_json, {"sound": True}, f"{gallery.label} is sound.")


def report(as_json: bool, value: object, text: str) -> None:
    """Print a result in the form that was asked for."""
    if as_json:
        say_json(value)
    else:
        say(text)


def _counted(count: int, one: str = "person", many: str = "people") -> str:
    return f"{count} {one if count == 1 else many}"
