"""Stored people, in SQLite or PostgreSQL, and exact search over them."""

from nasion.gallery.access.log import LogEntry, acting_as, csv_lines
from nasion.gallery.access.tokens import ROLES, Token
from nasion.gallery.errors import ConflictError, MixedEnrolmentError, NotEnrolledError, StorageError
from nasion.gallery.gallery import Gallery
from nasion.gallery.results import (
    Candidate,
    Enrolment,
    Identification,
    Imported,
    Page,
    Person,
    Sample,
    StoredScan,
)

__all__ = [
    "ROLES",
    "Candidate",
    "ConflictError",
    "Enrolment",
    "Gallery",
    "Identification",
    "Imported",
    "LogEntry",
    "MixedEnrolmentError",
    "NotEnrolledError",
    "Page",
    "Person",
    "Sample",
    "StorageError",
    "StoredScan",
    "Token",
    "acting_as",
    "csv_lines",
]
