"""The one owner of every decision: a match, a name, and whether scans show one person."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from nasion.arrays import Array
from nasion.errors import MixtureError, NasionError
from nasion.recognition.one_person import by_person, is_mixture
from nasion.recognition.rules import Rule, Stack
from nasion.recognition.templates import Template, fuse

SHORTLIST = 12
"""How many of the best-scoring people a search should be given."""

_CLEAR_LEAD = 0.5  # In deviates, by which the first of two people who both match must lead.
_NEIGHBOURS = 7  # The rank of the candidate who shows how crowded the gallery is.
_CLOSE_KNIT, _MOST_CROWDING = 2.0, 1e6  # Times the number of people.

Templates = Sequence[Template | None] | Stack


@dataclass(frozen=True)
class Comparison:
    """How alike two faces are.

    Attributes:
        score: The dot product of the two vectors. It is no probability.
        threshold: The least score at which this pair matches.
        match: Whether `score >= threshold`.
        false_match_probability: The chance that a stranger does as well, in this comparison or,
            for a search, against anybody in it.
    """

    score: float
    threshold: float
    match: bool
    false_match_probability: float


@dataclass(frozen=True, eq=False)
class Comparisons:
    """`Comparison` for an array of pairs. A pair with a failed scan is NaN, and no match.

    Attributes:
        deviate: The pair's place in the impostor distribution, as a standard normal deviate. The
            lower, the stronger the evidence that both show one person.
        searched: How many comparisons share the false match rate.
    """

    score: Array
    threshold: Array
    deviate: Array
    searched: float

    @property
    def match(self) -> Array:
        return self.score >= self.threshold

    @property
    def false_match_probability(self) -> Array:
        return np.minimum(self.searched * ndtr(self.deviate.astype(float)), 1)

    def listed(self) -> list[Comparison]:
        """Each pair's own, row by row."""
        columns = self.score, self.threshold, self.match, self.false_match_probability
        return [*map(Comparison, *(column.ravel().tolist() for column in columns))]

    def __getitem__(self, pair: Any) -> Comparison:
        arrays = (np.asarray(array[pair]) for array in (self.score, self.threshold, self.deviate))
        return Comparisons(next(arrays), next(arrays), next(arrays), self.searched).listed()[0]


@dataclass(frozen=True)
class Search:
    """Whom a probe shows, among some candidates.

    Attributes:
        order: The candidates' positions: those who match, by their evidence, and then by score.
        comparisons: In that order.
        named: The position of the person who is named, or None for unknown.
        ambiguous: Nobody is named, because two people match about equally well.
    """

    order: list[int]
    comparisons: list[Comparison]
    named: int | None
    ambiguous: bool


@dataclass(frozen=True, eq=False)
class Decision:
    """A model's matching rule at one false match rate (FMR). Threads may share it.

    In each method, `searched` is the number of comparisons that share the rate: the people in a
    gallery, times the looks at them.
    """

    rule: Rule
    model_id: str
    false_match_rate: float

    def stack(self, templates: Templates) -> Stack:
        """The templates as arrays, to be compared many times. None stands for a failed scan."""
        if isinstance(templates, Stack):
            return templates
        usable = [self.own(template) for template in templates if template]
        stack = self.rule.stack(usable)
        return stack if len(usable) == len(templates) else stack.with_gaps([*map(bool, templates)])

    def own(self, template: Template) -> Template:
        """The template, unless it is another model's."""
        if template.model_id != self.model_id:
            raise NasionError("The template is another model's. Embed the scan with this one.")
        return template

    def compare(self, first: Template, second: Template, searched: float = 1) -> Comparison:
        """Whether two templates show one person."""
        both = self.stack([first, second])
        return self.compare_pairs(both[:1], both[1:], searched)[0]

    def compare_pairs(
        self, first: Templates, second: Templates, searched: float = 1
    ) -> Comparisons:
        """(N,) each of the first against the second in its row."""
        a, b = self.stack(first), self.stack(second)
        return self._judge(np.einsum("ij,ij->i", a.vectors, b.vectors), a, b, searched)

    def compare_all(self, first: Templates, second: Templates, searched: float = 1) -> Comparisons:
        """(P, G) each of the first against each of the second."""
        a, b = self.stack(first), self.stack(second)
        return self._judge(a.vectors @ b.vectors.T, a[:, None], b, searched)

    def least_scores(self, templates: Templates, searched: float = 1) -> Array:
        """(N,) the score below which each template matches nothing; it bounds a shortlist."""
        return self.rule.least_scores(self.stack(templates), self._rate(searched))

    def search(
        self, probe: Template, candidates: Sequence[Template], people: int, looks: int = 1
    ) -> Search:
        """Whom the probe shows, given the `SHORTLIST` best-scoring of so many people, in order.

        The false positive identification rate (FPIR) is shared among the looks, and among the
        people who could be taken for the probe.
        """
        if not candidates:
            return Search([], [], None, False)
        everyone = self.stack([probe, *candidates])
        own, others = everyone[:1], everyone[1:]
        crowd = float(people)
        if self.rule.calibrated_throughout and len(candidates) >= _NEIGHBOURS:
            deviates = self.compare_all(own, others[:SHORTLIST]).deviate[0]
            crowd = _crowd(float(np.sort(deviates)[_NEIGHBOURS - 1]), people, self._rate(looks))
        results = self.compare_all(own, others, crowd * looks)
        match, deviates, listed = results.match[0], results.deviate[0], results.listed()
        order = np.lexsort([np.where(match, deviates, -results.score[0]), ~match]).tolist()
        best, *rivals = order
        ambiguous = any(match[k] and deviates[k] < deviates[best] + _CLEAR_LEAD for k in rivals[:1])
        named = best if match[best] and not ambiguous else None
        return Search(order, [listed[k] for k in order], named, ambiguous)

    def fuse(self, templates: Sequence[Template]) -> Template:
        """One template from scans of one person; the few that do not fit are its `left_out`.

        Raises:
            MixtureError: The scans show more than one person.
        """
        if len(templates) == 1:
            return self.own(templates[0])
        main, *rest = groups = by_person(self, templates)
        if is_mixture(self, templates, groups):
            raise MixtureError(
                "These scans do not show one person. Give each person's scans on their own.", groups
            )
        left_out = tuple(sorted(position for group in rest for position in group))
        fused = fuse([templates[position] for position in main])
        return replace(fused, others=max(t.others for t in templates), left_out=left_out)

    def _rate(self, searched: float) -> float:
        return self.false_match_rate / max(searched, 1)

    def _judge(self, scores: Array, first: Stack, second: Stack, searched: float) -> Comparisons:
        thresholds, deviates = self.rule.judge(scores, first, second, self._rate(searched))
        return Comparisons(scores, thresholds, deviates, max(searched, 1))


def _crowd(neighbour: float, people: int, rate: float) -> float:
    """How many hard impostors a gallery amounts to, from the deviate of the probe's k-th nearest.

    If a share p of hard impostors come so near, there are about k / p. That is fewer than `people`
    for a distinctive face. If it is far more, these people are more alike than hard impostors: the
    whole distribution has moved, and the threshold must move as far.
    """
    knit = _CLOSE_KNIT * people
    shift = neighbour - ndtri(_NEIGHBOURS / knit)
    if shift >= 0:
        return _NEIGHBOURS / float(ndtr(neighbour))
    return rate / max(float(ndtr(ndtri(rate / knit) + shift)), rate / (_MOST_CROWDING * people))
