"""Write results to files that only their owner can read, since they describe people's faces."""

import csv
import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from nasion.errors import NasionError
from nasion.evaluation.datasets import Dataset
from nasion.evaluation.embedding import Attempt
from nasion.evaluation.run import Result
from nasion.evaluation.scoring import DECIMALS
from nasion.files import drafting

MOST_PAIRS_IN_REPORT = 1_000_000
_HEADER = "model,setting,probe,probe_subject,gallery,gallery_subject,genuine,score,threshold,match"
# What each of our files holds near its start, so that no other file is ever replaced.
_MARKS = {"index.html": "<title>Nasion evaluation<", "results.json": '"model_id"'}


def as_json(results: Sequence[Result]) -> dict[str, Any]:
    """The first result's figures, and under `results` those of every model and setting."""
    everything = [result.to_json() for result in results]
    first = {key: v for key, v in everything[0].items() if not isinstance(v, dict | list)}
    return {**first, "results": everything}


def check_outputs(report: Path | None, scores: Path | None) -> None:
    """Refuse, before any long work, outputs that cannot be written or are someone else's."""
    wanted = {scores: _HEADER} if scores else {}
    if report:
        wanted |= {report / name: mark for name, mark in {**_MARKS, "scores.csv": _HEADER}.items()}
    for path, mark in wanted.items():
        with _reporting(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=path.parent).close()
            if path.exists() and not (path.is_file() and mark.encode() in _start(path)):
                raise NasionError(f"{path} exists and is no earlier result; choose another name.")


def write_report(folder: Path, dataset: Dataset, results: Sequence[Result], pictures: bool) -> bool:
    """Write index.html and results.json, and return whether scores.csv was small enough too."""
    from nasion.evaluation.report.page import render_report  # matplotlib is slow to import.

    with _replacing(folder / "index.html") as file:
        file.write(render_report(dataset, results, pictures=pictures))
    with _replacing(folder / "results.json") as file:
        json.dump(as_json(results), file, indent=1)
    pairs = sum(len(r.trial.probes) * len(r.trial.gallery) for r in results if r.figures.pairs)
    if pairs > MOST_PAIRS_IN_REPORT:
        (folder / "scores.csv").unlink(missing_ok=True)  # An earlier run's would mislead.
        return False
    write_scores(folder / "scores.csv", dataset, results)
    return True


def write_scores(path: Path, dataset: Dataset, results: Sequence[Result]) -> None:
    """A row for each counted pair. A genuine pair with a failed scan has an empty score."""

    def names(attempts: Sequence[Attempt]) -> list[tuple[str, str]]:
        return [
            (_as_text(dataset.name_of(s.record, s.frame)), _as_text(s.record.subject))
            for s in attempts
        ]

    with _replacing(path) as file:
        writer = csv.writer(file)
        writer.writerow(_HEADER.split(","))
        for result in (r for r in results if r.figures.pairs):
            start = _as_text(result.model), str(result.setting)
            probes, gallery = names(result.trial.probes), names(result.trial.gallery)
            for block in result.trial.blocks():
                rows, columns = at = np.nonzero(block.genuine | block.impostor)
                scores = block.scores[at].astype(float)
                thresholds = result.trial.thresholds(rows + block.rows.start, columns)
                for row, column, genuine, score, threshold, match in zip(
                    rows + block.rows.start,
                    columns,
                    block.genuine[at].astype(int),
                    scores.round(DECIMALS),
                    thresholds.round(DECIMALS),
                    (scores >= thresholds).astype(int),
                    strict=True,
                ):
                    if result.trial.copies == 1 or row < column:
                        numbers = genuine, score if score == score else "", threshold, match
                        writer.writerow((*start, *probes[row], *gallery[column], *numbers))


def _as_text(text: str) -> str:
    """Text that a spreadsheet will not run as a formula, even one that splits at semicolons."""
    for separator in ";\t\r\n":
        for sign in "=+-@":
            text = text.replace(separator + sign, f"{separator}'{sign}")
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@")) else text


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(1000)


@contextmanager
def _reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise NasionError(f"Cannot write {path} ({error.strerror}); choose another path.") from None


@contextmanager
def _replacing(path: Path) -> Iterator[IO[str]]:
    """A file that appears whole or not at all."""
    with (
        _reporting(path),
        drafting(path) as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        yield file
