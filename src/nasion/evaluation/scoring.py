"""Score every probe against every gallery entry, in memory that grows with scans, not pairs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from nasion.arrays import Array
from nasion.errors import NasionError
from nasion.evaluation.datasets.records import capture_of
from nasion.evaluation.embedding import Attempt, Model
from nasion.evaluation.intervals import first_reached, spread_points
from nasion.evaluation.metrics import Roc, ranks
from nasion.evaluation.outside import Outside, Scores
from nasion.geometry.jit import kernel
from nasion.recognition.decision import SHORTLIST

DECIMALS = 5
"""Curves count scores rounded to this many decimals. Ranks and decisions use them unrounded."""

_STEPS = 10**DECIMALS
_LEVELS = np.r_[np.arange(-_STEPS, _STEPS + 1) / _STEPS, np.nan]
_PAIRS_AT_ONCE = 1 << 21


@dataclass(frozen=True, eq=False)
class Block:
    """The pairs of some probes with the whole gallery, as (B, G) arrays.

    A pair that is neither `genuine` nor `impostor` is not counted: it is a video with itself, or
    two people with a failed scan. `levels` are the scores on the curves' scale, from −1 to 1.
    """

    rows: slice
    scores: Array
    levels: Array
    genuine: Array
    impostor: Array


class Trial:
    """One model's probes and gallery.

    Attributes:
        probe_person, gallery_person: (P,) and (G,) numbers below `people`.
        all_pairs: The gallery holds the probes too, so none is compared with its own video.
        outside: The model is someone else's method, which has no threshold.
    """

    def __init__(
        self,
        model: Model,
        probes: Sequence[Attempt],
        gallery: Sequence[Attempt],
        all_pairs: bool = False,
    ) -> None:
        self.model, self.probes, self.gallery, self.all_pairs = model, probes, gallery, all_pairs
        attempts = [*probes, *gallery]
        person = _numbered([attempt.record.subject for attempt in attempts])
        capture = _numbered([capture_of(attempt.record) for attempt in attempts])
        self.people = int(person.max()) + 1
        self.probe_person, self.gallery_person = np.split(person, [len(probes)])
        self._probe_capture, self._gallery_capture = np.split(capture, [len(probes)])
        self.outside = isinstance(model, Outside)
        self._usable = np.split(np.array([bool(a.template) for a in attempts]), [len(probes)])
        stacker = model if isinstance(model, Outside) else model.decision
        both = stacker.stack([attempt.template for attempt in attempts])
        self._probes, self._gallery = both[: len(probes)], both[len(probes) :]

    @property
    def copies(self) -> int:
        """How many times the blocks hold each pair."""
        return 2 if self.probes is self.gallery else 1

    def blocks(self) -> Iterator[Block]:
        """Every pair, a few probes at a time."""
        model, step = self.model, max(64, _PAIRS_AT_ONCE // len(self.gallery))
        for start in range(0, len(self.probes), step):
            rows = slice(start, start + step)
            if isinstance(model, Outside):
                scores = model.scores(self._probes[rows], self._gallery)
            else:
                scores = self._probes.vectors[rows] @ self._gallery.vectors.T
            same = self.probe_person[rows, None] == self.gallery_person
            impostor = ~(same | np.isnan(scores))
            if self.all_pairs:
                own = self._probe_capture[rows, None] == self._gallery_capture
                scores[own], same[own] = np.nan, False
            levels = scores
            if isinstance(model, Scores):
                self._check_complete(rows, np.isnan(scores) & (~own if self.all_pairs else True))
                levels = model.levels(scores)
            yield Block(rows, scores, levels, same, impostor)

    def from_levels(self, levels: Array) -> Array:
        """The scores that a curve's thresholds stand for."""
        if isinstance(self.model, Scores):
            return np.where(np.isfinite(levels), self.model.from_levels(levels), levels)
        return levels

    def rounded(self, scores: Array) -> Array:
        """Scores as files hold them: cosines to `DECIMALS`, and scores from a file unchanged."""
        return scores if isinstance(self.model, Scores) else scores.astype(float).round(DECIMALS)

    def thresholds(self, probes: Array | slice, entries: Array | slice) -> Array:
        """The model's own threshold for pairs of probes and gallery entries; NaN if it has none.

        Two arrays of rows give those pairs; two slices give every pair, as a matrix.
        """
        if isinstance(self.model, Outside):
            return np.full(1 if isinstance(probes, slice) else len(probes), np.nan)
        decision = self.model.decision
        compare = decision.compare_all if isinstance(probes, slice) else decision.compare_pairs
        return compare(self._probes[probes], self._gallery[entries]).threshold

    def _check_complete(self, rows: slice, unscored: Array) -> None:
        """Refuse a list of scores that lacks pairs: without its rivals, any probe ranks first."""
        probes, gallery = self._usable
        for row, entry in np.argwhere(unscored & probes[rows, None] & gallery)[:1]:
            raise NasionError(
                f"{self.model.name} lacks a score between {self.probes[rows][row].record.path} and "
                f"{self.gallery[entry].record.path}, or the scans fused with them. Score every "
                "probe against every gallery scan, with a low score where your method gives none."
            )


def _numbered(labels: Sequence[object]) -> Array:
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels], np.int32)


