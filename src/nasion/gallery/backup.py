"""Copy people between galleries. A backup is itself a gallery file, without tokens or a log."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from nasion.errors import NasionError
from nasion.files import check_output
from nasion.gallery.access.log import note
from nasion.gallery.errors import StorageError
from nasion.gallery.results import Imported
from nasion.gallery.storage.schema import create_gallery
from nasion.gallery.storage.sqlite import new_file
from nasion.gallery.storage.store import Store
from nasion.gallery.storage.tables import NOBODY, Record, Tables

if TYPE_CHECKING:
    from nasion.gallery.matching import Matcher
    from nasion.recognition import Template


def export_people(store: Store, path: Path, *, overwrite: bool) -> int:
    """Write one snapshot of the gallery to a file that appears whole or not at all."""
    try:
        if store.database.is_at(path):
            raise StorageError(f"{path} is the gallery itself; choose another name.")
        check_output(path, overwrite=overwrite)
        with new_file(path) as connection, store.transaction("long read") as tables:
            create_gallery(connection)
            backup, records = Tables(connection), tables.records()
            backup.switch_model(tables.model_id, tables.model_name)
            for record in records:
                _copy_person(tables, record, backup, backup.add_person(record.name).key)
            backup.remember(NOBODY, tables.removed_digests())
            backup.save()
    except OSError as error:
        raise StorageError(f"Cannot write {path} ({error.strerror}); check the path.") from None
    except StorageError:
        raise
    except NasionError as error:
        raise StorageError(str(error)) from None
    return len(records)


@dataclass
class Import:
    """One import, inside a transaction on each gallery.

    Everybody is checked against the gallery as it was, before anything is written. People who
    stood side by side in the backup were admitted there, and are not held against each other.

    Attributes:
        matcher: The target's; None if it is empty and has, or takes, the source's model.
        holder: Finds the person who has an outside ID.
    """

    source: Tables
    target: Tables
    matcher: "Matcher | None"
    holder: Callable[[str], Record | None]
    replace: bool
    force: bool
    restore_removed: bool
    outcome: Imported = field(default_factory=Imported)

    def run(self) -> Imported:
        source, target = self.source, self.target
        if self.matcher is None:
            if target.count() or target.model_id not in ("", source.model_id):
                raise StorageError("The gallery changed during the import; import again.")
            target.switch_model(source.model_id, source.model_name)
        wanted = [record for record in source.records() if self._is_wanted(record)]
        namesakes = {r.name: own.key for r in wanted if (own := target.find(r.name))}
        plan = {record: self._embed(record) for record in wanted}
        refused = self._duplicates(plan, namesakes)
        # Whoever stays, since the person who would replace them is refused, is a rival after all.
        while refused.keys() & namesakes.keys():
            namesakes = {name: key for name, key in namesakes.items() if name not in refused}
            refused = self._duplicates(plan, namesakes) | refused
        self.outcome.duplicates.update(refused)
        replaced = set(namesakes.values())
        admitted = [r for r in wanted if r.name not in refused]
        shared_ids = {r for r in admitted if self._id_holder(r, replaced)}

        for record in admitted:
            key = namesakes.get(record.name) or target.add_person(record.name).key
            target.drop_scans(key)
            stored = record._replace(outside_id=None) if record in shared_ids else record
            _copy_person(source, stored, target, key, plan[record])
            note(target, "imported", key)
            self.outcome.added.append(record.name)
        target.remember(NOBODY, source.removed_digests())
        self._flag({r.name: parts for r in admitted if (parts := plan[r]) is not None})
        return self.outcome

    def _is_wanted(self, record: Record) -> bool:
        if not self.replace and self.target.find(record.name):
            self.outcome.skipped.append(record.name)
        elif not self.restore_removed and self.target.was_removed(self.source.digests(record.key)):
            self.outcome.removed.append(record.name)
        else:
            return True
        return False

    def _embed(self, record: Record) -> "dict[int, Template] | None":
        """New templates, if the source's are another model's."""
        if self.matcher is None or self.source.model_id == self.target.model_id:
            return None
        from nasion.gallery.reembedding import embed_stored

        return embed_stored(self.matcher.recognizer, self.source.points(record.key))

    def _flag(self, embedded: "Mapping[str, dict[int, Template]]") -> None:
        if self.matcher:
            from nasion.gallery.reembedding import flag, warn_of_flags

            target, recognizer = self.target, self.matcher.recognizer
            warn_of_flags(
                sum(flag(target, target.require(n).key, recognizer, t) for n, t in embedded.items())
            )

    def _duplicates(
        self, plan: "Mapping[Record, dict[int, Template] | None]", namesakes: Mapping[str, int]
    ) -> dict[str, str]:
        """Those who are enrolled under another name, and that name."""
        if self.force or self.matcher is None:
            return {}
        from nasion.recognition.templates import fuse

        found, replaced = {}, set(namesakes.values())
        for record, embedded in plan.items():
            twins = [] if record.name in namesakes else self.target.find_alike(record.name)
            twins += filter(None, [self._id_holder(record, replaced)])
            if parts := self.source.templates(record.key) if embedded is None else embedded:
                hits = self.matcher.search(fuse([*parts.values()]))[0]
                twins += [hit.record for hit in hits if hit.comparison.match]
            if twin := next((twin for twin in twins if twin.key not in replaced), None):
                found[record.name] = twin.name
        return found

    def _id_holder(self, record: Record, replaced: set[int]) -> Record | None:
        holder = self.holder(record.outside_id) if record.outside_id else None
        return holder if holder and holder.key not in replaced else None


def _copy_person(
    source: Tables,
    record: Record,
    target: Tables,
    key: int,
    embedded: "Mapping[int, Template] | None" = None,
) -> None:
    target.put_person(record._replace(key=key))
    copies = target.copy_scans(key, source, record.key)
    if embedded is None:
        target.copy_templates(key, source, record.key, copies)
    else:
        target.put_templates(key, {copies[scan]: template for scan, template in embedded.items()})
