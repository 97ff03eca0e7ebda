"""One self-contained HTML page of results."""

import base64
import io
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache
from html import escape
from importlib.resources import files
from itertools import islice
from pathlib import Path

import numpy as np

from nasion.evaluation.datasets import Dataset, Record
from nasion.evaluation.embedding import Attempt, find_faces
from nasion.evaluation.report.mistakes import mistakes
from nasion.evaluation.report.plots import plots
from nasion.evaluation.report.summary import camera_of, cautions, sentences
from nasion.evaluation.report.tables import LEGEND, Table, by_setting, details, overview
from nasion.evaluation.run import Result
from nasion.faces.picture import face_picture

_HARDEST = 6
_INTERVAL = re.compile(r"(?<=\d) (\([\d.]+–[\d.]+\))$")


def render_report(dataset: Dataset, results: Sequence[Result], *, pictures: bool = True) -> str:
    """The page. With `pictures` it shows the faces of the first setting's hardest pairs."""
    first, *others = by_setting(results)
    people, date = first[0].trial.people, datetime.now().astimezone()
    body = [
        f"<h1>Nasion on {escape(Path(*dataset.path.resolve().parts[-2:]).as_posix())}</h1>",
        f"<p>{people:,} people, evaluated on {date:%Y-%m-%d at %H:%M %Z}. "
        f"Camera: {escape(camera_of(dataset))}.</p>",
        *(f"<p><b>{escape(r.model)}.</b> {' '.join(sentences(r))}</p>" for r in first),
        *(f'<p class="caution">{escape(note)}</p>' for note in cautions(dataset, results)),
    ]
    if others:
        body.append(_table(overview(results)))
    body += _setting(dataset, first)
    if pictures:
        body += _hardest_pairs(dataset, first)
    for same in others:
        title = f"<summary>Protocol {escape(str(same[0].setting))}</summary>"
        body += ["<details>", title, *_setting(dataset, same), "</details>"]
    page = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    return page.replace("<!-- results -->", "\n".join(body))


def _setting(dataset: Dataset, same: Sequence[Result]) -> Iterator[str]:
    figures, *breakdowns = details(same)
    yield f'{_table(figures)}<p class="note">{LEGEND}</p>'
    yield f'<div class="cards">{"".join(plots(same))}</div>'
    for result in same:
        yield f"<h2>Errors: {escape(result.model)}</h2>"
        tables = list(mistakes(dataset, result))
        for table in tables:
            start = f"<details class=list{' open' * (len(table.rows) <= 10)}>"
            yield f"{start}<summary>{escape(table.title)}</summary>{_grid(table)}</details>"
        yield "" if tables else "<p>None.</p>"
    yield from map(_table, breakdowns)


def _table(table: Table) -> str:
    return f"<h2>{escape(table.title)}</h2>{_grid(table)}"


def _grid(table: Table) -> str:
    def row(cells: list[str], tag: str) -> str:
        marked = (_INTERVAL.sub(r" <small>\1</small>", escape(cell)) for cell in cells)
        return f"<tr>{''.join(f'<{tag}>{cell}</{tag}>' for cell in marked)}</tr>"

    rows = row(table.header, "th") + "".join(row(cells, "td") for cells in table.rows)
    return f'<div class="scroll"><table>{rows}</table></div>'


def _hardest_pairs(dataset: Dataset, same: Sequence[Result]) -> Iterator[str]:
    @cache
    def picture(record: Record, frame: int) -> str:
        for faces in islice(find_faces(dataset, record), frame, frame + 1):
            if not isinstance(faces[0], str):
                face_picture(faces[0]).save(png := io.BytesIO(), "PNG")
                data = base64.b64encode(png.getvalue()).decode()
                return f'<img alt="The aligned face" src="data:image/png;base64,{data}">'
        return ""

    def portrait(attempt: Attempt) -> str:
        name = dataset.name_of(attempt.record, attempt.frame)
        caption = f"<b>{escape(attempt.record.subject)}</b><br>{escape(name)}"
        return f"<div>{picture(attempt.record, attempt.frame)}{caption}</div>"

    for result in same:
        if (pairs := result.figures.pairs) is None:
            continue
        for title, entries, scores, sign in (
            ("Least alike, though one person", pairs.mate, pairs.mate_score, 1),
            ("Most alike, though two people", pairs.rival, pairs.rival_score, -1),
        ):
            yield f'<h2>{title}: {escape(result.model)}</h2><div class="cards pairs">'
            scored = np.flatnonzero(np.isfinite(scores))
            for row in scored[np.argsort(sign * scores[scored])[:_HARDEST]]:
                probe, entry = result.trial.probes[row], result.trial.gallery[entries[row]]
                yield f"<figure><figcaption>Score {scores[row]:.4f}</figcaption>"
                yield f"{portrait(probe)}{portrait(entry)}</figure>"
            yield "</div>"
