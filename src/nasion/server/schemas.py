"""The requests and answers of the service, as its OpenAPI document shows them."""

from typing import TYPE_CHECKING, Annotated, Literal

from fastapi import UploadFile
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from nasion.gallery import Candidate, Person
from nasion.gallery.names import MAX_NAME_LENGTH
from nasion.scans import Camera

if TYPE_CHECKING:
    Preset = str
else:
    Preset = Literal[tuple(Camera.presets())]

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH, examples=["Ada"])]
Scans = Annotated[list[UploadFile], Field(min_length=1, description="Scans of one person.")]
Difference = Annotated[bool, Field(description="Also map where the two faces differ.")]

# Forms send a field that was left blank as an empty string.
_BlankIsNone = BeforeValidator(lambda value: value or None)


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class ScanForm(Strict):
    scan: Scans
    camera: Annotated[Preset | None, _BlankIsNone] = Field(
        default=None, description="For depth frames."
    )
    intrinsics: Annotated[UploadFile | None, _BlankIsNone] = Field(
        default=None, description="The camera's intrinsics file, in place of a preset."
    )


class EnrollForm(ScanForm):
    name: Name
    replace: bool = Field(default=False, description="Erase the scans that the person has.")
    force: bool = Field(
        default=False, description="Store scans that do not look like the same person."
    )


class IdentifyForm(ScanForm):
    top: int = Field(default=5, ge=1, le=100, description="How many candidates to list.")


class VerifyForm(ScanForm):
    name: Name
    difference: Difference = False


class CompareForm(ScanForm):
    other: Scans
    difference: Difference = False


class Renaming(Strict):
    name: Name


class Problem(BaseModel):
    detail: str = Field(description="The cause, and what to do about it.")
    no_face: bool = Field(default=False, description="The scan was read, but holds no usable face.")


class Surface(BaseModel):
    """A face as a square grid, row by row from the top."""

    size: int
    points_mm: list[tuple[float, float, float] | None] = Field(description="Null where unseen.")
    difference_mm: list[float | None] | None = Field(
        default=None,
        description="How far this face stands out from the other; null unless both are seen.",
    )


class Inspection(BaseModel):
    """A scan, in its face's axes: x to the subject's left, y up, z forward, the nose tip at 0."""

    cloud: list[tuple[float, float, float]] = Field(description="Some of the scan's points.")
    face: Surface | None = None
    quality: float | None = None
    others: int = Field(default=0, description="Other faces in view.")
    refusal: str | None = Field(
        default=None, description="Why there is no face, or it cannot be enrolled."
    )


class Identified(BaseModel):
    """The identify token gets only `name` and `match`."""

    name: str | None = Field(description="Null for unknown.")
    match: bool
    ambiguous: bool | None = Field(default=None, description="Two people match about equally.")
    quality: float | None = None
    others: int | None = Field(
        default=None, description="Other faces in view; the nearest was used."
    )
    candidates: list[Candidate] | None = None


class Compared(BaseModel):
    """The identify token gets only `match`."""

    match: bool
    score: float | None = None
    threshold: float | None = None
    others: int | None = Field(
        default=None, description="Other faces in view; the nearest was used."
    )
    difference: Surface | None = None


class People(BaseModel):
    people: list[Person]
    total: int = Field(description="How many there are before `limit` applies.")


class About(BaseModel):
    model: str
    false_match_rate: float
    cameras: list[str]
    has_default_camera: bool
    suffixes: list[str]
    max_upload_mb: float
