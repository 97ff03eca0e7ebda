"""List, change and remove people and their scans."""

from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nasion.cli.gallery.opening import (
    ForceOption,
    GalleryModelOption,
    GalleryOption,
    NameArgument,
    open_gallery,
)
from nasion.cli.options import JsonOption, OverwriteOption, counted, report, say, say_json, warn
from nasion.errors import NasionError

if TYPE_CHECKING:
    from nasion.gallery import Person

_PICTURES_IN_ROW = 8


def register(group: typer.Typer) -> None:
    group.command("list")(list_people)
    group.command("set")(set_details)
    for command in (rename, merge, remove, scans, remove_scan):
        group.command()(command)


def list_people(
    location: GalleryOption,
    search: Annotated[str, typer.Option(help="Words of a name or an outside ID.")] = "",
    order: Annotated[str, typer.Option(help="name, newest or expiry.")] = "name",
    offset: Annotated[int, typer.Option(min=0, help="Skip so many.")] = 0,
    limit: Annotated[int | None, typer.Option(min=0, help="List at most so many.")] = None,
    as_json: JsonOption = False,
) -> None:
    """List the enrolled people."""
    with open_gallery(location) as gallery:
        page = gallery.find_people(search, order=order, offset=offset, limit=limit)
    if as_json:
        say_json([vars(person) for person in page.people])
        return
    width = max((len(person.name) for person in page.people), default=0)
    for person in page.people:
        say(_line(person, width))
    if not page.total:
        warn("Nobody fits the search." if search else "Nobody is enrolled.")
    elif len(page.people) < page.total:
        warn(f"Listed {len(page.people)} of {counted(page.total)}.")


def set_details(
    name: NameArgument,
    location: GalleryOption,
    outside_id: Annotated[
        str | None, typer.Option("--id", help="Their ID in another system; '' clears it.")
    ] = None,
    expires: Annotated[
        str | None,
        typer.Option(help="The last day on which they are named, as YYYY-MM-DD, or never."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Set a person's outside ID or expiry date."""
    changes: dict[str, Any] = {} if outside_id is None else {"outside_id": outside_id or None}
    if expires is not None:
        try:
            changes["expires"] = None if expires == "never" else date.fromisoformat(expires)
        except ValueError:
            raise NasionError(f"--expires takes YYYY-MM-DD or never, not {expires!r}.") from None
    if not changes:
        raise NasionError("Give --id, --expires or both.")
    with open_gallery(location) as gallery:
        person = gallery.update(name, **changes)
    report(as_json, asdict(person), _line(person))


def rename(
    name: NameArgument,
    new_name: Annotated[str, typer.Argument(help="Their new name.")],
    location: GalleryOption,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Give a person another name."""
    with open_gallery(location) as gallery:
        gallery.rename(name, new_name, force=force)
    report(as_json, {"renamed": name, "to": new_name}, f"Renamed {name} to {new_name}.")


def merge(
    name: Annotated[str, typer.Argument(help="The name that goes.")],
    location: GalleryOption,
    target: Annotated[str | None, typer.Argument(help="The name that stays.")] = None,
    into: Annotated[str | None, typer.Option("--into", help="The same, as an option.")] = None,
    force: ForceOption = False,
    model: GalleryModelOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make one person of two names."""
    if (target is None) == (into is None):
        raise NasionError("Name the person who stays, once: merge NAME --into OTHER.")
    with open_gallery(location, model) as gallery:
        done = gallery.merge(name, into=target or into or "", force=force)
    for warning in done.warnings:
        warn(f"{done.name}: {warning}")
    text = f"Merged {name} into {done.name}, who has {counted(done.scans, 'scan', 'scans')}."
    report(as_json, {"merged": name, "into": done.name, "scans": done.scans}, text)


def remove(name: NameArgument, location: GalleryOption, as_json: JsonOption = False) -> None:
    """Erase a person's name, scans and templates."""
    with open_gallery(location) as gallery:
        gallery.remove(name)
    report(as_json, {"removed": name}, f"Removed {name}.")


def scans(
    name: NameArgument,
    location: GalleryOption,
    picture: Annotated[Path | None, typer.Option(help="Draw them in this PNG file.")] = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """List a person's scans."""
    with open_gallery(location) as gallery:
        stored = gallery.scans(name)
        if picture is not None:
            from nasion.faces.picture import contact_sheet, face_picture, save_picture

            views = [(face_picture(gallery.face(name, s.id), 160), f"{s.id}") for s in stored]
            rows = [views[i : i + _PICTURES_IN_ROW] for i in range(0, len(views), _PICTURES_IN_ROW)]
            save_picture(contact_sheet(rows), picture, overwrite=overwrite)
    if as_json:
        say_json([asdict(scan) for scan in stored])
        return
    for scan in stored:
        quality = f"quality {scan.quality:.2f}" if scan.quality else "not usable  "
        say(f"{scan.id:<8}{quality}  added {scan.added_at.astimezone():%Y-%m-%d %H:%M}")


def remove_scan(
    name: NameArgument,
    scan_id: Annotated[int, typer.Argument(help="From `gallery scans`.")],
    location: GalleryOption,
    as_json: JsonOption = False,
) -> None:
    """Erase one of a person's scans."""
    with open_gallery(location) as gallery:
        gallery.remove_scan(name, scan_id)
    report(as_json, {"name": name, "removed_scan": scan_id}, f"Removed scan {scan_id} of {name}.")


def _line(person: "Person", width: int = 1) -> str:
    cells = [
        f"{person.name:{width}}",
        f"{counted(person.scans, 'scan ', 'scans'):>9}",
        f"quality {person.quality:.2f}" if person.quality else "needs a new scan",
        f"since {person.enrolled_at:%Y-%m-%d}",
        person.outside_id and f"ID {person.outside_id}",
        person.expires and f"{'expired' if person.expired else 'until'} {person.expires}",
    ]
    return "  ".join(cell for cell in cells if cell)
