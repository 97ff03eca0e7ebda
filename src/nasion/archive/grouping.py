"""Sort templates by person, at one false match rate for the whole archive.

A single threshold for all N(N − 1)/2 pairs is so strict that it splits people. Two things win the
lost links back. Groups are compared by their fused templates, which are better than any one
scan's. And the rate is shared only among the comparisons that are still open, as in Holm's
step-down test: each link leaves fewer, so the next needs less evidence.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from nasion.archive.pairs import matching_pairs
from nasion.arrays import Array
from nasion.recognition import Comparison, Decision, Template
from nasion.recognition.templates import fuse

_MOST_FUSED = 32  # A group's best scans stand for it.


@dataclass(frozen=True)
class Link:
    """Two groups that match, each given by the position of its scan that is most like the other."""

    first: int
    second: int
    comparison: Comparison


@dataclass(frozen=True, eq=False, repr=False)
class Grouping:
    """Who is who.

    Attributes:
        groups: Each person's positions, ascending, in the order of their first scans.
        doubtful: Groups that match as in one search of the archive, but were left apart: the
            evidence is too weak for the whole archive, or rests on one scan. The strongest first.
    """

    groups: list[list[int]]
    doubtful: list[Link]

    def numbers(self) -> dict[int, int]:
        """Each position's group, counted from 1. A failed scan has none."""
        return {scan: number for number, group in enumerate(self.groups, 1) for scan in group}


def group_templates(templates: Sequence[Template | None], decision: Decision) -> Grouping:
    """Sort templates by person; None stands for a failed scan, which joins no group.

    The decision's rate is the chance that the result holds any false link.
    """
    copies: dict[bytes, list[int]] = {}  # A file's copies are no further evidence.
    distinct = []
    for position, template in enumerate(templates):
        if template:
            same = copies.setdefault(decision.own(template).vector.tobytes(), [])
            distinct += [] if same else [template]
            same.append(position)
    positions = list(copies.values())

    sorting = _Sorting(distinct, decision)
    sorting.run()
    groups = [sorted(chain(*(positions[scan] for scan in own))) for own in sorting.members.values()]
    doubtful = [Link(positions[a][0], positions[b][0], result) for a, b, result in sorting.doubts()]
    return Grouping(sorted(groups), doubtful)


