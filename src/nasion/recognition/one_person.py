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
_UNRELATED = 0.16  # Likewise for the average pair among three or more, of which no two match.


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

    remoteness = np.triu(deviates, 1).sum(0) + np.triu(deviates, 1).sum(1)

    def rank(group: list[int]) -> tuple[float, ...]:
        return -len(group), remoteness[group].min(), -max(templates[row].quality for row in group)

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
    show the first person; against three or more, not to match is enough. A poor scan that matches
    nothing says nothing. Two scans that agree only with each other are often one odd pose, so they
    count as a second group only if they plainly show somebody else, or the first has no more. A
    noisy camera may leave no two scans matching; they are then judged by their average pair.
    """
    main, *rest = groups
    if not rest:
        return False

    def fused(group: list[int]) -> Template:
        return fuse([templates[row] for row in group])

    def foreign(others: list[Template]) -> int:
        deviates = decision.compare_all([fused(main)], others).deviate
        return int(np.count_nonzero(deviates > ndtri(_FOREIGN)))

    strays = (templates[row] for group in rest for row in group)
    sound = [t for t in strays if t.quality >= decision.rule.least_quality]
    if len(sound) >= len(main) > 2:
        return True
    if (second := len(rest[0])) >= max(2, len(templates) / 4):
        return second > 2 or second == len(main) or foreign([fused(rest[0])]) > 0
    if len(main) == 1 and len(sound) > 1:
        deviates = decision.compare_all(scans := [fused(main), *sound], scans).deviate
        return bool(deviates[np.triu_indices(len(scans), 1)].mean() > ndtri(_UNRELATED))
    return foreign(sound) >= len(main)


def _rate(decision: "Decision") -> float:
    """A model without variances misses so many of one person's pairs that it needs the loosest."""
    return _JOINING if decision.rule.calibrated_throughout else _LOOSEST
