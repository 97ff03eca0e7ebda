"""Sort an archive of scans by person, check its labels, and export its faces."""

from nasion.archive.grouping import Grouping, Link, duplicates, group_templates
from nasion.archive.labels import LabelCheck, Suspect, check_labels

__all__ = [
    "Grouping",
    "LabelCheck",
    "Link",
    "Suspect",
    "check_labels",
    "duplicates",
    "group_templates",
]