@dataclass(frozen=True, eq=False)
class Tally:
    """What the figures need of a trial's pairs. Arrays are (P,) unless stated.

    Attributes:
        roc: The curve of all pairs.
        rank: As `metrics.ranks` gives it.
        mate, mate_score: The best gallery entry of the probe's own person, and its score or −inf.
        rival, rival_score: The same among other people's entries.
        shortlist: (P, SHORTLIST + 1) the best entry of each of the best-scoring people, in order.
        people: How many people the probe has a score with. So much of its shortlist is filled.
        genuine, impostor: The probe's pairs.
        true_matches, false_matches: Those that match at the model's own threshold.
        gallery_impostor, gallery_false_matches: (G,) the same from the gallery's side.
    """

    roc: Roc
    rank: Array
    mate: Array
    mate_score: Array
    rival: Array
    rival_score: Array
    shortlist: Array
    people: Array
    genuine: Array
    impostor: Array
    true_matches: Array
    false_matches: Array
    gallery_impostor: Array
    gallery_false_matches: Array


def tally(trial: Trial) -> Tally:
    """Go through the pairs once."""
    by_probe = []
    by_entry = np.zeros((2, len(trial.gallery)), np.int64)
    histogram = np.zeros((2, len(_LEVELS)), np.int64)
    for block in trial.blocks():
        _count_levels(block.levels, block.genuine, block.impostor, histogram)
        match = block.scores >= trial.thresholds(block.rows, slice(None))
        kinds = [block.genuine, block.impostor, match & block.genuine, match & block.impostor]
        by_entry += [_true_in(kinds[1], axis=0), _true_in(kinds[3], axis=0)]
        by_probe.append(
            [
                ranks(block.scores, trial.probe_person[block.rows], trial.gallery_person),
                *_best(block.scores, block.genuine),
                *_best(block.scores, block.impostor),
                *_best_people(block.scores, trial.gallery_person, trial.people, SHORTLIST + 1),
                *(_true_in(kind, axis=1) for kind in kinds),
            ]
        )
    genuine, impostor = histogram / trial.copies
    roc = Roc.from_counts(_LEVELS[:-1], genuine[:-1], impostor[:-1], failed=genuine[-1])
    return Tally(roc, *map(np.concatenate, zip(*by_probe, strict=True)), *by_entry)


def count_along_curve(trial: Trial, roc: Roc, threshold: float) -> tuple[Array, Array, Array]:
    """Go through the pairs again, now that the curve is known.

    Returns:
        The (K,) `spread_points` of the curve; (3, people, K) counts for `Bootstrap.curves`, of
        genuine pairs, and of impostor pairs by probe and by gallery entry; and (P,) counts of
        the genuine pairs that reach `threshold`.
    """
    points = spread_points(roc)
    bins = first_reached(roc.thresholds[points], _LEVELS).astype(np.uint8)
    counts = np.zeros((3, trial.people, len(points)), np.int64)
    verified = np.zeros(len(trial.probes), np.int64)
    for block in trial.blocks():
        people = trial.probe_person[block.rows], trial.gallery_person
        _count_people(block.levels, block.genuine, block.impostor, *people, bins, counts)
        rows, columns = np.nonzero(block.genuine)
        reached = block.levels[rows, columns].astype(float).round(DECIMALS) >= threshold
        verified[block.rows] = np.bincount(rows, reached, len(block.scores))
    return points, counts, verified


def _true_in(flags: Array, axis: int) -> Array:
    return flags.view(np.uint8).sum(axis, np.int32)


@kernel
def _level(score: float) -> int:
    if np.isnan(score):
        return 2 * _STEPS + 1
    return min(max(round(np.float64(score) * _STEPS), -_STEPS), _STEPS) + _STEPS


@kernel
def _count_levels(scores: Array, genuine: Array, impostor: Array, histogram: Array) -> None:
    for i in range(scores.shape[0]):
        for j in range(scores.shape[1]):
            if genuine[i, j] or impostor[i, j]:
                histogram[int(impostor[i, j]), _level(scores[i, j])] += 1


@kernel
def _count_people(
    scores: Array,
    genuine: Array,
    impostor: Array,
    probe_person: Array,
    gallery_person: Array,
    bins: Array,
    counts: Array,
) -> None:
    for j in range(scores.shape[1]):
        for i in range(scores.shape[0]):
            k = bins[_level(scores[i, j])]
            if genuine[i, j]:
                counts[0, probe_person[i], k] += 1
            elif impostor[i, j]:
                counts[1, probe_person[i], k] += 1
                counts[2, gallery_person[j], k] += 1


@kernel
def _best(scores: Array, among: Array) -> tuple[Array, Array]:
    column = np.zeros(len(scores), np.int64)
    best = np.full(len(scores), -np.inf, scores.dtype)
    for i in range(scores.shape[0]):
        for j in range(scores.shape[1]):
            if among[i, j] and scores[i, j] > best[i]:
                column[i], best[i] = j, scores[i, j]
    return column, best


@kernel
def _best_people(scores: Array, person: Array, people: int, most: int) -> tuple[Array, Array]:
    listed, counts = np.zeros((len(scores), most), np.int32), np.zeros(len(scores), np.int32)
    best, entry = np.empty(people, scores.dtype), np.zeros(people, np.int32)
    for i in range(scores.shape[0]):
        best[:] = -np.inf
        for j in range(scores.shape[1]):
            if scores[i, j] > best[person[j]]:
                best[person[j]], entry[person[j]] = scores[i, j], j
        for who in range(people):
            if best[who] > -np.inf:
                place = min(counts[i], most)
                counts[i] += 1
                while place and scores[i, listed[i, place - 1]] < best[who]:
                    if place < most:
                        listed[i, place] = listed[i, place - 1]
                    place -= 1
                if place < most:
                    listed[i, place] = entry[who]
    return listed, counts
