"""From a trial's pairs to rates with intervals, overall and by group."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nasion.arrays import Array
from nasion.evaluation.datasets.records import capture_of, grouped
from nasion.evaluation.embedding import Attempt
from nasion.evaluation.intervals import Bootstrap, Rate, first_reached, spread_points
from nasion.evaluation.metrics import Roc, open_set_roc
from nasion.evaluation.scoring import Tally, Trial, count_along_curve, tally
from nasion.evaluation.searches import Answers, answer
from nasion.scans.files import natural_order

RANKS = (1, 5, 10)
FALSE_MATCH_RATES = (1e-2, 1e-3, 1e-4)
FALSE_SEARCH_RATES = (1e-1, 1e-2)
USUAL_RATE = 1e-3

Rates = dict[str, Rate | None]
"""By name; None where there are too few trials to say."""


@dataclass(frozen=True, eq=False)
class Figures:
    """What was measured on a set of probes.

    Attributes:
        probes: Their number, failed ones included.
        rates: Over all of them.
        groups: For each column and each of its values, over those probes alone. The thresholds
            stay those of the whole set.
        missed: The rows of the probes that a search did not name, or that lost a vote.
        pairs: The pairs behind the rates; None for a vote, which has none of its own.
        searches: The open-set curve.
        answers: What each probe's searches gave at the model's own threshold.
    """

    probes: int
    rates: Rates
    groups: dict[str, dict[str, Rates]]
    missed: Array
    pairs: Tally | None = None
    searches: Roc | None = None
    answers: Answers | None = None


def measure(trial: Trial, columns: Sequence[str] = ()) -> Figures:
    """Every figure of a trial."""
    pairs = tally(trial)
    roc, person, bootstrap = pairs.roc, trial.probe_person, Bootstrap(trial.people)
    points, counts, verified = count_along_curve(trial, roc, roc.threshold_at(USUAL_RATE))
    enrolled, decides = pairs.genuine > 0, not trial.outside

    def rates_of(rows: Array) -> Rates:
        def rate(hits: Array, trials: Array) -> Rate | None:
            return bootstrap.rate(hits[rows], trials[rows], person[rows])

        return {
            "rank1": rate(pairs.rank == 1, enrolled),
            f"tmr_at_fmr_{USUAL_RATE:g}": rate(verified, pairs.genuine * roc.supports(USUAL_RATE)),
            "tmr": rate(pairs.true_matches, pairs.genuine * decides),
            "fmr": rate(pairs.false_matches, pairs.impostor * decides),
        }

    answers = answer(trial, pairs)
    searches, search_rates, missed = _open_set(trial, pairs, answers, bootstrap)
    rates = {
        **{
            f"rank{k}": bootstrap.rate(pairs.rank <= k, enrolled, person)
            for k in RANKS
            if k == 1 or k < len(np.unique(trial.gallery_person))
        },
        **_verification(roc, bootstrap.curves(roc, points, *counts)),
        **_own_threshold(trial, pairs, bootstrap),
        **search_rates,
    }
    groups = _by_group(trial.probes, columns, rates_of)
    return Figures(len(person), rates, groups, np.flatnonzero(missed), pairs, searches, answers)


def _verification(roc: Roc, replicates: list[Roc]) -> Rates:
    rates: Rates = {
        f"tmr_at_fmr_{rate:g}": _true_rate_at(rate, roc, replicates) for rate in FALSE_MATCH_RATES
    }
    for name, figure in (("auc", Roc.auc), ("eer", Roc.eer)):
        rates[name] = None
        if roc.supports(1.0):
            rates[name] = Rate.around(figure(roc), roc.genuine, [figure(r) for r in replicates])
    return rates


def _true_rate_at(false_rate: float, roc: Roc, replicates: list[Roc]) -> Rate | None:
    if not roc.supports(false_rate):
        return None
    drawn = [replicate.verification_rate(false_rate) for replicate in replicates]
    return Rate.around(roc.verification_rate(false_rate), roc.genuine, drawn)


def _own_threshold(trial: Trial, pairs: Tally, bootstrap: Bootstrap) -> Rates:
    if trial.outside:
        return {"tmr": None, "fmr": None}
    true = bootstrap.rate(pairs.true_matches, pairs.genuine, trial.probe_person)
    rates: Rates = {"tmr": true and replace(true, trials=pairs.roc.genuine), "fmr": None}
    if pairs.roc.impostor:
        value = pairs.false_matches.sum() / pairs.impostor.sum()
        both_sides = bootstrap.replicates(
            pairs.false_matches, pairs.impostor, trial.probe_person
        ) * bootstrap.replicates(
            pairs.gallery_false_matches, pairs.gallery_impostor, trial.gallery_person
        )
        rates["fmr"] = Rate.around(value, pairs.roc.impostor, both_sides / (value or 1))
    return rates


def _open_set(
    trial: Trial, pairs: Tally, answers: Answers, bootstrap: Bootstrap
) -> tuple[Roc, Rates, Array]:
    """Each probe searches the gallery as it is, and as a stranger with its own person removed."""
    person, enrolled, searched = trial.probe_person, pairs.genuine > 0, pairs.impostor > 0
    first = pairs.rank == 1
    roc = open_set_roc(
        pairs.mate_score[enrolled], pairs.rank[enrolled], pairs.rival_score[searched]
    )
    points = spread_points(roc)

    def counts(scores: Array, rows: Array) -> Array:
        table = np.zeros((trial.people, len(points)))
        np.add.at(table, (person[rows], first_reached(roc.thresholds[points], scores[rows])), 1)
        return table

    found = counts(np.where(first, pairs.mate_score, np.nan), enrolled)
    replicates = bootstrap.curves(roc, points, found, counts(pairs.rival_score, searched))
    rates: Rates = {}
    for false_rate in FALSE_SEARCH_RATES:
        rate = _true_rate_at(false_rate, roc, replicates)
        rates[f"fnir_at_fpir_{false_rate:g}"] = rate and rate.complement()
    if trial.outside:
        return roc, rates | {"fnir": None, "fpir": None}, enrolled & ~first
    missed = enrolled & ((answers.named < 0) | (trial.gallery_person[answers.named] != person))
    rates["fnir"] = bootstrap.rate(missed, enrolled, person)
    rates["fpir"] = bootstrap.rate(answers.mistaken, searched, person)
    return roc, rates, missed


def vote(trial: Trial, pairs: Tally, columns: Sequence[str] = ()) -> Figures:
    """Rank-1 of videos, each given to the person whom most of its frames put first.

    Failed frames have no vote, and a tie for the most votes is an error.
    """
    top = trial.gallery_person[np.where(pairs.rank == 1, pairs.mate, pairs.rival)]
    voted = np.maximum(pairs.mate_score, pairs.rival_score) > -np.inf
    videos = grouped(range(len(top)), lambda row: capture_of(trial.probes[row].record))
    firsts = [rows[0] for rows in videos]
    person, enrolled = trial.probe_person[firsts], pairs.genuine[firsts] > 0
    right = np.zeros(len(videos), bool)
    for video, rows in enumerate(videos):
        votes = Counter(top[rows][voted[rows]].tolist())
        right[video] = votes.pop(person[video], 0) > max(votes.values(), default=0)
    bootstrap = Bootstrap(trial.people)

    def rates_of(rows: Array) -> Rates:
        return {"rank1": bootstrap.rate(right[rows], enrolled[rows], person[rows])}

    groups = _by_group([trial.probes[row] for row in firsts], columns, rates_of)
    missed = np.array(firsts)[enrolled & ~right]
    return Figures(len(videos), rates_of(np.arange(len(videos))), groups, missed)


def _by_group(
    probes: Sequence[Attempt], columns: Sequence[str], rates_of: Callable[[Array], Rates]
) -> dict[str, dict[str, Rates]]:
    groups = {}
    for column in columns:
        labels = [attempt.record.label(column) for attempt in probes]
        members = {
            labels[rows[0]]: rows for rows in grouped(range(len(labels)), labels.__getitem__)
        }
        groups[column] = {
            label: rates_of(np.array(members[label]))
            for label in sorted(members, key=natural_order)
        }
    return groups
