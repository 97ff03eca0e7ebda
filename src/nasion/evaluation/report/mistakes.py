"""Each pair's decision, and tables of those that were wrong."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nasion.evaluation.datasets import Dataset
from nasion.evaluation.embedding import Attempt
from nasion.evaluation.rates import USUAL_RATE
from nasion.evaluation.report.tables import Table
from nasion.evaluation.run import Result
from nasion.evaluation.scoring import DECIMALS

MOST_PAIRS_LISTED = 2000


class Pair(NamedTuple):
    """A counted pair, by its rows in the trial. A failed scan's score is NaN."""

    probe: int
    entry: int
    genuine: bool
    score: float
    threshold: float
    match: bool


def pairs_of(result: Result, *, wrong_only: bool = False) -> Iterator[Pair]:
    """Each pair once. An outside method is judged at the threshold for 0.1% FMR on these pairs."""
    if not result.figures.pairs:
        return
    trial, level = result.trial, result.figures.pairs.roc.threshold_at(USUAL_RATE)
    for block in trial.blocks():
        if trial.outside:
            thresholds = np.broadcast_to(trial.from_levels(np.array(level)), block.scores.shape)
            match = block.levels.astype(float).round(DECIMALS) >= level
        else:
            thresholds = trial.thresholds(block.rows, slice(None))
            match = block.scores >= thresholds
        wanted = block.genuine | block.impostor
        wanted &= match != block.genuine if wrong_only else True
        at = np.nonzero(np.triu(wanted, block.rows.start + 1) if trial.copies == 2 else wanted)
        numbers = trial.rounded(block.scores[at]), trial.rounded(thresholds[at])
        columns = at[0] + block.rows.start, at[1], block.genuine[at], *numbers, match[at]
        yield from map(Pair, *(column.tolist() for column in columns))


def mistakes(dataset: Dataset, result: Result) -> Iterator[Table]:
    """The missed searches, false matches, false non-matches and failed scans, if there are any."""
    trial, figures = result.trial, result.figures

    def name(attempt: Attempt) -> str:
        return f"{attempt.record.subject}\n{dataset.name_of(attempt.record, attempt.frame)}"

    def listed(title: str, header: list[str], rows: Sequence[list[str]], more: int = 0) -> Table:
        rest = f", of which errors.csv has the last {more:,}" * bool(more)
        return Table(f"{title}: {len(rows) + more:,}{rest}", header, list(rows))

    if not ((tally := figures.pairs) and (answers := figures.answers)):
        videos = [[name(trial.probes[row])] for row in figures.missed]
        return iter([listed("Videos that lost the vote", ["First frame"], videos)] * bool(videos))

    searches = []
    for row, threshold in zip(figures.missed, answers.mate_threshold[figures.missed], strict=True):
        probe, rank, rival = trial.probes[row], tally.rank[row], trial.gallery[tally.rival[row]]
        cause = probe.error or "The person's gallery scans failed."
        if np.isfinite(rank):
            scored = f"{rival.record.subject} scored {_text(tally.rival_score[row])}"
            cause, outcome = "Ranked first" if rank == 1 else f"Rank {rank:g}; {scored}", ""
            if answers.ambiguous[row]:
                outcome = ", and two people matched about equally well"
            elif answers.named[row] >= 0:
                outcome = f", and {trial.gallery[answers.named[row]].record.subject} was named"
            elif rank == 1:
                outcome = ", below the threshold"
            cause += outcome
        searches.append([name(probe), cause, _text(tally.mate_score[row]), _text(threshold)])
    tables = [listed("Missed searches", ["Probe", "Cause", "Score", "Threshold"], searches)]

    wrong: tuple[list[list[str]], ...] = [], []
    more = [0, 0]
    for pair in pairs_of(result, wrong_only=True):
        if len(wrong[pair.genuine]) < MOST_PAIRS_LISTED:
            names = name(trial.probes[pair.probe]), name(trial.gallery[pair.entry])
            wrong[pair.genuine].append([*names, _text(pair.score), _text(pair.threshold)])
        else:
            more[pair.genuine] += 1
    for title, rows, rest in zip(("False matches", "False non-matches"), wrong, more, strict=True):
        tables.append(listed(title, ["Probe", "Gallery", "Score", "Threshold"], rows, rest))
    failures = [[name(attempt), attempt.error or ""] for attempt in result.failures]
    tables.append(listed("Failed scans", ["Scan", "Cause"], failures))
    return (table for table in tables if table.rows)


def _text(number: float) -> str:
    return f"{number:#.5g}" if np.isfinite(number) else "–"
