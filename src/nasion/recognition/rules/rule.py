"""What a matching rule must provide."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
from scipy.special import ndtri

from nasion.arrays import Array
from nasion.recognition.back_end import BackEnd
from nasion.recognition.templates import Template


@dataclass(frozen=True, eq=False, repr=False)
class Stack:
    """Templates as arrays, with NaN in a failed scan's row. Index it as an array of templates.

    Attributes:
        vectors: (N, D).
        traits: (N, K) whatever else the rule needs to know of each.
    """

    vectors: Array
    traits: Array

    def __len__(self) -> int:
        return len(self.vectors)

    def __getitem__(self, rows: Any) -> "Stack":
        return Stack(self.vectors[rows], self.traits[rows])

    def with_gaps(self, filled: Sequence[bool]) -> "Stack":
        """These rows in the places that are marked, and failed scans in the rest."""

        def spread(rows: Array) -> Array:
            table = np.full((len(filled), rows.shape[1]), np.nan, rows.dtype)
            table[np.array(filled)] = rows
            return table

        return Stack(spread(self.vectors), spread(self.traits))


class HeldOut(NamedTuple):
    """Some real people's `Recognizer.run_network`, and a back end that was fitted without them."""

    back_end: BackEnd
    raw: list[Template]
    person: Array


@dataclass(frozen=True)
class ImpostorDistribution:
    """A normal fit to the near tail of a rule's statistic, over pairs of different people.

    A fitted distribution, unlike a count, reaches the tiny rates that a large gallery needs.
    """

    source: str
    people: int
    pairs: int
    mean: float
    deviation: float

    @classmethod
    def of_generated(cls, people: int, statistics: Array) -> "ImpostorDistribution":
        """The distribution through the 0.1% and 5% points of hard impostors' pairs."""
        shares = (0.001, 0.05)
        deviation, mean = np.polyfit(ndtri(shares), np.quantile(statistics, shares), 1).tolist()
        return cls("hard impostors", people, statistics.size, mean, deviation)

    @classmethod
    def of_real(
        cls, held_out: Sequence[HeldOut], statistics: Sequence[Array], least_deviation: float
    ) -> "ImpostorDistribution":
        """From each split's (N, N) statistics.

        A few people seldom include a close pair, and so understate the spread. `least_deviation`
        is that of a population large enough to show it.
        """
        splits = zip(held_out, statistics, strict=True)
        pooled = np.concatenate([values[h.person[:, None] < h.person] for h, values in splits])
        people = len(np.unique(np.concatenate([h.person for h in held_out])))
        # With many people, the pairs themselves show whether the near tail is longer than normal.
        near = (np.quantile(pooled, 1e-3) - pooled.mean()) / ndtri(1e-3)
        # The mean is uncertain too, and about half of the variance belongs to the two people.
        deviation = max(pooled.std(), near, least_deviation) * (1 + 0.5 / (people - 1)) ** 0.5
        return cls("real people", people, len(pooled), float(pooled.mean()), float(deviation))

    def quantile(self, rate: float) -> float:
        """The value below which that share of the pairs fall."""
        return self.mean + self.deviation * float(ndtri(rate))

    def deviate(self, values: Array) -> Array:
        return (values - self.mean) / self.deviation


class Rule(Protocol):
    """A frozen dataclass of everything between the network's output and a decision.

    Attributes:
        calibrated_throughout: Its deviates hold for middling impostors too, and for poor scans, so
            that a search may read from them how crowded the gallery is around the probe.
    """

    calibrated_throughout: ClassVar[bool]

    @property
    def back_end(self) -> BackEnd:
        """From embeddings to vectors."""

    @property
    def impostors(self) -> tuple[ImpostorDistribution, ...]:
        """The evidence for the thresholds: generated people, and real ones if there were any."""

    @property
    def least_quality(self) -> float:
        """Below this, a scan is not enrolled."""

    def refitted(self, back_end: BackEnd, held_out: Sequence[HeldOut]) -> "Rule":
        """The rule under another back end, with the impostor distributions measured again."""

    def stack(self, templates: Sequence[Template]) -> Stack:
        """The templates, of which there may be none, with this rule's traits."""

    def judge(self, scores: Array, first: Stack, second: Stack, rate: float) -> tuple[Array, Array]:
        """Each pair's threshold at that false match rate, and its `Comparisons.deviate`.

        The two stacks broadcast to the shape of `scores`.
        """

    def least_scores(self, stack: Stack, rate: float) -> Array:
        """For each template, a floor on the threshold of every pair that it is in."""
