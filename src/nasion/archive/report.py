"""An archive's findings as two CSV files and pages of faces."""

import base64
import codecs
import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import astuple
from html import escape
from itertools import count
from pathlib import Path
from typing import NamedTuple

from nasion.archive.findings import Findings
from nasion.errors import NasionError
from nasion.files import check_output, spreadsheet_text, write_output, writing

FACES_PER_PAGE = 2000

_PAGE_MARK = b"<title>Nasion groups<"
_LINK_COLUMNS = "group,other_group,path,other_path,score,threshold,false_match_probability"
# What each file holds near its start, by which an earlier one is known.
_MARKS = {
    "index.html": _PAGE_MARK,
    "groups.csv": b"path,group,quality,others,error",
    "doubtful.csv": _LINK_COLUMNS.encode(),
}
_EXPLANATIONS = {
    "Mislabelled scans": "The marked scan lies in the group of the person beside it.",
    "People under several labels": "These labels have most of their scans in one group.",
    "Unconfirmed scans": "The marked scan does not match the person on its label. It may be poor.",
    "Doubtful links": "These groups may be one person, but the evidence is too weak to join them.",
    "Failed scans": "These files are in no group.",
    "Groups": "One person each.",
}


class _Card(NamedTuple):
    heading: str
    title: str
    scans: Sequence[int]


def check_report(folder: Path, *, overwrite: bool = False) -> None:
    """Make the folder, and refuse before any long work what `write_report` would refuse."""
    if folder.is_file():
        raise NasionError(f"{folder} is a file; give --out a folder.")
    folder.mkdir(0o700, parents=True, exist_ok=True)
    later_pages = {path.name: _PAGE_MARK for path in _pages_from(folder, 2)}
    for name, mark in (_MARKS | later_pages).items():
        check_output(folder / name, overwrite=overwrite, mark=mark)


def write_report(
    folder: Path,
    findings: Findings,
    thumbnails: Callable[[Iterable[Path]], dict[Path, bytes]],
    *,
    overwrite: bool = False,
) -> None:
    """Write groups.csv, doubtful.csv, index.html and, for a large archive, page-2.html and on."""
    check_report(folder, overwrite=overwrite)
    rows, numbers = list(findings.rows()), findings.grouping.numbers()
    _write_table(folder / "groups.csv", [rows[0].keys(), *(row.values() for row in rows)])
    links: list[Iterable[object]] = [_LINK_COLUMNS.split(",")]
    for link in findings.grouping.doubtful:
        score, threshold, _, probability = astuple(link.comparison)
        both = link.first, link.second
        where = *(numbers[scan] for scan in both), *(rows[scan]["path"] for scan in both)
        links.append((*where, round(score, 5), round(threshold, 5), float(f"{probability:.3g}")))
    _write_table(folder / "doubtful.csv", links)

    pages = _paged(_cards(findings))
    frame = Path(__file__).with_name("page.html").read_text("utf-8")
    for number, cards in enumerate(pages, 1):
        pictures = thumbnails({findings.entries[s].path for card in cards for s in card.scans})
        body = _top(findings, number, len(pages)) + "".join(_body(findings, cards, pictures))
        content = frame.replace("<!-- results -->", body).encode(errors="backslashreplace")
        write_output(folder / _page_name(number), content, overwrite=overwrite, mark=_PAGE_MARK)
    for stale in list(_pages_from(folder, len(pages) + 1)):
        stale.unlink()


def _write_table(path: Path, rows: Iterable[Iterable[object]]) -> None:
    with writing(path) as file:
        writer = csv.writer(codecs.getwriter("utf-8")(file, "backslashreplace"))
        writer.writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> object:
    value = "; ".join(value) if isinstance(value, list) else value
    return spreadsheet_text(value) if isinstance(value, str) else value


def _cards(findings: Findings) -> Iterator[_Card]:
    groups, numbers, check = findings.grouping.groups, findings.grouping.numbers(), findings.check
    if labels := findings.labels:
        suspects = {suspect.position for suspect in check.mislabelled + check.unconfirmed}
        shown = {labels[s]: s for s in reversed(numbers) if s not in suspects}
        for wrong in check.mislabelled:
            title = f"Labelled {wrong.label}, but seems to be {wrong.seems}"
            yield _Card("Mislabelled scans", title, [wrong.position, shown[str(wrong.seems)]])
        for names in check.same_people:
            yield _Card("People under several labels", ", ".join(names), [shown[n] for n in names])
        for odd in check.unconfirmed:
            yield _Card("Unconfirmed scans", odd.label, [odd.position, shown[odd.label]])
    for link in findings.grouping.doubtful:
        title = (
            f"Groups {numbers[link.first]} and {numbers[link.second]}: false match probability "
            f"{link.comparison.false_match_probability:.1g} in one search"
        )
        yield _Card("Doubtful links", title, [link.first, link.second])
    for entry in findings.entries:
        if entry.error:
            yield _Card("Failed scans", f"{entry.path}: {entry.error}", [])
    for number, group in enumerate(groups, 1):
        for start in range(0, len(group), FACES_PER_PAGE):
            title = f"Group {number}" + (", continued" if start else f" ({len(group):,})")
            yield _Card("Groups", title, group[start : start + FACES_PER_PAGE])


def _paged(cards: Iterable[_Card]) -> list[list[_Card]]:
    pages: list[list[_Card]] = []
    room = 0
    for card in cards:
        if room < (size := len(card.scans) or 1):
            pages.append([])
            room = FACES_PER_PAGE
        pages[-1].append(card)
        room -= size
    return pages


def _top(findings: Findings, page: int, pages: int) -> str:
    links = (
        f"<b>{n}</b>" if n == page else f'<a href="{_page_name(n)}">{n}</a>'
        for n in range(1, pages + 1)
    )
    return (
        f"<h1>Scans by person</h1><p>{findings.summary()} The false match rate is "
        f"{findings.false_match_rate:g} for the whole archive.</p>"
    ) + f"<nav>Pages: {''.join(links)}</nav>" * (pages > 1)


def _body(findings: Findings, cards: list[_Card], pictures: dict[Path, bytes]) -> Iterator[str]:
    marked = {s.position for s in findings.check.mislabelled + findings.check.unconfirmed}

    def figure(scan: int) -> str:
        path = findings.entries[scan].path
        data = base64.b64encode(pictures.get(path, b"")).decode()
        label = f"<b>{escape(findings.labels[scan])}</b>" if findings.labels else ""
        return (
            f'<figure class="{"suspect" * (scan in marked)}" title="{escape(str(path))}">'
            f'<img alt="" src="data:image/jpeg;base64,{data}">'
            f"<figcaption>{label}{escape('/'.join(path.parts[-2:]))}</figcaption></figure>"
        )

    for heading, explanation in _EXPLANATIONS.items():
        if not (own := [card for card in cards if card.heading == heading]):
            continue
        yield f"<h2>{heading}</h2><p>{explanation}</p>"
        if not own[0].scans:
            yield f"<ul>{''.join(f'<li>{escape(card.title)}</li>' for card in own)}</ul>"
            continue
        yield '<div class="cards">'
        for card in own:
            faces = f'<div class="faces">{"".join(map(figure, card.scans))}</div>'
            yield f"<section><h3>{escape(card.title)}</h3>{faces}</section>\n"
        yield "</div>"


def _page_name(number: int) -> str:
    return "index.html" if number == 1 else f"page-{number}.html"


def _pages_from(folder: Path, first: int) -> Iterator[Path]:
    for number in count(first):
        if not (path := folder / _page_name(number)).exists():
            return
        yield path
