"""Back up, restore, check and migrate a gallery."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from nasion.cli.gallery.opening import ForceOption, GalleryModelOption, GalleryOption, open_gallery
from nasion.cli.options import FAILURE, JsonOption, OverwriteOption, counted, report, warn


def register(group: typer.Typer) -> None:
    group.command()(export)
    group.command("import")(import_backup)
    group.command()(check)
    group.command()(migrate)


def export(
    backup: Annotated[Path, typer.Argument(help="The file to write.")],
    location: GalleryOption,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write a backup, which is itself a gallery file."""
    with open_gallery(location) as gallery:
        count = gallery.export_to(backup, overwrite=overwrite)
    report(as_json, {"exported": count}, f"Exported {counted(count)} to {backup}.")


def import_backup(
    backup: Annotated[str, typer.Argument(help="A backup, or another gallery.")],
    location: GalleryOption,
    replace: Annotated[
        bool, typer.Option("--replace", help="Where a name is taken, use the backup's person.")
    ] = False,
    restore_removed: Annotated[
        bool, typer.Option("--restore-removed", help="Bring back people who were removed.")
    ] = False,
    force: ForceOption = False,
    model: GalleryModelOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add the people of a backup."""
    from nasion.gallery.storage.store import check_exists

    check_exists(backup)  # A mistyped backup must not leave a new, empty gallery behind.
    with open_gallery(location, model, create=True) as gallery:
        imported = gallery.import_from(
            backup, replace=replace, force=force, restore_removed=restore_removed
        )
    for name in imported.skipped:
        warn(f"Skipped {name}, who is enrolled already; --replace takes the backup's.")
    for name in imported.removed:
        warn(f"Skipped {name}, who was removed; --restore-removed brings them back.")
    for name, other in imported.duplicates.items():
        warn(f"Refused {name}, who seems to be enrolled as {other}; --force stores both.")
    report(as_json, asdict(imported), f"Imported {counted(len(imported.added))}.")
    if imported.duplicates:
        raise typer.Exit(FAILURE)


def check(location: GalleryOption, as_json: JsonOption = False) -> None:
    """Read the whole gallery and test every checksum."""
    with open_gallery(location) as gallery:
        gallery.check()
    report(as_json, {"sound": True}, f"{gallery.label} is sound.")


def migrate(
    location: GalleryOption,
    model: Annotated[
        str | None,
        typer.Option(help="A shipped model's name, or a file.", show_default="the gallery's"),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Move everybody to another model. Servers on the old one must then be restarted."""
    with open_gallery(location, model) as gallery:
        gallery.migrate()
        name, people = gallery.recognizer.name, gallery.people()
    unusable = [person.name for person in people if not person.quality]
    for person in unusable:
        warn(f"{person}: This model can use none of their scans; enrol a new one with --replace.")
    text = f"{gallery.label} has {counted(len(people))}, on the model {model or name}."
    report(as_json, {"model": name, "people": len(people), "unusable": unusable}, text)
