"""The gallery's public face. Only the methods that need a model load one."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from datetime import date, datetime
from pathlib import Path
from types import EllipsisType
from typing import TYPE_CHECKING, Self

from nasion.errors import NasionError
from nasion.gallery.access import log, tokens
from nasion.gallery.access.log import LogEntry
from nasion.gallery.access.tokens import Token
from nasion.gallery.backup import Import, export_people
from nasion.gallery.directory import Directory
from nasion.gallery.errors import ConflictError, NotEnrolledError, StorageError
from nasion.gallery.names import clean_name
from nasion.gallery.results import (
    Enrolment,
    Identification,
    Imported,
    Page,
    Person,
    Sample,
    StoredScan,
)
from nasion.gallery.storage.forking import reset_in_child
from nasion.gallery.storage.store import Location, Store
from nasion.gallery.storage.tables import BATCH_ROWS, Record, Tables

if TYPE_CHECKING:
    from nasion.faces import Face
    from nasion.gallery.enrolling import Enrollable
    from nasion.gallery.matching import Matcher, Probe, Verification
    from nasion.recognition import Recognizer, Template


class Gallery:
    """Enrolled people. Threads and forked processes may share one, and others may open it too.

    Every change is a transaction, and lasts once its method has returned.

    Args:
        path: An SQLite file, or a postgresql:// URL.
        recognizer: A recogniser, a shipped model's name or a model file; if None, the model that
            the gallery has. A new gallery takes it. Any other must have it already; see `migrate`.
        create: Whether to start a gallery where there is none.
        false_match_rate: For a model that the gallery loads itself.
        progress: Wraps the list of people who are being re-embedded, as `tqdm` would.

    Attributes:
        label: The location, without any password.
        created: Whether opening it started a new gallery.
    """

    def __init__(
        self,
        path: Location,
        recognizer: "Recognizer | str | Path | None" = None,
        *,
        create: bool = True,
        false_match_rate: float = 1e-3,
        progress: Callable[[Sequence[int]], Iterable[int]] = iter,
    ) -> None:
        self._store = Store(path, create=create)
        self.label, self.created = self._store.label, self._store.created
        self._given, self._false_match_rate, self._progress = recognizer, false_match_rate, progress
        self._directory, self._queries = Directory(), log.QueryLog(self._store)
        self._loaded: Matcher | None = None
        reset_in_child(self, Gallery._renew_lock)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._queries.flush(last=True)
        self._store.close()

    # Faces

    @property
    def recognizer(self) -> "Recognizer":
        """The recogniser, once everybody's templates are its own."""
        return self._matcher().recognizer

    def prepare(self) -> int:
        """Load the model and the search index now, and count the people searched."""
        return self._matcher().prepare()

    def enroll(
        self,
        name: str,
        scans: "Enrollable | Iterable[Enrollable]",
        *,
        replace: bool = False,
        force: bool = False,
    ) -> Enrolment:
        """Store a new person, or add to the scans of an enrolled one.

        Args:
            replace: Erase the scans that the person has.
            force: Skip the checks that raise ConflictError.

        Raises:
            NoFaceError: A scan is unfit to enrol. Nothing is stored.
            ConflictError: The scans show several people or somebody else, the face has another
                name, or the name looks like another's. Nothing is stored.
        """
        from nasion.gallery.enrolling import enroll

        sources = scans if isinstance(scans, Iterable) else [scans]
        return enroll(self._matcher(), clean_name(name), sources, replace=replace, force=force)

    def sample(self, scan: "Enrollable") -> Sample:
        """Do the slow part of enrolling one scan, so that a batch can go on past a bad one."""
        from nasion.gallery.enrolling import sample

        return sample(self.recognizer, scan)

    def identify(
        self, probe: "Probe", top: int = 5, *, looks: int = 1, log: bool = True
    ) -> Identification:
        """Say who a scan, a face, several of them fused, or a template shows.

        Args:
            looks: How many searches share the false match rate, such as those for one visitor.
            log: False keeps it out of the audit log; `record` can then log the final answer.

        Raises:
            MixtureError: The scans show more than one person.
        """
        return self._matcher().identify(probe, top, looks, self._queries if log else None)

    def record(self, found: Identification | None) -> None:
        """Log an answer that `identify` gave with `log=False`. None is logged as unknown."""
        from nasion.gallery.matching import answer_of

        name = found and (found.candidates[0].name if found.expired else found.name)
        with self._store.transaction() as tables:
            fits = tables.find(name) if name else None
        self._queries.note(tables, answer_of(fits), fits.key if fits else None)

    def false_match_probability(self, probe: "Template", name: str | None = None) -> float:
        """That of the named person, or else of a search's best candidate. Nothing is logged."""
        if name is not None:
            return self._matcher().verify(clean_name(name), probe, None).false_match_probability
        best = self.identify(probe, top=1, log=False).candidates
        return best[0].false_match_probability if best else 1.0

    def verify(self, name: str, probe: "Probe") -> "Verification":
        """Compare a probe with one enrolled person."""
        return self._matcher().verify(clean_name(name), probe, self._queries)

    def templates(self) -> "Iterator[tuple[str, Template]]":
        """The name and fused template of everybody who is searched, the first enrolled first."""
        matcher = self._matcher()
        with matcher.transaction() as tables:
            keys = tables.everybody()
        for start in range(0, len(keys), BATCH_ROWS):
            with matcher.transaction() as tables:
                batch = tables.fused(keys[start : start + BATCH_ROWS])
            yield from ((record.name, template) for record, template in batch)

    # People

    def names(self) -> list[str]:
        with self._store.transaction() as tables:
            return sorted(record.name for record in tables.records())

    def people(self) -> list[Person]:
        return self.find_people().people

    def find_people(
        self, search: str = "", *, order: str = "name", offset: int = 0, limit: int | None = None
    ) -> Page:
        """The people whose name or outside ID holds every word of the search.

        Case, accents, apostrophes and the order of the words do not matter.

        Args:
            order: "name", "newest" or "expiry".
        """
        if offset < 0 or (limit or 0) < 0:
            raise NasionError("The offset and the limit cannot be negative.")
        with self._store.transaction() as tables:
            found = self._directory.find(tables, search, order)
            shown = found[offset : None if limit is None else offset + limit]
            return Page(tables.people([record.key for _, record in shown]), len(found))

    def person(self, name: str) -> Person:
        with self._store.transaction() as tables:
            return tables.people([_key(tables, name)])[0]

    def update(
        self,
        name: str,
        *,
        outside_id: str | EllipsisType | None = ...,
        expires: date | EllipsisType | None = ...,
        new_name: str | None = None,
        force: bool = False,
    ) -> Person:
        """Set a person's outside ID, or the last day on which they are named. None clears either.

        Args:
            new_name, force: Also `rename` them, in the same transaction.

        Raises:
            ConflictError: Somebody else has that ID or name.
        """
        with self._store.transaction("write") as tables:
            record = tables.require(clean_name(name))
            if new_name is not None:
                tables.check_name_is_free(new_name := clean_name(new_name), record, force=force)
                record = record._replace(name=new_name)
                log.note(tables, "renamed", record.key)
            if outside_id is not ...:
                text = None if outside_id is None else clean_name(str(outside_id), "outside ID")
                if text and (holder := self._holder(text)) and holder.key != record.key:
                    raise ConflictError(f"{holder.name!r} has the outside ID {text!r} already.")
                record = record._replace(outside_id=text)
                log.note(tables, "updated", record.key, "outside ID")
            if expires is not ...:
                record = record._replace(expires=_day(expires))
                log.note(tables, "updated", record.key, "expiry date")
            return tables.people([tables.put_person(record).key])[0]

    def rename(self, name: str, new_name: str, *, force: bool = False) -> None:
        """With `force`, the new name may look like another's."""
        self.update(name, new_name=new_name, force=force)

    def merge(self, name: str, *, into: str, force: bool = False) -> Enrolment:
        """Move a person's scans and log entries to another, whose expiry date holds.

        Raises:
            ConflictError: They are not one person, by the checks of `enroll`.
        """
        from nasion.gallery.enrolling import merge

        self._queries.flush()
        return merge(self._matcher(), clean_name(name), clean_name(into), force=force)

    def remove(self, name: str) -> None:
        """Erase a person's name, scans and templates."""
        with self._store.transaction("write") as tables:
            tables.remove(person := _key(tables, name))
            log.note(tables, "removed", person)

    # A person's scans

    def scans(self, name: str) -> list[StoredScan]:
        """The oldest first."""
        with self._store.transaction() as tables:
            return tables.scans(_key(tables, name))

    def face(self, name: str, scan_id: int) -> "Face":
        """One stored scan's face."""
        from nasion.faces import Face

        with self._store.transaction() as tables:
            person = _key(tables, name, scan_id)
            return Face.from_aligned(tables.points(person, scan_id)[scan_id])

    def faces(self, name: str) -> "list[Face]":
        """A person's stored faces, the best first."""
        from nasion.faces import Face

        with self._store.transaction() as tables:
            person = _key(tables, name)
            points, scans = tables.points(person), tables.scans(person)
        return [Face.from_aligned(points[s.id]) for s in sorted(scans, key=lambda s: -s.quality)]

    def remove_scan(self, name: str, scan_id: int) -> None:
        """Erase one scan, and fuse the rest anew. A person keeps at least one."""
        with self._store.transaction("write") as tables:
            person = _key(tables, name, scan_id)
            if len(tables.scans(person)) == 1:
                raise ConflictError(
                    f"That is the only scan of {name!r}. Enrol another first, or remove the person."
                )
            tables.remove_scan(person, scan_id)
            log.note(tables, "scan_removed", person)

    # The whole gallery

    def migrate(self, model: "Recognizer | str | Path | None" = None) -> None:
        """Re-embed everybody with a model, by default the one that this object was opened with."""
        from nasion.gallery.matching import Matcher
        from nasion.gallery.model_choice import choose_model
        from nasion.gallery.reembedding import reembed

        with self._loading:
            given = self._given if model is None else model
            recognizer, name = choose_model(self._store, given, self._false_match_rate)
            reembed(self._store, recognizer, name, self._progress)
            self._given, self._loaded = given, Matcher(self._store, recognizer, name)

    def check(self) -> None:
        """Read the whole gallery, and raise StorageError if any of it is damaged."""
        with self._store.transaction("long read") as tables:
            tables.check()

    def export_to(self, path: Location, *, overwrite: bool = False) -> int:
        """Write a backup, which is a gallery file, and count the people in it."""
        count = export_people(self._store, Path(path).expanduser(), overwrite=overwrite)
        with self._store.transaction() as tables:
            self._queries.note(tables, "exported", None, f"{count} people")
        self._queries.flush()
        return count

    def import_from(
        self,
        backup: Location,
        *,
        replace: bool = False,
        force: bool = False,
        restore_removed: bool = False,
    ) -> Imported:
        """Add another gallery's people in one transaction, re-embedding them if need be.

        Args:
            replace: Where a name is taken, use the backup's person.
            force: Also add those whose face, or a name like theirs, is enrolled already.
            restore_removed: Also add those who were removed from this gallery.
        """
        if self._store.database.is_at(Path(backup)):
            raise StorageError(f"{backup} is the gallery itself; name a backup.")
        with closing(Store(backup, create=False, as_backup=True)) as store:
            with store.transaction() as source, self._store.transaction() as own:
                verbatim = own.model_id in ("", source.model_id) and not own.count()
            matcher = None if verbatim and not (self._given or self._loaded) else self._matcher()
            with (
                (matcher or self._store).transaction("write") as own,
                store.transaction() as source,
            ):
                choices = replace, force, restore_removed
                return Import(source, own, matcher, self._holder, *choices).run()

    # Tokens

    def create_token(self, name: str, role: str) -> str:
        """Make a token with the role "administer", "enrol" or "identify", and give its secret."""
        with self._store.transaction("write") as tables:
            return tokens.create_token(tables, name, role)

    def revoke_token(self, name: str) -> None:
        with self._store.transaction("write") as tables:
            tokens.revoke_token(tables, name)

    def tokens(self) -> list[Token]:
        with self._store.transaction() as tables:
            return tokens.list_tokens(tables)

    def check_token(self, secret: str) -> Token | None:
        """The token that has this secret just now, if any."""
        with self._store.transaction() as tables:
            return tokens.find_token(tables, secret)

    # The audit log

    def log(
        self,
        name: str | None = None,
        *,
        since: datetime | None = None,
        until: datetime | None = None,
        newest_first: bool = False,
    ) -> Iterator[LogEntry]:
        """The entries about one person or about anything, from `since` to just before `until`."""
        self._queries.flush()
        with self._store.transaction() as tables:
            person = None if name is None else _key(tables, name)
        return log.read_log(self._store, person, since, until, newest_first)

    def log_days(self) -> int:
        """How long the log keeps an entry."""
        with self._store.transaction() as tables:
            return tables.log_days

    def keep_log(self, days: int) -> None:
        """Set how long the log keeps an entry. With 0 it is emptied, and nothing is logged."""
        with self._store.transaction("write") as tables:
            log.keep_for(tables, days)

    def _matcher(self) -> "Matcher":
        with self._loading:
            if self._loaded is None:
                from nasion.gallery.matching import Matcher
                from nasion.gallery.model_choice import choose_model, follow_model

                recognizer, name = choose_model(self._store, self._given, self._false_match_rate)
                follow_model(self._store, recognizer, name, self._progress)
                self._loaded = Matcher(self._store, recognizer, name)
            return self._loaded

    def _holder(self, outside_id: str) -> Record | None:
        with self._store.transaction() as tables:
            return self._directory.holder(tables, outside_id)

    def _renew_lock(self) -> None:
        self._loading = threading.Lock()


def _key(tables: Tables, name: str, scan_id: int | None = None) -> int:
    """The key of a person, who must have that scan if one is given."""
    person = tables.require(clean_name(name)).key
    if scan_id is not None and scan_id not in [scan.id for scan in tables.scans(person)]:
        raise NotEnrolledError(f"{name!r} has no scan with the ID {scan_id!r}; list their scans.")
    return person


def _day(day: date | None) -> str | None:
    if day is not None and (not isinstance(day, date) or isinstance(day, datetime)):
        raise NasionError(f"An expiry is a datetime.date, not {type(day).__name__}.")
    return day.isoformat() if day else None
