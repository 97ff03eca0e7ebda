"""The one owner of every decision: a match, a name, and whether scans show one person."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtr

from nasion.arrays import Array
from nasion.errors import MixtureError, NasionError
from nasion.recognition.rules import Rule, Stack
from nasion.recognition.templates import Template, fuse

# When two people both match, the first must lead the second by this share of its own lead over
# the threshold. A share, because each model's scores have their own scale.
_CLEAR_LEAD = 0.1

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
    searched: int

    @property
    def match(self) -> Array:
        return self.score >= self.threshold

    @property
    def false_match_probability(self) -> Array:
        return np.minimum(self.searched * ndtr(self.deviate.astype(float)), 1)

    def __getitem__(self, pair: Any) -> Comparison:
        one = Comparisons(self.score[pair], self.threshold[pair], self.deviate[pair], self.searched)
        numbers = float(one.score), float(one.threshold)
        return Comparison(*numbers, bool(one.match), float(one.false_match_probability))


@dataclass(frozen=True)
class Search:
    """Whom a probe shows, among some candidates.

    Attributes:
        order: The candidates' positions, the strongest evidence first.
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

    def compare(self, first: Template, second: Template, searched: int = 1) -> Comparison:
        """Whether two templates show one person."""
        both = self.stack([first, second])
        return self.compare_pairs(both[:1], both[1:], searched)[0]

    def compare_pairs(self, first: Templates, second: Templates, searched: int = 1) -> Comparisons:
        """(N,) each of the first against the second in its row."""
        a, b = self.stack(first), self.stack(second)
        return self._judge(np.einsum("ij,ij->i", a.vectors, b.vectors), a, b, searched)

    def compare_all(self, first: Templates, second: Templates, searched: int = 1) -> Comparisons:
        """(P, G) each of the first against each of the second."""
        a, b = self.stack(first), self.stack(second)
        return self._judge(a.vectors @ b.vectors.T, a[:, None], b, searched)

    def least_scores(self, templates: Templates, searched: int = 1) -> Array:
        """(N,) the score below which each template matches nothing; it bounds a shortlist."""
        return self.rule.least_scores(self.stack(templates), self._rate(searched))

    def search(self, probe: Template, candidates: Sequence[Template], searched: int) -> Search:
        """Whom the probe shows, given the best-scoring few of the `searched` people."""
        if not candidates:
            return Search([], [], None, False)
        everyone = self.stack([probe, *candidates])
        results = self.compare_all(everyone[:1], everyone[1:], searched)
        order = np.argsort(-results.score[0], kind="stable").tolist()
        best, *rivals = ranked = [results[0, candidate] for candidate in order]
        clear = best.score - _CLEAR_LEAD * (best.score - best.threshold)
        ambiguous = best.match and any(rival.match and rival.score >= clear for rival in rivals)
        return Search(order, ranked, order[0] if best.match and not ambiguous else None, ambiguous)

    def fuse(self, templates: Sequence[Template]) -> Template:
        """One template from scans of one person; the few that do not fit are its `left_out`.

        Raises:
            MixtureError: The scans show more than one person.
        """
        if len(templates) == 1:
            return self.own(templates[0])
        main, *rest = groups = self._groups(templates)
        if 2 * len(main) <= len(templates) or any(len(group) > 1 for group in rest):
            raise MixtureError(
                "These scans do not show one person. Give each person's scans on their own.", groups
            )
        left_out = tuple(sorted(position for group in rest for position in group))
        return replace(fuse([templates[position] for position in main]), left_out=left_out)

    def _groups(self, templates: Sequence[Template]) -> list[list[int]]:
        """The positions of each person's scans, the largest group first."""
        stack, groups = self.stack(templates), []
        match = self.compare_all(stack, stack).false_match_probability < 0.02
        free = np.ones(len(templates), bool)
        while free.any():
            seed = np.flatnonzero(free)[match[free][:, free].sum(axis=1).argmax()]
            group = np.union1d(np.flatnonzero(match[seed] & free), seed).tolist()
            groups.append(group)
            free[group] = False
        return groups

    def _rate(self, searched: int) -> float:
        return self.false_match_rate / max(searched, 1)

    def _judge(self, scores: Array, first: Stack, second: Stack, searched: int) -> Comparisons:
        thresholds, deviates = self.rule.judge(scores, first, second, self._rate(searched))
        return Comparisons(scores, thresholds, deviates, max(searched, 1))
