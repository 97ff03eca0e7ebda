"""What the gallery's methods return."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import TYPE_CHECKING

from nasion.arrays import Array

if TYPE_CHECKING:
    from nasion.recognition import Template


@dataclass(frozen=True)
class Person:
    """An enrolled person.

    Attributes:
        scans: How many they have.
        quality: That of their fused template; 0 if the model can use none of their scans.
        outside_id: Their number in another system, such as the payroll.
        expires: The last day, by the local clock, on which they are named or verified.
        expired: Whether that day is past.
    """

    name: str
    scans: int
    quality: float
    enrolled_at: datetime
    outside_id: str | None = None
    expires: date | None = None
    expired: bool = False


@dataclass(frozen=True)
class Page:
    """Some of the people that a search found, and how many it found in all."""

    people: list[Person]
    total: int


@dataclass(frozen=True)
class StoredScan:
    """One of a person's scans. A quality of 0 means that the model cannot use it."""

    id: int
    quality: float
    added_at: datetime


@dataclass(frozen=True)
class Candidate:
    """A person whom a face resembles.

    Attributes:
        threshold: The least score at which they match.
        false_match_probability: The chance that a stranger does as well against anybody enrolled.
        expired: They are past their expiry date, and so never match.
    """

    name: str
    score: float
    threshold: float
    false_match_probability: float = 1.0
    outside_id: str | None = None
    expired: bool = False

    @property
    def match(self) -> bool:
        return self.score >= self.threshold and not self.expired


@dataclass(frozen=True)
class Identification:
    """The answer to "who is this?".

    Attributes:
        name: The person, or None for unknown.
        candidates: The most alike people, best first, whether or not they match.
        quality: The probe's quality, 0 to 1.
        ambiguous: The answer is unknown because two people match about equally well.
        expired: The answer is unknown because the first candidate, who fits, has expired.
        others: How many other faces were in view. The answer is about the nearest.
        left_out: Positions of the given scans that did not fit the rest, and were not used.
    """

    name: str | None
    candidates: list[Candidate]
    quality: float
    ambiguous: bool = False
    expired: bool = False
    others: int = 0
    left_out: list[int] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Sample:
    """A face that is fit to enrol.

    Attributes:
        points_mm: (M, 3) in the canonical frame.
        source: What messages call it, such as its file's name.
    """

    points_mm: Array = field(repr=False)
    template: "Template" = field(repr=False)
    source: str = ""


@dataclass(frozen=True)
class Enrolment:
    """What an enrolment or a merge did.

    Attributes:
        name: The name as stored.
        added: Scans stored by this call; one that was stored already is not stored again.
        scans: Scans that the person has now.
        quality: The quality of the person's fused template, 0 to 1.
        left_out: Positions of the given scans that looked like somebody else.
        lookalike: Another enrolled person whom this face matches.
        warnings: What the operator should know, as sentences.
    """

    name: str
    added: int
    scans: int
    quality: float
    left_out: list[int]
    lookalike: Candidate | None
    warnings: list[str]


@dataclass(frozen=True)
class Imported:
    """What became of each person in a backup.

    Attributes:
        added: Stored.
        skipped: Left out, since their name is taken.
        removed: Left out, since they were removed from this gallery.
        duplicates: Left out, since their face, their outside ID or a name that looks like theirs
            is enrolled already; each with the name that it is enrolled under.
    """

    added: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    duplicates: dict[str, str] = field(default_factory=dict)