def duplicates(templates: Sequence[Template], decision: Decision) -> tuple[list[Link], list[Link]]:
    """Among one template for each person: the pairs who seem to be one, and the doubtful pairs.

    The first list shares the rate among all pairs, and the second among one search's comparisons.
    """
    count, stack = len(templates), decision.stack(templates)
    later, earlier = matching_pairs(decision, stack, count - 1).T
    results = decision.compare_pairs(stack[earlier], stack[later], count * (count - 1) // 2)
    order = np.argsort(results.deviate, kind="stable")
    links = [Link(int(earlier[k]), int(later[k]), results[k]) for k in order]
    return [x for x in links if x.comparison.match], [x for x in links if not x.comparison.match]


class _Sorting:
    """Groups on their way. Scan k starts as group k, and each union is a new group."""

    def __init__(self, scans: list[Template], decision: Decision) -> None:
        self.scans, self.decision = scans, decision
        self.members = {scan: [scan] for scan in range(len(scans))}
        self.cores = {scan: [scan] for scan in range(len(scans))}
        self.fused = dict(enumerate(scans))
        self.successor = np.arange(2 * len(scans))
        self.next_group = len(scans)
        self.candidates = np.zeros((0, 2), int)
        self.refused: set[tuple[int, int]] = set()

    def run(self) -> None:
        """Search for candidates and join them, until a search brings nothing new."""
        level, searched_up_to = len(self.scans) + 1, 0
        while len(self.members) > 1 and searched_up_to < self.next_group:
            # Candidates are kept between rounds, until a looser search has become cheap.
            if level >= len(self.members):
                level, searched_up_to = len(self.members) // 2, 0
            groups = np.array(list(self.members))
            found = [self._search(groups, level, int(np.searchsorted(groups, searched_up_to)))]
            searched_up_to, shares = self.next_group, self._shares()
            for kind, share in ((groups < len(self.scans), 0), (groups >= len(self.scans), 2)):
                if shares[share] < level:
                    found.append(self._search(groups[kind], shares[share]))
            self.candidates = np.concatenate([self.candidates, *found])
            while self._join_once():
                pass

    def doubts(self) -> list[tuple[int, int, Comparison]]:
        pairs = self._open_pairs()
        first, second = ([self.fused[group] for group in side] for side in pairs.T.tolist())
        results = self.decision.compare_pairs(first, second, len(self.members) - 1)
        order = np.argsort(results.deviate, kind="stable")
        return [
            (self._nearest(b, a), self._nearest(a, b), results[k])
            for k in order[results.match[order]]
            for a, b in [pairs[k].tolist()]
        ]

    def _search(self, groups: Array, searched: int, first_new: int = 0) -> Array:
        stack = self.decision.stack([self.fused[group] for group in groups.tolist()])
        return groups[matching_pairs(self.decision, stack, searched, first_new)]

    def _shares(self) -> list[int]:
        """`searched` for a pair in which none, one or both are groups of several scans.

        The three kinds get equal parts of the rate. Where most scans have found their group, the
        few that are left need little evidence against each other.
        """
        alone = sum(group < len(self.scans) for group in self.members)
        joined = len(self.members) - alone
        counts = alone * (alone - 1) // 2, alone * joined, joined * (joined - 1) // 2
        return [count * sum(map(bool, counts)) for count in counts]

    def _open_pairs(self) -> Array:
        """The candidates, as pairs of today's groups, the later one first."""
        pairs = self.successor[self.candidates]
        later, earlier, base = pairs.max(axis=1), pairs.min(axis=1), len(self.successor) + 1
        keys = np.unique((later * base + earlier)[later != earlier])
        self.candidates = np.stack(np.divmod(keys, base), axis=1)
        return self.candidates

    def _join_once(self) -> bool:
        """Join matching pairs, the strongest first and each group once; False if there is none."""
        pairs = self._open_pairs()
        groups, rows = np.unique(pairs, return_inverse=True)
        rows, kinds = rows.reshape(pairs.shape), (pairs >= len(self.scans)).sum(axis=1)
        stack = self.decision.stack([self.fused[group] for group in groups.tolist()])
        deviates = np.full(len(pairs), np.inf)
        for kind, searched in enumerate(self._shares()):
            own = np.flatnonzero(kinds == kind)
            for lot in np.array_split(own, len(own) // 20_000 + 1):
                first, second = stack[rows[lot, 0]], stack[rows[lot, 1]]
                results = self.decision.compare_pairs(first, second, searched)
                deviates[lot] = np.where(results.match, results.deviate, np.inf)

        order = np.argsort(deviates, kind="stable")[: np.count_nonzero(deviates < np.inf)]
        chosen, taken = [], set()
        for a, b in pairs[order].tolist():
            if a not in taken and b not in taken and (a, b) not in self.refused:
                chosen.append((a, b))
                taken |= {a, b}
        for start in range(0, len(chosen), 4096):
            batch = chosen[start : start + 4096]
            for (a, b), sound in zip(batch, self._sound(batch), strict=True):
                if sound:
                    self._join(a, b)
                else:
                    self.refused.add((a, b))
        return bool(chosen)

    def _sound(self, pairs: list[tuple[int, int]]) -> Array:
        """Whether each pair still matches without the scan of either that is most like the other.

        So one poor scan that resembles two people cannot chain them together.
        """
        tests, sound = [], np.ones(len(pairs), bool)
        for k, pair in enumerate(pairs):
            for own, other in (pair, pair[::-1]):
                if len(self.cores[own]) > 1:
                    bridge = self._nearest(own, other)
                    rest = self._fuse(scan for scan in self.cores[own] if scan != bridge)
                    tests.append((k, rest, self.fused[other]))
        if tests:
            numbers, rests, others = zip(*tests, strict=True)
            sound[np.array(numbers)[~self.decision.compare_pairs(rests, others).match]] = False
        return sound

    def _nearest(self, own: int, other: int) -> int:
        vectors = np.array([self.scans[scan].vector for scan in self.cores[own]])
        return self.cores[own][int(np.argmax(vectors @ self.fused[other].vector))]

    def _fuse(self, scans: Iterable[int]) -> Template:
        return fuse([self.scans[scan] for scan in scans])

    def _join(self, a: int, b: int) -> None:
        new, self.next_group = self.next_group, self.next_group + 1
        smaller, larger = sorted((self.members.pop(a), self.members.pop(b)), key=len)
        larger += smaller
        best = sorted(self.cores.pop(a) + self.cores.pop(b), key=lambda s: -self.scans[s].quality)
        self.members[new], self.cores[new] = larger, best[:_MOST_FUSED]
        self.fused[new] = self._fuse(self.cores[new])
        del self.fused[a], self.fused[b]
        self.successor[[a, b]] = new
