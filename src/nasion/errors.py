"""The errors that a user's input can cause."""

from collections.abc import Sequence


class NasionError(Exception):
    """Something about the input is wrong; the message names the cause and the fix.

    Messages name no option or field, so each interface adds its own way to apply the fix.

    Attributes:
        reason: A short, stable code for the cause, such as "needs_camera" or "too_far".
    """

    reason = "bad_input"

    def __init__(self, message: str = "", reason: str | None = None) -> None:
        super().__init__(message)
        self.reason = reason or self.reason


class NoFaceError(NasionError):
    """The scan holds no face that can be used."""

    reason = "no_face"


class MixtureError(NasionError):
    """Scans that were given as one person's show more than one.

    Attributes:
        groups: The scans' positions, person by person, the largest group first.
    """

    reason = "mixture"

    def __init__(self, message: str, groups: Sequence[Sequence[int]] = ()) -> None:
        super().__init__(message)
        self.groups = [list(group) for group in groups]
