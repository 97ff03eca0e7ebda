"""Keep two people's faces from being stored under one name."""

from collections.abc import Sequence

import numpy as np

from nasion.arrays import Array
from nasion.gallery.errors import ConflictError
from nasion.gallery.results import Candidate
from nasion.recognition import Recognizer, Template
from nasion.recognition.templates import fuse

# Scans that are said to show one person are doubted only if they fail at this loose false match
# rate. The usual rate would turn away many a true second scan, and teach operators to force.
DOUBT_RATE = 0.03


def plausible(recognizer: Recognizer, templates: Sequence[Template]) -> Array:
    """(N, N) whether each two may show one person."""
    results = recognizer.decision.compare_all(templates, templates)
    return results.false_match_probability <= DOUBT_RATE


def find_strays(recognizer: Recognizer, templates: Sequence[Template]) -> list[int]:
    """The positions of the scans that do not show the same person as most of them do.

    Raises:
        ConflictError: No person is in more than half of the scans.
    """
    alike = plausible(recognizer, templates)
    core = alike[alike.sum(axis=1).argmax()]
    centre = fuse([templates[i] for i in np.flatnonzero(core).tolist()])
    belongs = core | plausible(recognizer, [centre, *templates])[0, 1:]
    if 2 * belongs.sum() <= len(templates):
        raise ConflictError(
            "These scans do not look like one person. Enrol each person's scans under their own"
            " name or, if they are of one person, force the enrolment (--force)."
        )
    return np.flatnonzero(~belongs).tolist()


def check_same_person(
    recognizer: Recognizer,
    name: str,
    new: Template,
    enrolled: Template,
    lookalike: Candidate | None,
) -> list[str]:
    """Warnings about adding a face to an enrolled person.

    Raises:
        ConflictError: It is somebody else's.
    """
    comparison = recognizer.compare(new, enrolled)
    outscored = lookalike is not None and comparison.score < lookalike.score
    if outscored or not plausible(recognizer, [new, enrolled])[0, 1]:
        fault = f"is more like {lookalike.name!r} than" if lookalike else "does not match"
        raise ConflictError(
            f"This face {fault} the enrolled {name!r}. Choose another name or, if it is the same"
            " person, force the enrolment (--force) or replace their scans (--replace)."
        )
    if comparison.match:
        return []
    return [f"This face is only somewhat like the enrolled {name!r}; check that it is theirs."]
