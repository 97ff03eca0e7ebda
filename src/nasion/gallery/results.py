"""What the gallery's methods return."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING

from nasion.arrays import Array

if TYPE_CHECKING:
    from nasion.recognition import Template


@dataclass(frozen=True)
class Person:
    """An enrolled person. A quality of 0 means that the model can use none of their scans."""

    name: str
    scans: int
    quality: float
    enrolled_at: datetime


@dataclass(frozen=True)
class Candidate:
    """A person whom a face resembles; the score must reach the threshold to name them."""

    name: str
    score: float
    threshold: float

    @property
    def match(self) -> bool:
        return self.score >= self.threshold


@dataclass(frozen=True)
class Identification:
    """The answer to "who is this?".

    Attributes:
        name: The person, or None for unknown.
        candidates: The most alike people, best first, whether or not they match.
        quality: The probe's quality, 0 to 1.
        ambiguous: The answer is unknown because two people match about equally well.
    """

    name: str | None
    candidates: list[Candidate]
    quality: float
    ambiguous: bool = False


@dataclass(frozen=True, eq=False)
class Sample:
    """A face that is fit to enrol: its (M, 3) points in the canonical frame, and its template."""

    points_mm: Array = field(repr=False)
    template: "Template" = field(repr=False)


@dataclass(frozen=True)
class Enrolment:
    """What an enrolment did.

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
    """The people that an import stored, and those it skipped because their name was taken."""

    added: list[str]
    skipped: list[str]
