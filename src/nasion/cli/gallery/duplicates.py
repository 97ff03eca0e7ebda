"""Find people who are enrolled twice."""

from dataclasses import asdict

import typer

from nasion.cli.gallery.opening import GalleryOption, open_gallery
from nasion.cli.options import JsonOption, RateOption, counted, evidence, report, say


def register(group: typer.Typer) -> None:
    group.command()(duplicates)


def duplicates(
    location: GalleryOption, rate: RateOption = 1e-3, as_json: JsonOption = False
) -> None:
    """List the names that seem to be one person. `gallery merge` joins them."""
    from nasion import archive

    with open_gallery(location, rate=rate) as gallery:
        people, decision = list(gallery.templates()), gallery.recognizer.decision
    sure, doubtful = archive.duplicates([template for _, template in people], decision)
    for link in sure + doubtful:
        names, result = [people[link.first][0], people[link.second][0]], link.comparison
        text = f"{' and '.join(names)} {'seem to' if result.match else 'may'} be one person"
        report(as_json, {"names": names} | asdict(result), f"{text} ({evidence(result)}).")
    if not as_json:
        found = counted(len(sure), "duplicate", "duplicates")
        say(f"{found} and {len(doubtful)} doubtful among {counted(len(people))}.")
