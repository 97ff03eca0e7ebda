"""Identification and verification metrics on plain arrays.

Higher scores are more alike, and a pair matches when its score is at least the threshold. NaN is
the score of a failed scan. Failures never help: such a genuine pair is a miss at every threshold,
and such an impostor pair is left out, so that it cannot dilute the false matches.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from nasion.arrays import Array


def ranks(scores: Array, probe_subjects: ArrayLike, gallery_subjects: ArrayLike) -> Array:
    """Where each probe's own person comes when people are sorted by their best gallery score.

    Args:
        scores: (P, G) probes against gallery entries.
        probe_subjects: (P,) labels.
        gallery_subjects: (G,) labels; a person may have several entries.

    Returns:
        (P,) floats from 1. Everyone who ties with the right person is ranked ahead of them.
        Infinite where the probe has no score against its own person.
    """
    people, person = np.unique(gallery_subjects, return_inverse=True)
    genuine = np.equal.outer(probe_subjects, gallery_subjects)
    mate = np.fmax.reduce(scores, axis=1, where=genuine, initial=-np.inf)
    rows, columns = np.nonzero(scores >= np.where(mate > -np.inf, mate, np.inf)[:, None])
    reached = np.zeros((len(scores), len(people)), bool)
    reached[rows, person[columns]] = True
    return np.where(mate > -np.inf, reached.sum(axis=1), np.inf)


def cmc(probe_ranks: Array, depth: int) -> Array:
    """The cumulative match curve: (depth,) shares of probes ranked within 1, 2, ... depth."""
    return np.searchsorted(np.sort(probe_ranks), np.arange(depth) + 1, "right") / len(probe_ranks)


def rank1(scores: Array, probe_subjects: ArrayLike, gallery_subjects: ArrayLike) -> float:
    """The share of enrolled people's probes whose own person comes first, alone."""
    enrolled = np.isin(probe_subjects, gallery_subjects)
    return float(np.mean(ranks(scores, probe_subjects, gallery_subjects)[enrolled] == 1))


@dataclass(frozen=True, eq=False)
class Roc:
    """True against false match rates at every threshold; a DET curve plots 1 − true instead.

    Attributes:
        thresholds: (K,) falling from +inf to −inf. The last closes the curve at (1, 1), and is
            the only one that failed scans reach.
        true_rate: (K,) share of genuine pairs that score at least the threshold.
        false_rate: (K,) the same for impostor pairs.
        genuine: The number of genuine pairs.
        impostor: The number of impostor pairs.
    """

    thresholds: Array
    true_rate: Array
    false_rate: Array
    genuine: int
    impostor: int

    @classmethod
    def from_scores(cls, genuine: ArrayLike, impostor: ArrayLike) -> "Roc":
        """The curve of two sets of scores."""
        kinds = [np.ravel(genuine), np.ravel(impostor)]
        found = [scores[np.isfinite(scores)] for scores in kinds]
        levels = np.unique(np.concatenate(found))
        true, false = (np.bincount(levels.searchsorted(s), minlength=len(levels)) for s in found)
        return cls.from_counts(levels, true, false, failed=len(kinds[0]) - len(found[0]))

    @classmethod
    def from_counts(cls, levels: Array, genuine: Array, impostor: Array, failed: float) -> "Roc":
        """The curve of pairs counted at rising score `levels`, and `failed` more genuine pairs."""
        used = np.flatnonzero(genuine + impostor)[::-1]
        true = np.cumsum(np.r_[0, genuine[used], failed])
        false = np.cumsum(np.r_[0, impostor[used], 0])
        return cls(
            np.r_[np.inf, levels[used], -np.inf],
            true / (true[-1] or np.nan),
            false / (false[-1] or np.nan),
            round(true[-1]),
            round(false[-1]),
        )

    def supports(self, false_rate: float) -> bool:
        """Whether there are pairs enough for one false match to stay within this rate."""
        return self.genuine > 0 and self.impostor * false_rate >= 1 - 1e-9

    def threshold_at(self, false_rate: float) -> float:
        """The lowest score, of those seen, at which false matches stay within the rate."""
        return float(self.thresholds[self._point(false_rate)])

    def verification_rate(self, false_rate: float) -> float:
        """The true match rate at `threshold_at(false_rate)`, with no interpolation."""
        return float(self.true_rate[self._point(false_rate)])

    def auc(self) -> float:
        """The chance that a genuine pair outscores an impostor pair, a tie counting half."""
        return float(np.trapezoid(self.true_rate, self.false_rate))

    def eer(self) -> float:
        """The rate at which FMR equals FNMR, on the line between adjacent points."""
        return float(np.interp(1, self.false_rate + self.true_rate, self.false_rate))

    def _point(self, false_rate: float) -> int:
        return max(0, int(np.searchsorted(self.false_rate[:-1], false_rate, "right")) - 1)


def open_set_roc(mate_scores: Array, probe_ranks: Array, stranger_scores: Array) -> Roc:
    """The curve of searches: `false_rate` is FPIR, and 1 − `true_rate` is FNIR.

    Args:
        mate_scores: (P,) enrolled probes' best scores against their own person.
        probe_ranks: (P,) their ranks. A search that puts someone else first is a miss.
        stranger_scores: (S,) best scores of searches for people who are not enrolled.
    """
    return Roc.from_scores(np.where(probe_ranks == 1, mate_scores, np.nan), stranger_scores)
