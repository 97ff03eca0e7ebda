"""Stored people, in SQLite or PostgreSQL, and exact search over them."""

from nasion.gallery.errors import ConflictError, NotEnrolledError, StorageError
from nasion.gallery.gallery import Gallery
from nasion.gallery.results import Candidate, Enrolment, Identification, Imported, Person, Sample

__all__ = [
    "Candidate",
    "ConflictError",
    "Enrolment",
    "Gallery",
    "Identification",
    "Imported",
    "NotEnrolledError",
    "Person",
    "Sample",
    "StorageError",
]
