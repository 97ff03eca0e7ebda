"""Move everybody to another model."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice

from nasion.arrays import Array
from nasion.errors import MixtureError, NoFaceError
from nasion.faces import Face
from nasion.gallery.access.log import note
from nasion.gallery.storage.store import Store
from nasion.gallery.storage.tables import Moment, Tables
from nasion.parallel import map_in_order
from nasion.recognition import Recognizer, Template

PEOPLE_PER_COMMIT = 32

Progress = Callable[[Sequence[int]], Iterable[int]]

_logger = logging.getLogger(__name__)


def reembed(store: Store, recognizer: Recognizer, model_name: str, progress: Progress) -> None:
    """Make the recogniser's model the gallery's.

    New templates are committed in batches beside the old, which stay in use, so an interrupted
    run resumes where it stopped. One last transaction embeds whoever was enrolled meanwhile,
    erases the old templates and switches.
    """
    model_id = recognizer.model_id
    with store.transaction() as tables:
        if (tables.model_id, tables.model_name) == (model_id, model_name):
            return
        waiting = tables.lacking(model_id)

    def embed(person: int) -> tuple[int, Moment, list[int], dict[int, Template]]:
        with store.transaction() as tables:
            scans = tables.points(person)
        return person, tables.moment, list(scans), embed_stored(recognizer, scans)

    def keep(tables: Tables, person: int, templates: dict[int, Template]) -> bool:
        tables.add_templates(person, model_id, templates)
        return flag(tables, person, recognizer, templates)

    flagged, embedded = 0, map_in_order(embed, progress(waiting) if waiting else ())
    while batch := list(islice(embedded, PEOPLE_PER_COMMIT)):
        with store.transaction("write") as tables:
            for person, moment, scans, templates in batch:
                if (
                    scans
                    and scans == [s.id for s in tables.scans(person)]
                    and tables.follows(moment)
                ):
                    flagged += keep(tables, person, templates)

    with store.transaction("write") as tables:
        for person in tables.lacking(model_id):
            flagged += keep(tables, person, embed_stored(recognizer, tables.points(person)))
        if tables.model_id != model_id:
            note(tables, "migrated", detail=f"to the model {model_name}")
        tables.switch_model(model_id, model_name)
    warn_of_flags(flagged)


def embed_stored(recognizer: Recognizer, scans: Mapping[int, Array]) -> dict[int, Template]:
    """Templates from stored points. A scan that this model cannot use is kept for the next."""
    templates = {}
    for scan, points_mm in scans.items():
        with suppress(NoFaceError):
            templates[scan] = recognizer.embed(Face.from_aligned(points_mm))
    return templates


def flag(
    tables: Tables, person: int, recognizer: Recognizer, templates: Mapping[int, Template]
) -> bool:
    """Whether this model would refuse to enrol a person's scans together; if so, log why."""
    fault = "" if templates else "no usable scan"
    try:
        if templates:
            recognizer.fuse([*templates.values()])
    except MixtureError:
        fault = "scans of several people"
    if fault:
        note(tables, "flagged", person, fault)
    return bool(fault)


def warn_of_flags(count: int) -> None:
    """A count, since a name in a server's log would outlast that person's removal."""
    if count:
        _logger.warning(
            "People with no usable scan, or with scans of several people: %d. The audit log has"
            " them as 'flagged'; enrol them anew with --replace.",
            count,
        )
