"""What is fitted after training: few-data statistics, and the threshold with its evidence."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from nasion.arrays import Array


def unit(vectors: Array) -> Array:
    """The directions of (..., D) vectors."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)


@dataclass(frozen=True, eq=False)
class Statistics:
    """A linear correction of the network's embeddings, learned from a few real people.

    Attributes:
        offset: (D,) subtracted first.
        directions: (K, D) orthonormal directions in which one person's scans vary most.
        gains: (K,) factors below 1 by which those directions shrink.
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
        return unit(centred - (centred @ self.directions.T * (1 - self.gains)) @ self.directions)


@dataclass(frozen=True)
class Tail:
    """How near strangers come to each other: log(1 − score) is taken to be normal.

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
        """The 1 − score within which that share of the pairs fall."""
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
    """

    statistics: Statistics
    tails: tuple[Tail, ...]
    look_alikes: Array
    good_quality: float
    least_quality: float
    centring: float

    def threshold(self, false_match_rate: float, quality: ArrayLike) -> Array:
        """The least score that is a match, for each quality."""
        gap = min(tail.gap_at(false_match_rate) for tail in self.tails)
        return 1 - gap * np.clip(np.divide(quality, self.good_quality), 0, 1)
