"""Tokens and the audit log."""

from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from nasion.cli.gallery.opening import GalleryOption, open_gallery
from nasion.cli.options import JsonOption, OverwriteOption, report, say, say_json, warn
from nasion.files import check_output, writing

TokenArgument = Annotated[str, typer.Argument(help="The token's name, such as front-door.")]


def register(group: typer.Typer) -> None:
    group.command()(log)
    group.command()(keep_log)
    tokens = typer.Typer(help="Make and revoke the service's tokens.", no_args_is_help=True)
    tokens.command()(create)
    tokens.command("list")(list_tokens)
    tokens.command()(revoke)
    group.add_typer(tokens, name="token")


def log(
    location: GalleryOption,
    name: Annotated[str | None, typer.Argument(help="Only this person's entries.")] = None,
    since: Annotated[datetime | None, typer.Option(help="From this local time on.")] = None,
    until: Annotated[datetime | None, typer.Option(help="Before this local time.")] = None,
    csv: Annotated[Path | None, typer.Option(help="Write the entries to this CSV file.")] = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Print the audit log, the oldest entry first."""
    from nasion.gallery import csv_lines

    with open_gallery(location) as gallery:
        entries = gallery.log(name, since=since, until=until)
        if csv is not None:
            check_output(csv, overwrite=overwrite)
            with writing(csv) as file:
                file.writelines(line.encode() for line in csv_lines(entries))
            report(as_json, {"wrote": str(csv)}, f"Wrote {csv}")
            return
        for entry in entries:
            who = "(a removed person)" if entry.removed else entry.name
            what = "  ".join(filter(None, [entry.actor, entry.action, who, entry.detail]))
            if not report(as_json, vars(entry), f"{entry.at.astimezone():%Y-%m-%d %X}  {what}"):
                break


def keep_log(
    location: GalleryOption,
    days: Annotated[int | None, typer.Argument(help="0 empties the log and stops it.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Say or set for how many days the audit log keeps an entry."""
    with open_gallery(location) as gallery:
        if days is not None:
            gallery.keep_log(days)
        days = gallery.log_days()
    text = f"The log keeps an entry for {days} days." if days else "The log is off."
    report(as_json, {"days": days}, text)


def create(
    name: TokenArgument,
    role: Annotated[str, typer.Option(help="administer, enrol or identify.")],
    location: GalleryOption,
    as_json: JsonOption = False,
) -> None:
    """Make a token, and print its secret this once."""
    with open_gallery(location) as gallery:
        secret = gallery.create_token(name, role)
    report(as_json, {"name": name, "role": role, "token": secret}, secret)
    warn("Keep it now; the gallery holds only a hash of it.")


def list_tokens(location: GalleryOption, as_json: JsonOption = False) -> None:
    """List the tokens."""
    with open_gallery(location) as gallery:
        tokens = gallery.tokens()
    if as_json:
        say_json([asdict(token) for token in tokens])
        return
    width = max((len(token.name) for token in tokens), default=0)
    for token in tokens:
        say(f"{token.name:{width}}  {token.role:10}  since {token.created_at:%Y-%m-%d}")
    if not tokens:
        warn("There are no tokens.")


def revoke(name: TokenArgument, location: GalleryOption, as_json: JsonOption = False) -> None:
    """Revoke a token. A running server refuses it from its next request on."""
    with open_gallery(location) as gallery:
        gallery.revoke_token(name)
    report(as_json, {"revoked": name}, f"Revoked {name}.")
