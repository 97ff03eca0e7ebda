"""Copy people between galleries. A backup is itself a gallery file."""

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from nasion.arrays import Array
from nasion.files import drafting
from nasion.gallery.errors import StorageError
from nasion.gallery.results import Imported
from nasion.gallery.storage.store import Store

if TYPE_CHECKING:
    from nasion.recognition import Template


def export_people(store: Store, path: Path, *, overwrite: bool) -> int:
    """Write one snapshot of the gallery to a file that appears whole or not at all."""
    try:
        if path.exists() and not overwrite:
            raise StorageError(
                f"{path} exists; choose another name, or overwrite it (--overwrite)."
            )
        if store.database.is_at(path):
            raise StorageError(f"{path} is the gallery itself; choose another name.")
        with (
            drafting(path) as draft,
            closing(Store(draft, create=True)) as backup,
            backup.transaction(write=True),
            store.transaction(),
        ):
            count = len(copy_people(store, backup).added)
    except OSError as error:
        raise StorageError(f"Cannot write {path} ({error.strerror}); check the path.") from None
    return count


def copy_people(
    source: Store,
    target: Store,
    *,
    replace: bool = False,
    embed: "Callable[[Sequence[Array]], list[Template | None]] | None" = None,
) -> Imported:
    """Copy everybody, inside the caller's transactions.

    With no `embed`, templates are copied too, and an empty target takes the source's model.
    """
    if embed is None and source.model_id != target.model_id:
        if target.count():
            raise StorageError("The gallery changed during the import; import again.")
        target.switch_model(source.model_id, source.model_name)
    outcome = Imported([], [])
    for person, name, enrolled_at in source.roll():
        if (namesake := target.find(name)) is not None:
            if not replace:
                outcome.skipped.append(name)
                continue
            target.remove(namesake)
        copy, scans = target.add_person(name, enrolled_at), source.scans(person)
        for points_mm in scans:
            target.add_scan(copy, points_mm)
        if embed:
            target.add_templates(copy, target.model_id, embed(scans))
        else:
            target.copy_templates(copy, source, person)
        outcome.added.append(name)
    return outcome
