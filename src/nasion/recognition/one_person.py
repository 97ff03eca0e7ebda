"""Sort a few scans by person, to tell one person's frames from a mixture."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtri

from nasion.recognition.templates import Template, fuse

if TYPE_CHECKING:
    from nasion.recognition.decision import Decision

# False match rates. Two equal groups join at the first. A scan joins a larger group at a looser
# one, since it can move the fusion less, but never at one over the second. A sound scan that fails
# even at the third shows somebody else.
_JOINING, _LOOSEST, _FOREIGN = 1e-3, 1e-2, 3e-2


def by_person(decision: "Decision", templates: Sequence[Template]) -> list[list[int]]:
    """The templates' positions in groups that each show one person, the largest group first.

    Groups are joined in the order of average linkage, and each time their fusions must match. So
    one chance match between two people's frames does not join them.
    """
    stack = decision.stack(templates)
    deviates = decision.compare_all(stack, stack).deviate
    if deviates.max() <= ndtri(_JOINING):
        return [list(range(len(templates)))]
    from scipy.cluster.hierarchy import linkage

    def rank(group: list[int]) -> tuple[int, float]:
        return -len(group), -max(templates[row].quality for row in group)

    def absorbed(groups: list[list[int]]) -> list[list[int]]:
        main, *rest = sorted(groups, key=rank)
        fused = [fuse([templates[row] for row in group]) for group in (main, *rest)]
        found = decision.compare_all(fused[:1], fused[1:]).deviate[0]
        rates = [
            min(_rate(decision) * (len(main) / len(g)) ** 2, max(_LOOSEST, _rate(decision)))
            for g in rest
        ]
        joins = found <= ndtri(rates)
        main = sorted(main + [row for g, j in zip(rest, joins, strict=True) if j for row in g])
        return [main, *(group for group, joined in zip(rest, joins, strict=True) if not joined)]

    nodes = [[[row]] for row in range(len(templates))]
    pairs = deviates[np.triu_indices(len(templates), 1)].astype(float)
    for left, right in linkage(pairs - pairs.min(), "average")[:, :2].astype(int):
        nodes.append(absorbed(nodes[left] + nodes[right]))
    return sorted(absorbed(nodes[-1]) if len(nodes[-1]) > 1 else nodes[-1], key=rank)


def is_mixture(
    decision: "Decision", templates: Sequence[Template], groups: list[list[int]]
) -> bool:
    """Whether the groups after the first are more than a few bad frames among one person's.

    They are if a second group has a quarter of the scans, or if as many sound scans show others as
    show the first person. A poor scan that matches nothing says nothing. Two scans that agree
    only with each other are often one odd pose, so they count as a second group only if they
    plainly show somebody else, or the first has no more.
    """
    main, *rest = groups
    if not rest:
        return False

    def fused(group: list[int]) -> Template:
        return fuse([templates[row] for row in group])

    def foreign(others: list[Template]) -> int:
        deviates = decision.compare_all([fused(main)], others).deviate
        return int(np.count_nonzero(deviates > ndtri(_FOREIGN)))

    second = len(rest[0])
    if second >= max(2, len(templates) / 4):
        return second > 2 or second == len(main) or foreign([fused(rest[0])]) > 0
    strays = (templates[row] for group in rest for row in group)
    return foreign([t for t in strays if t.quality >= decision.rule.least_quality]) >= len(main)


def _rate(decision: "Decision") -> float:
    """A model without variances misses so many of one person's pairs that it needs the loosest."""
    return _JOINING if decision.rule.calibrated_throughout else _LOOSEST
