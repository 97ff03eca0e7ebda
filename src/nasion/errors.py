"""The errors that a user's input can cause."""

from collections.abc import Sequence


class NasionError(Exception):
    """Something about the input is wrong; the message names the cause and the fix."""


class NoFaceError(NasionError):
    """The scan holds no face that can be used.

    Attributes:
        reason: A short, stable code for the cause, such as "too_far" or "covered".
    """

    def __init__(self, message: str, reason: str = "no_face") -> None:
        super().__init__(message)
        self.reason = reason


class MixtureError(NasionError):
    """Scans that were given as one person's show more than one.

    Attributes:
        groups: The scans' positions, person by person, the largest group first.
    """

    def __init__(self, message: str, groups: Sequence[Sequence[int]] = ()) -> None:
        super().__init__(message)
        self.groups = [list(group) for group in groups]
