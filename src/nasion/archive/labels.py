"""Check an archive's labels against its groups."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from nasion.archive.grouping import Grouping
from nasion.recognition import Decision, Template
from nasion.recognition.templates import fuse


@dataclass(frozen=True)
class Suspect:
    """A scan whose label seems wrong.

    Attributes:
        seems: The label of the person in whose group it lies. None if there is no such person,
            and it only fails to match the other scans with its label.
    """

    position: int
    label: str
    seems: str | None


@dataclass(frozen=True)
class LabelCheck:
    """Where the labels and the faces disagree.

    Attributes:
        mislabelled: Scans that lie in another person's group.
        unconfirmed: Scans in nobody's group that do not match their own person even one to one:
            a stranger's, or too poor to tell.
        same_people: Labels that seem to name one person.
    """

    mislabelled: list[Suspect]
    unconfirmed: list[Suspect]
    same_people: list[list[str]]


def check_labels(
    labels: Sequence[str],
    templates: Sequence[Template | None],
    grouping: Grouping,
    decision: Decision,
) -> LabelCheck:
    """Compare each scan's label with those of the rest of its group."""
    counts = [Counter(labels[scan] for scan in group) for group in grouping.groups]
    home = _homes(counts)
    owners = [
        [label for label, _ in count.most_common() if home[label] == number]
        for number, count in enumerate(counts)
    ]

    def fused(number: int, label: str) -> Template:
        own = (templates[scan] for scan in grouping.groups[number] if labels[scan] == label)
        return fuse([template for template in own if template])

    mislabelled, unconfirmed, people = [], [], {}
    for number, group in enumerate(grouping.groups):
        for label in counts[number].keys() - owners[number]:
            strays = [scan for scan in group if labels[scan] == label]
            if owners[number]:
                mislabelled += [Suspect(scan, label, owners[number][0]) for scan in strays]
                continue
            if label not in people:
                people[label] = fused(home[label], label)
            if not decision.compare(fused(number, label), people[label]).match:
                unconfirmed += [Suspect(scan, label, None) for scan in strays]
    return LabelCheck(
        sorted(mislabelled, key=lambda suspect: suspect.position),
        sorted(unconfirmed, key=lambda suspect: suspect.position),
        [names for names in owners if len(names) > 1],
    )


def _homes(counts: list[Counter[str]]) -> dict[str, int]:
    """Each label's own group: the one with most of its scans.

    Of equals, it is one that no other label has most of its scans in, and then the largest.
    """
    most: Counter[str] = Counter()
    for count in counts:
        for label, scans in count.items():
            most[label] = max(most[label], scans)
    claims: dict[str, list[tuple[int, int, int]]] = {}
    for number, count in enumerate(counts):
        claimants = [label for label, scans in count.items() if scans == most[label]]
        for label in claimants:
            claims.setdefault(label, []).append((len(claimants), -count.total(), number))
    return {label: min(claim)[2] for label, claim in claims.items()}
