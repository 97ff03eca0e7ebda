"""Move everybody to another model."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice

from nasion.arrays import Array
from nasion.errors import NoFaceError
from nasion.faces import Face
from nasion.gallery.access.log import note
from nasion.gallery.storage.store import Store
from nasion.gallery.storage.tables import Moment
from nasion.parallel import map_in_order
from nasion.recognition import Recognizer, Template

PEOPLE_PER_COMMIT = 32

Progress = Callable[[Sequence[int]], Iterable[int]]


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

    embedded = map_in_order(embed, progress(waiting) if waiting else ())
    while batch := list(islice(embedded, PEOPLE_PER_COMMIT)):
        with store.transaction("write") as tables:
            for person, moment, scans, templates in batch:
                if (
                    scans
                    and scans == [s.id for s in tables.scans(person)]
                    and tables.follows(moment)
                ):
                    tables.add_templates(person, model_id, templates)

    with store.transaction("write") as tables:
        for person in tables.lacking(model_id):
            tables.add_templates(person, model_id, embed_stored(recognizer, tables.points(person)))
        if tables.model_id != model_id:
            note(tables, "migrated", detail=f"to the model {model_name}")
        tables.switch_model(model_id, model_name)


def embed_stored(recognizer: Recognizer, scans: Mapping[int, Array]) -> dict[int, Template]:
    """Templates from stored points. A scan that this model cannot use is kept for the next."""
    templates = {}
    for scan, points_mm in scans.items():
        with suppress(NoFaceError):
            templates[scan] = recognizer.embed(Face.from_aligned(points_mm))
    return templates
