"""Rates with 95% intervals, by bootstrap over people."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from nasion.arrays import Array
from nasion.evaluation.metrics import Roc

REPLICATES = 1000
_Z = 1.959964


@dataclass(frozen=True)
class Rate:
    """A share, its 95% interval, and the number of probes or pairs that it is a share of."""

    value: float
    low: float
    high: float
    trials: int

    @classmethod
    def around(cls, value: float, trials: int, replicates: ArrayLike) -> "Rate":
        """The replicates' percentile interval, widened to Wilson's where that is wider.

        A bootstrap that has seen no error claims certainty. Wilson's interval, which takes the
        trials to be independent, is the least doubt that their number leaves.
        """
        z2 = _Z**2 / trials
        middle = (value + z2 / 2) / (1 + z2)
        half = math.sqrt(z2 * max(0, value * (1 - value)) + z2**2 / 4) / (1 + z2)
        drawn = np.asarray(replicates)
        low, high = np.percentile(np.r_[drawn[np.isfinite(drawn)], value], [2.5, 97.5])
        low, high = np.clip([min(low, middle - half), max(high, middle + half)], 0, 1)
        return cls(float(value), float(low), float(high), trials)

    def complement(self) -> "Rate":
        """The share of the other trials."""
        return Rate(1 - self.value, 1 - self.high, 1 - self.low, self.trials)


class Bootstrap:
    """Draws people, with all their scans, since one person's errors come together.

    An impostor pair has two people, and a replicate should weigh it by the draws of both. To
    first order that scales the false match rate by the product of two ratios, one for each side,
    which needs counts for each person rather than for each pair of people.
    """

    def __init__(self, people: int) -> None:
        draws = np.random.default_rng(0).multinomial(people, [1 / people] * people, REPLICATES)
        self.weights = draws.astype(np.float64)

    def replicates(self, hits: Array, trials: Array, person: Array) -> Array:
        """(R,) values of Σ hits / Σ trials, from (N,) counts that each belong to a person."""
        people, index = np.unique(person, return_inverse=True)
        weights = self.weights[:, people]
        with np.errstate(invalid="ignore"):
            return weights @ np.bincount(index, hits) / (weights @ np.bincount(index, trials))

    def rate(self, hits: Array, trials: Array, person: Array) -> Rate | None:
        """Σ hits / Σ trials with its interval, or None if there was no trial."""
        if not (total := int(trials.sum())):
            return None
        return Rate.around(hits.sum() / total, total, self.replicates(hits, trials, person))

    def curves(self, roc: Roc, points: Array, genuine: Array, *impostor: Array) -> list[Roc]:
        """Replicates of a curve, at some of its points.

        Args:
            roc: The curve.
            points: (K,) from `spread_points`.
            genuine: (people, K) pairs whose score first reaches the threshold at each point.
            impostor: The same for impostor pairs, counted by one of their sides or by each.
        """
        with np.errstate(invalid="ignore", divide="ignore"):
            true, *sides = (self._shares(counts) for counts in (genuine, *impostor))
            seen = roc.false_rate[points]
            false = np.nan_to_num(seen * np.prod([side / seen for side in sides], axis=0))
        false = np.maximum.accumulate(np.minimum(false, 1), axis=1)
        return [
            replace(roc, thresholds=roc.thresholds[points], true_rate=t, false_rate=f)
            for t, f in zip(true, false, strict=True)
            if t[-1] > 0 and f[-1] > 0
        ]

    def _shares(self, counts: Array) -> Array:
        reached = np.cumsum(self.weights @ counts, axis=1)
        return reached / reached[:, -1:]


def spread_points(roc: Roc) -> Array:
    """At most 255 indices that trace a curve from end to end, closely where errors are rare."""
    false = np.r_[0, np.geomspace(1 / max(roc.impostor, 1), 1, 120), 10.0 ** -np.arange(1, 7)]
    true = np.r_[1 - np.geomspace(1 / max(roc.genuine, 1), 1, 80), np.linspace(0, 1, 40)]
    last = len(roc.thresholds) - 1
    found = np.r_[roc.false_rate.searchsorted(false, "right") - 1, roc.true_rate.searchsorted(true)]
    return np.unique(np.r_[0, found, last - 1, last].clip(0, last))


def first_reached(thresholds: Array, scores: Array) -> Array:
    """The index of the first of the falling thresholds that each score reaches; NaN, the last."""
    return np.searchsorted(-thresholds, -scores).clip(max=len(thresholds) - 1)
