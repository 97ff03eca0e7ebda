"""What a matching rule must provide."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from nasion.arrays import Array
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


class Rule(Protocol):
    """How far apart impostors lie, given what is known of two templates."""

    def stack(self, templates: Sequence[Template]) -> Stack:
        """The templates, of which there may be none, with this rule's traits."""

    def judge(self, scores: Array, first: Stack, second: Stack, rate: float) -> tuple[Array, Array]:
        """Each pair's threshold at that false match rate, and its `Comparisons.deviate`.

        The two stacks broadcast to the shape of `scores`.
        """

    def least_scores(self, stack: Stack, rate: float) -> Array:
        """For each template, a floor on the threshold of every pair that it is in."""
