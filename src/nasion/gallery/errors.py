"""The ways in which a gallery refuses."""

from nasion.errors import NasionError


class NotEnrolledError(NasionError):
    """Nobody in the gallery has that name."""


class ConflictError(NasionError):
    """The change would mix two people under one name."""


class StorageError(NasionError):
    """The gallery is missing, damaged, too new, full, out of reach, or on another model."""
