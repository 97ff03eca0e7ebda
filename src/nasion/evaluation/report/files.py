"""Write results to files that only their owner can read, since they describe people's faces."""

import codecs
import csv
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nasion.evaluation.datasets import Dataset
from nasion.evaluation.embedding import Attempt
from nasion.evaluation.report.mistakes import pairs_of
from nasion.evaluation.run import Result, numbered
from nasion.files import check_output, spreadsheet_text, write_atomically, writing

MOST_PAIRS_IN_REPORT = 1_000_000
_HEADER = "model,setting,probe,probe_subject,gallery,gallery_subject,genuine,score,threshold,match"
# What each of a report's files holds near its start, by which an earlier one is known.
_MARKS = {
    "index.html": "<title>Nasion evaluation<",
    "results.json": '"model_id"',
    "scores.csv": _HEADER,
    "errors.csv": _HEADER,
}
_KINDS = ("genuine", "impostor", "bob")


def as_json(results: Sequence[Result]) -> dict[str, Any]:
    """The first result's figures, and under `results` those of every model and setting."""
    everything = [result.to_json() for result in results]
    first = {key: v for key, v in everything[0].items() if not isinstance(v, dict | list)}
    return {**first, "results": everything}


def check_outputs(
    report: Path | None, scores: Path | None, score_files: Path | None, *, overwrite: bool
) -> None:
    """Refuse, before any long work, outputs that cannot be written or would replace a file."""
    wanted = {scores: _HEADER} if scores else {}
    if report:
        wanted |= {report / name: mark for name, mark in _MARKS.items()}
    if score_files:  # Their names are not known yet, and bare numbers carry no mark.
        earlier = [path for kind in _KINDS for path in score_files.glob(f"*_{kind}.txt")]
        wanted |= dict.fromkeys(earlier or [score_files / "_bob.txt"], "")
    for path, mark in wanted.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        check_output(path, overwrite=overwrite, mark=mark.encode())


def write_report(folder: Path, dataset: Dataset, results: Sequence[Result], pictures: bool) -> bool:
    """Write the report's files, and return whether scores.csv was small enough to be among them."""
    from nasion.evaluation.report.page import render_report  # matplotlib is slow to import.

    page = render_report(dataset, results, pictures=pictures)
    write_atomically(folder / "index.html", page.encode(errors="backslashreplace"))
    write_atomically(folder / "results.json", json.dumps(as_json(results), indent=1).encode())
    write_scores(folder / "errors.csv", dataset, results, wrong_only=True)
    pairs = sum(len(r.trial.probes) * len(r.trial.gallery) for r in results if r.figures.pairs)
    if pairs > MOST_PAIRS_IN_REPORT:
        (folder / "scores.csv").unlink(missing_ok=True)  # An earlier run's would mislead.
        return False
    write_scores(folder / "scores.csv", dataset, results)
    return True


def write_scores(
    path: Path, dataset: Dataset, results: Sequence[Result], *, wrong_only: bool = False
) -> None:
    """A row for each counted pair. A genuine pair with a failed scan has an empty score."""

    def names(attempts: Sequence[Attempt]) -> list[list[str]]:
        texts = ((dataset.name_of(a.record, a.frame), a.record.subject) for a in attempts)
        return [[*map(spreadsheet_text, both)] for both in texts]

    with writing(path) as file:
        writer = csv.writer(codecs.getwriter("utf-8")(file, "backslashreplace"))
        writer.writerow(_HEADER.split(","))
        for result in results:
            start = spreadsheet_text(result.model), str(result.setting)
            probes, gallery = names(result.trial.probes), names(result.trial.gallery)
            for pair in pairs_of(result, wrong_only=wrong_only):
                numbers = (n if n == n else "" for n in (pair.score, pair.threshold))
                who = *probes[pair.probe], *gallery[pair.entry]
                writer.writerow((*start, *who, int(pair.genuine), *numbers, int(pair.match)))


def write_score_files(folder: Path, results: Sequence[Result]) -> None:
    """For each result, pyeer's two lists of scores and bob.measure's list of −1 or 1 and a score.

    Neither tool knows failed scans, so such a genuine pair gets a score below all others.
    """
    scored = [(result, result.figures.pairs.roc) for result in results if result.figures.pairs]
    stems = numbered([f"{_plain(r.model)}_{_plain(str(r.setting))}" for r, _ in scored])
    for (result, roc), stem in zip(scored, stems, strict=True):
        seen = result.trial.from_levels(roc.thresholds[1:-1])
        lowest = float(np.floor(seen[-1] if len(seen) else 0)) - 1
        paths = [folder / f"{stem}_{kind}.txt" for kind in _KINDS]
        with writing(paths[0]) as genuine, writing(paths[1]) as impostor, writing(paths[2]) as bob:
            for pair in pairs_of(result):
                line = f"{pair.score if pair.score == pair.score else lowest}\n".encode()
                (genuine if pair.genuine else impostor).write(line)
                bob.write((b"1 " if pair.genuine else b"-1 ") + line)


def _plain(text: str) -> str:
    return re.sub(r"[^\w.]+", "-", text.replace("²", "2")).strip("-.")
