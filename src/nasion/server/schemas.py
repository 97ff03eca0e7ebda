"""The requests and answers of the service, as its OpenAPI document shows them."""

from datetime import date
from typing import TYPE_CHECKING, Annotated, Literal

from fastapi import UploadFile
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictBool, StrictInt

from nasion.gallery import ROLES, Candidate, LogEntry, Person
from nasion.gallery.access.log import MOST_DAYS
from nasion.gallery.names import MAX_NAME_LENGTH
from nasion.scans import Camera

SERVERS_CAMERA = "default"

if TYPE_CHECKING:
    Preset = str
    OtherPreset = str
    Role = str
else:
    # The blank comes first and is the default, or the API reference would preselect a camera.
    Preset, Role = Literal["", *Camera.presets()], Literal[ROLES]
    OtherPreset = Literal[Preset, SERVERS_CAMERA]

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH, examples=["Ada"])]
Scans = Annotated[list[UploadFile], Field(min_length=1, description="Scans of one person.")]
Point = Annotated[list[float], Field(min_length=3, max_length=3)]
Millimetres = Annotated[float, Field(ge=0, le=1e6)]
Difference = Annotated[bool, Field(description="Also map where the two faces differ.")]
Cameras = Annotated[list[str], Field(description="Those of the depth frames, with their sources.")]

# Forms send a field that was left blank as an empty string.
_BlankIsNone = BeforeValidator(lambda value: value or None)


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class ScanForm(Strict):
    scan: Scans
    camera: Preset = Field(
        default="",
        description="For depth frames. If blank: a camera file among the scans, or the server's.",
    )
    intrinsics: Annotated[UploadFile | None, _BlankIsNone] = Field(
        default=None, description="The camera's intrinsics file, in place of a preset."
    )
    stream: str = Field(
        default="", examples=[""], description="Which depth stream or array, if a file has several."
    )
    unit_mm: Millimetres = Field(default=0, description="In one unit of a mesh; 0 if unknown.")
    depth_unit_mm: Millimetres = Field(default=0, description="In one count; 0 is the camera's.")
    crop: str = Field(
        default="",
        pattern=r"^([0-9]{1,6},[0-9]{1,6}(,[0-9]{1,6},[0-9]{1,6})?)?$",
        examples=[""],
        description="x,y or x,y,width,height: where a crop begins in its whole frame of that size.",
    )
    along_ray: bool = Field(default=False, description="Depths are distances along each ray.")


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
    other_camera: OtherPreset = Field(
        default="", description="If blank, as for `scan`; 'default' is as if `camera` were blank."
    )
    other_intrinsics: Annotated[UploadFile | None, _BlankIsNone] = None
    difference: Difference = False


class Change(Strict):
    """What is left out stays as it is, and null clears an ID or a date."""

    name: Name | None = None
    outside_id: Name | None = Field(default=None, description="Their number in another system.")
    expires: Annotated[date, BeforeValidator(lambda day: date.fromisoformat(str(day)))] | None = (
        Field(default=None, description="The last day on which they are named.")
    )
    force: StrictBool = Field(default=False, description="Allow a name that looks like another's.")


class Merging(Strict):
    name: Name
    into: Name
    force: StrictBool = Field(default=False, description="Merge faces that do not match.")


class NewToken(Strict):
    name: Name
    role: Role


class Secret(BaseModel):
    secret: str = Field(description="The bearer token. It is not shown again.")


class Retention(Strict):
    days: StrictInt = Field(ge=0, le=MOST_DAYS, description="0 empties the log and turns it off.")


class Entries(BaseModel):
    entries: list[LogEntry]
    more: bool = Field(description="Whether `limit` cut the list short.")


class Problem(BaseModel):
    detail: str = Field(description="The cause, and what to do about it.")
    no_face: bool = Field(default=False, description="The scan was read, but holds no usable face.")
    reason: str | None = Field(default=None, description="A short, stable code for the cause.")


class Unused(BaseModel):
    """A file, or a frame of a video, that played no part in the answer."""

    position: int = Field(description="The file's place among its field's uploads, from 0.")
    file: str
    reason: str = Field(description="As in a refusal; 'mismatch' if it does not fit the rest.")
    detail: str


class Enrolled(BaseModel):
    name: str
    added: int = Field(description="A scan that was stored already is not stored again.")
    scans: int
    quality: float
    left_out: list[int] = Field(description="Of the usable frames, those that did not fit.")
    lookalike: Candidate | None
    warnings: list[str]
    cameras: Cameras = []
    unused: list[Unused] = []


class Surface(BaseModel):
    """A face as a square grid, row by row from the top."""

    size: int
    points_mm: list[Point | None] = Field(description="Null where unseen.")
    difference_mm: list[float | None] | None = Field(
        default=None,
        description="How far this face stands out from the other; null unless both are seen.",
    )


class Inspection(BaseModel):
    """A scan, in its face's axes: x to the subject's left, y up, z forward, the nose tip at 0."""

    cloud: list[Point] = Field(description="Some of the scan's points.")
    face: Surface | None = None
    file: str | None = Field(default=None, description="Which is shown: the best of several.")
    cameras: Cameras = []
    frames: int = Field(default=0, description="How many frames are usable.")
    quality: float | None = Field(default=None, description="That of the frames together.")
    others: int = Field(default=0, description="Other faces in view.")
    unused: list[Unused] = []
    reason: str | None = Field(default=None, description="A short, stable code for `refusal`.")
    refusal: str | None = Field(
        default=None, description="Why there is no face, or it cannot be enrolled."
    )


class Identified(BaseModel):
    """The identify role gets only `name`, `match`, `others` and `unused`."""

    name: str | None = Field(description="Null for unknown.")
    match: bool
    ambiguous: bool | None = Field(default=None, description="Two people match about equally.")
    quality: float | None = None
    others: int | None = Field(
        default=None, description="Other faces in view; the nearest was used."
    )
    expired: bool | None = Field(default=None, description="The person who fits has expired.")
    candidates: list[Candidate] | None = None
    cameras: Cameras = []
    unused: list[Unused] = []


class Compared(BaseModel):
    """The identify role gets only `match`, `others` and `unused`."""

    match: bool
    score: float | None = None
    threshold: float | None = None
    false_match_probability: float | None = Field(
        default=None, description="The chance that a stranger does as well. A score is no chance."
    )
    expired: bool | None = Field(default=None, description="The person has expired.")
    unused: list[Unused] = []
    others: int | None = Field(
        default=None, description="Other faces in view; the nearest was used."
    )
    size_notice: str | None = Field(default=None, description="Given if size alone differs.")
    difference: Surface | None = None
    cameras: Cameras = []


class People(BaseModel):
    people: list[Person]
    total: int = Field(description="How many there are before `limit` applies.")


class About(BaseModel):
    role: Role
    actor: str = Field(description="What the audit log calls this token.")
    model: str
    false_match_rate: float
    cameras: list[str]
    has_default_camera: bool
    suffixes: list[str]
    camera_suffixes: list[str]
    camera_reasons: list[str] = Field(description="The refusals that another camera would fix.")
    max_upload_mb: float
