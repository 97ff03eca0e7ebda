"""What a tracker reports."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["arrived", "identified", "unknown", "left"]


@dataclass(frozen=True)
class Event:
    """A step in one visit: "arrived", then "unknown" or "identified" or both, then "left".

    Attributes:
        track: The visit's number. It counts from 1, and is never used again.
        name: The person, in "identified" and in their "left"; else None.
        time_s: The time of the frame that showed it.
        outside_id: That of the named person, if they have one.
    """

    kind: Kind
    track: int
    name: str | None
    time_s: float
    outside_id: str | None = None


@dataclass(frozen=True)
class Track:
    """Somebody who is in view.

    Attributes:
        track: As in `Event`.
        name: None until they are identified, and while it is in doubt that this is still they.
        unknown: They have been reported as unknown, and not identified since.
        nose_tip_mm: In the scan's own axes.
        box_px: Left, top, right and bottom of the face in a depth frame; None for a cloud.
    """

    track: int
    name: str | None
    unknown: bool
    nose_tip_mm: tuple[float, ...]
    box_px: tuple[int, ...] | None

    @property
    def label(self) -> str:
        """What to write beside the face."""
        return self.name or ("unknown" if self.unknown else "...")
