"""The ways in which a gallery refuses."""

from nasion.errors import MixtureError, NasionError


class NotEnrolledError(NasionError):
    """The gallery has no such person, scan or token."""

    reason = "not_enrolled"


class ConflictError(NasionError):
    """The change would put two people under one name, or one person under two."""

    reason = "conflict"


class MixedEnrolmentError(ConflictError, MixtureError):
    """The scans to enrol show more than one person."""

    reason = MixtureError.reason


class StorageError(NasionError):
    """The gallery is missing, damaged, too new, full, out of reach, or on another model.

    Attributes:
        reason: "busy" if waiting may help, "read_only" if it may be read, or else "unusable".
    """

    def __init__(self, message: str, reason: str = "unusable") -> None:
        super().__init__(message)
        self.reason = reason
