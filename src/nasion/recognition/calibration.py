"""What is fitted after training: few-data statistics, and the threshold with its evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from nasion.arrays import Array, unit
from nasion.recognition.rules import Stack
from nasion.recognition.templates import Template

# Between these qualities of the poorer scan, the gap that a pair may have shrinks by this share.
_CLEAN, _CLEAN_SHARE = (0.69, 0.74), 0.25


@dataclass(frozen=True, eq=False)
class Statistics:
    """A linear correction of the network's embeddings, learned from a few real people.

    Attributes:
        offset: (D,) subtracted first.
        directions: (K, D) orthonormal directions.
        gains: (K,) factors by which they are scaled: least where one person's scans vary most.
    """

    offset: Array
    directions: Array
    gains: Array

    @classmethod
    def neutral(cls, dimension: int) -> "Statistics":
        """The correction that changes nothing."""
        return cls(*(np.zeros(shape, np.float32) for shape in (dimension, (0, dimension), 0)))

    def apply(self, embeddings: Array) -> Array:
        """Templates' vectors, from (..., D) unit embeddings."""
        centred = embeddings - self.offset
        return unit(self._scaled(centred, self.gains))

    def spans(self, vectors: Array) -> Array:
        """For (..., D) vectors, the squared length that `apply` divided away.

        Centring draws together the faces that lie far from the centre, as an unfamiliar
        population's do. 1 − score, times the span, is what their distance was before. It can be
        worked out from the vector alone, because the embedding had length 1.
        """
        ray = self._scaled(vectors, 1 / self.gains)
        along, square = ray @ self.offset, np.square(ray).sum(axis=-1)
        inside = 1 - np.square(self.offset, dtype=float).sum()
        return np.square((np.sqrt(along**2 + square * inside) - along) / square)

    def _scaled(self, vectors: Array, gains: Array) -> Array:
        return vectors - (vectors @ self.directions.T * (1 - gains)) @ self.directions


@dataclass(frozen=True, eq=False)
class Covariances:
    """How generated embeddings vary, as two (D, D) matrices.

    Attributes:
        between: From one person of a group to the next, less their scans' noise.
        within: From one scan of a person to the next.
    """

    between: Array
    within: Array

    @classmethod
    def of(cls, embeddings: Array) -> "Covariances":
        """Measure them on (groups, people, scans, D) embeddings."""
        within = _scatter(embeddings)
        between = _scatter(embeddings.mean(axis=2)) - within / embeddings.shape[2]
        variances, axes = np.linalg.eigh(between)
        between = axes * np.maximum(variances, 0) @ axes.T
        return cls(between.astype(np.float32), within.astype(np.float32))


def _scatter(sets: Array) -> Array:
    """The covariance within the sets of (..., N, D) vectors."""
    count, size = sets.shape[-2:]
    rows = (sets - sets.mean(axis=-2, keepdims=True, dtype=float)).reshape(-1, size)
    return rows.T @ rows / len(rows) * count / (count - 1)


@dataclass(frozen=True)
class Tail:
    """How near strangers come to each other: the log of their gap is taken to be normal.

    A pair's gap is 1 − score, times the larger of their `Statistics.spans`.
    A fitted law, unlike a count, reaches the tiny rates that a large gallery needs.

    Attributes:
        source: Whose scans these were.
        people: How many people.
        pairs: How many pairs of different people's scans.
        mean: The law's mean.
        deviation: Its standard deviation.
    """

    source: str
    people: int
    pairs: int
    mean: float
    deviation: float

    def gap_at(self, false_match_rate: float) -> float:
        """The gap within which that share of the pairs fall."""
        return float(np.exp(self.mean + self.deviation * NormalDist().inv_cdf(false_match_rate)))


@dataclass(frozen=True, eq=False)
class Calibration:
    """Everything between the network's output and a decision.

    Attributes:
        statistics: The correction of embeddings.
        tails: Generated look-alikes, and real people if there were any. The strictest rules.
        look_alikes: (groups, people, D) unit embeddings of generated people, kept so that their
            tail can be measured again under new statistics.
        good_quality: Below this quality the threshold rises.
        least_quality: Below this a scan is not enrolled.
        centring: The share of the real people's mean embedding that the statistics subtract.
        covariances: What the statistics assume until real people show otherwise. Without them,
            the statistics only subtract.
        spanned: False if the tails were measured on the plain 1 − score, as in format 1.
    """

    statistics: Statistics
    tails: tuple[Tail, ...]
    look_alikes: Array
    good_quality: float
    least_quality: float
    centring: float
    covariances: Covariances | None = None
    spanned: bool = True

    def threshold(self, false_match_rate: float, vectors: Array, quality: ArrayLike) -> Array:
        """The least score that is a match, for each of (..., D) vectors and (...) qualities."""
        gap = min(tail.gap_at(false_match_rate) for tail in self.tails)
        spans = self.statistics.spans(vectors) if self.spanned else 1.0
        return 1 - gap / spans * np.clip(np.divide(quality, self.good_quality), 0, 1)

    def stack(self, templates: Sequence[Template]) -> Stack:
        vectors = np.array([t.vector for t in templates], np.float32)
        vectors = vectors.reshape(len(templates), len(self.statistics.offset))
        quality, spread = np.reshape([(t.quality, t.spread) for t in templates], (-1, 2)).T
        spans = self.statistics.spans(vectors) if self.spanned else 1.0
        allowance = np.clip(quality / self.good_quality, 1e-9, 1) / spans
        clean = np.interp(quality, _CLEAN, (0, _CLEAN_SHARE))
        return Stack(vectors, np.stack([allowance, clean, spread], 1, dtype=np.float32))

    def judge(self, scores: Array, first: Stack, second: Stack, rate: float) -> tuple[Array, Array]:
        a, b = (np.moveaxis(side.traits, -1, 0) for side in (first, second))
        allowance, clean = np.minimum(a[0], b[0]), np.minimum(a[1], b[1])
        spread = np.minimum(a[2], b[2]) + 0.25 * (a[2] + b[2])
        gap = allowance * min(tail.gap_at(rate) for tail in self.tails)
        thresholds = 1 - np.maximum(np.minimum(gap * (1 - clean), gap - spread), gap / 2)
        own = np.maximum(1 - scores, 1e-7)
        logs = np.log(np.minimum(np.maximum(own / (1 - clean), own + spread), 2 * own) / allowance)
        return thresholds, np.max([(logs - t.mean) / t.deviation for t in self.tails], axis=0)

    def least_scores(self, stack: Stack, rate: float) -> Array:
        return 1 - stack.traits[:, 0] * min(tail.gap_at(rate) for tail in self.tails)
