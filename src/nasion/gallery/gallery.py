"""The gallery's public face. Only the methods that need a model load one."""

import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from nasion.gallery.backup import copy_people, export_people
from nasion.gallery.errors import ConflictError, StorageError
from nasion.gallery.names import clean_name
from nasion.gallery.results import Enrolment, Identification, Imported, Person, Sample
from nasion.gallery.storage.store import Location, Store

if TYPE_CHECKING:
    from nasion.faces import Face
    from nasion.gallery.matching import Enrollable, Matcher, Probe
    from nasion.recognition import Comparison, Recognizer


class Gallery:
    """Enrolled people. Threads may share one, and processes may open the same location.

    Every change is a transaction, and lasts once its method has returned.

    Args:
        path: An SQLite file, or a postgresql:// URL.
        recognizer: A recogniser, a shipped model's name or a model file; if None, the model that
            the gallery has. If its templates are another model's, the first call that needs a
            model re-embeds everybody.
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
        self.label, self.created = self._store.database.label, self._store.created
        self._given, self._false_match_rate, self._progress = recognizer, false_match_rate, progress
        self._loaded: Matcher | None = None
        self._loading = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._store.close()

    @property
    def recognizer(self) -> "Recognizer":
        """The recogniser, once everybody's templates are its own."""
        return self._matcher().recognizer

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
            force: Skip the checks that all of the scans, new and stored, show one person.

        Raises:
            NoFaceError: A scan is unfit to enrol. Nothing is stored.
            ConflictError: The scans show somebody else, or no one person. Nothing is stored.
        """
        sources = scans if isinstance(scans, Iterable) else [scans]
        return self._matcher().enroll(clean_name(name), sources, replace=replace, force=force)

    def sample(self, scan: "Enrollable") -> Sample:
        """Do the slow part of enrolling one scan, so that a batch can go on past a bad one."""
        return self._matcher().sample(scan)

    def identify(self, probe: "Probe", top: int = 5) -> Identification:
        """Say who a scan, a face, several of them fused, or a template shows."""
        return self._matcher().identify(probe, top)

    def verify(self, name: str, probe: "Probe") -> "Comparison":
        """Compare a probe with one enrolled person."""
        return self._matcher().verify(clean_name(name), probe)

    def prepare(self) -> int:
        """Re-embed if need be and load the search index now; count the people searched."""
        return self._matcher().catch_up()

    def names(self) -> list[str]:
        with self._store.transaction():
            return sorted(name for _, name, _ in self._store.roll())

    def people(self) -> list[Person]:
        with self._store.transaction():
            return sorted(self._store.people(), key=lambda person: person.name)

    def faces(self, name: str) -> "list[Face]":
        """A person's stored faces, the best first."""
        from nasion.faces import Face

        with self._store.transaction():
            person = self._store.require(clean_name(name))
            scans, quality = self._store.scans(person), self._store.qualities(person)
        return [Face.from_aligned(scans[i]) for i in (-quality).argsort(kind="stable")]

    def rename(self, name: str, new_name: str) -> None:
        name, new_name = clean_name(name), clean_name(new_name)
        with self._store.transaction(write=True):
            person = self._store.require(name)
            if self._store.find(new_name) not in (None, person):
                raise ConflictError(f"{new_name!r} is enrolled already; choose another name.")
            self._store.rename(person, new_name)

    def remove(self, name: str) -> None:
        """Erase a person's name, scans and templates."""
        with self._store.transaction(write=True):
            self._store.remove(self._store.require(clean_name(name)))

    def check(self) -> None:
        """Read the whole gallery, and raise StorageError if any of it is damaged."""
        with self._store.transaction():
            self._store.check()

    def export_to(self, path: Location, *, overwrite: bool = False) -> int:
        """Write a backup, which is a gallery file, and count the people in it."""
        return export_people(self._store, Path(path).expanduser(), overwrite=overwrite)

    def import_from(self, backup: Location, *, replace: bool = False) -> Imported:
        """Add another gallery's people, all or none. A name that is taken is skipped or replaced.

        They are re-embedded if this gallery already holds people of a different model.
        """
        with closing(Store(backup, create=False)) as source:
            if self._store.database.is_at(Path(backup)):
                raise StorageError(f"{backup} is the gallery itself; name a backup.")
            with self._store.transaction():
                in_use = self._loaded or self._store.count()
                foreign = in_use and self._store.model_id != source.model_id
            if not foreign:
                with self._store.transaction(write=True), source.transaction():
                    return copy_people(source, self._store, replace=replace)

            from nasion.gallery.reembedding import embed_stored

            embed = partial(embed_stored, self.recognizer)
            with self._matcher().transaction(write=True), source.transaction():
                return copy_people(source, self._store, replace=replace, embed=embed)

    def _matcher(self) -> "Matcher":
        with self._loading:
            if self._loaded is None:
                from nasion.gallery.matching import Matcher
                from nasion.gallery.model_choice import choose_model
                from nasion.gallery.reembedding import reembed

                recognizer, name = choose_model(self._store, self._given, self._false_match_rate)
                reembed(self._store, recognizer, name, self._progress)
                self._loaded = Matcher(self._store, recognizer)
            return self._loaded
