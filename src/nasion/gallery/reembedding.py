"""Move everybody to another model."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from pathlib import Path

from nasion.arrays import Array
from nasion.errors import NoFaceError
from nasion.faces import Face
from nasion.gallery.storage.store import Store
from nasion.parallel import map_in_order
from nasion.recognition import Recognizer, Template, shipped_models

PEOPLE_PER_COMMIT = 32


def reembed(
    store: Store,
    recognizer: Recognizer,
    model_name: str,
    progress: Callable[[Sequence[int]], Iterable[int]],
) -> None:
    """Make the recogniser's model the gallery's, unless it is already.

    New templates are committed in batches beside the old, which stay in use, so an interrupted
    run resumes where it stopped. One last transaction embeds whoever was enrolled meanwhile,
    erases the old templates and switches.
    """
    model_id = recognizer.model_id
    with store.transaction():
        # The same model is switched to again only to record where its file now lies.
        moved = _is_lost(store.model_name) and not _is_lost(model_name)
        if store.model_id == model_id and not moved:
            return
        waiting = store.lacking(model_id)

    def embed(person: int) -> tuple[int, list[Template | None]]:
        with store.transaction():
            scans = store.scans(person)
        return person, embed_stored(recognizer, scans)

    embedded = map_in_order(embed, progress(waiting) if waiting else ())
    while batch := list(islice(embedded, PEOPLE_PER_COMMIT)):
        with store.transaction(write=True):
            for person, templates in batch:
                # Under one key scans are only ever added, so an equal count means no change.
                if templates and store.scan_count(person) == len(templates):
                    store.add_templates(person, model_id, templates)

    with store.transaction(write=True):
        for person in store.lacking(model_id):
            store.add_templates(person, model_id, embed_stored(recognizer, store.scans(person)))
        store.switch_model(model_id, model_name)


def embed_stored(recognizer: Recognizer, scans: Sequence[Array]) -> list[Template | None]:
    """Templates from stored points. A scan that this model cannot use is kept for the next."""

    def embed(points_mm: Array) -> Template | None:
        try:
            return recognizer.embed(Face.from_aligned(points_mm))
        except NoFaceError:
            return None

    return [embed(points_mm) for points_mm in scans]


def _is_lost(model_name: str) -> bool:
    return model_name not in shipped_models() and not Path(model_name).is_file()
