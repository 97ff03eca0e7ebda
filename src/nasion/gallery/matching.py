"""The part of a gallery that needs a model: enrolling, identifying and verifying."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice

from nasion.errors import MixtureError, NasionError, NoFaceError
from nasion.faces import Face, find_face
from nasion.gallery.errors import ConflictError, StorageError
from nasion.gallery.index import Index
from nasion.gallery.results import Candidate, Enrolment, Identification, Sample
from nasion.gallery.storage.store import Store
from nasion.recognition import Comparison, Recognizer, Search, Template
from nasion.recognition.templates import fuse
from nasion.scans import Scan

MAX_SCANS_PER_PERSON = 1000

Probe = Scan | Face | Template | Iterable[Scan | Face]
Enrollable = Scan | Face | Sample


class Matcher:
    """A store whose templates are the recogniser's."""

    def __init__(self, store: Store, recognizer: Recognizer) -> None:
        self.recognizer = recognizer
        self._store = store
        self._index = Index(recognizer.dimension)

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[None]:
        """A transaction on a gallery that still has this model.

        Switching back here would have two programs re-embed everybody at each other for ever.
        """
        with self._store.transaction(write=write):
            if self._store.model_id != self.recognizer.model_id:
                raise StorageError(
                    f"Another program moved {self._store.database.label} to a different model"
                    f" ({self._store.model_name}). Restart this one with that model."
                )
            yield

    def catch_up(self) -> int:
        """Bring the index up to date, and count the people in it."""
        with self.transaction():
            self._index.catch_up(self._store)
            return self._index.size

    def sample(self, source: Enrollable) -> Sample:
        if isinstance(source, Sample):
            return source
        face = find_face(source) if isinstance(source, Scan) else source
        if not isinstance(face, Face):
            raise NasionError(f"Expected a Scan, not {type(face).__name__}; read_scan makes one.")
        return Sample(face.points_mm, self.recognizer.embed_for_enrolment(face))

    def enroll(
        self, name: str, sources: Iterable[Enrollable], *, replace: bool, force: bool
    ) -> Enrolment:
        samples = [self.sample(source) for source in islice(sources, MAX_SCANS_PER_PERSON + 1)]
        _check_scan_count(len(samples))
        templates = [sample.template for sample in samples]
        try:
            new = fuse(templates) if force else self.recognizer.fuse(templates)
        except MixtureError as error:
            raise ConflictError(f"{error} If they are one person's, use --force.") from None
        left_out = list(new.left_out)
        samples = [sample for i, sample in enumerate(samples) if i not in left_out]
        others = (c for c in self._search(new, top=2)[0] if c.name != name and c.match)
        lookalike = next(others, None)
        warnings = []
        if left_out:
            warnings.append(f"{len(left_out)} of the scans looked like somebody else: left out.")
        if lookalike:
            warnings.append(
                f"This face is already enrolled as {lookalike.name!r}. If they are one person,"
                " remove one of the names: a face that fits two equally is answered as unknown."
            )

        store = self._store
        with self.transaction(write=True):
            person, stored = store.find(name), []
            if person is not None and replace:
                store.remove(person)
            if person is None or replace:
                person = store.add_person(name)
            else:
                stored = store.templates(person)
                if not force and (enrolled := store.fused(person)):
                    _check_same_person(name, self.recognizer.compare(new, enrolled), lookalike)
            added = [s.template for s in samples if store.add_scan(person, s.points_mm)]
            rows = [*stored, *added]
            _check_scan_count(len(rows))
            store.drop_templates(person)
            store.add_templates(person, store.model_id, rows)
            quality = fused.quality if (fused := store.fused(person)) else 0.0
        return Enrolment(name, len(added), len(rows), quality, left_out, lookalike, warnings)

    def identify(self, probe: Probe, top: int) -> Identification:
        if top < 1:
            raise NasionError(f"Ask for at least one candidate, not {top}.")
        template = self._template(probe)
        candidates, search = self._search(template, max(top, 2))
        name = None if search.named is None else candidates[0].name
        return Identification(name, candidates[:top], template.quality, search.ambiguous)

    def verify(self, name: str, probe: Probe) -> Comparison:
        template = self._template(probe)
        with self.transaction():
            enrolled = self._store.fused(self._store.require(name))
        if enrolled is None:
            raise NoFaceError(f"This model can use no stored scan of {name!r}; enrol a new one.")
        return self.recognizer.compare(template, enrolled)

    def _search(self, probe: Template, top: int) -> tuple[list[Candidate], Search]:
        with self.transaction():
            hits = self._index.search(self._store, probe.vector, top)
            names = [self._store.name(person) for person, _ in hits]
            people = self._index.size
        search = self.recognizer.decision.search(probe, [fused for _, fused in hits], people)
        ranked = zip(search.order, search.comparisons, strict=True)
        return [Candidate(names[k], c.score, c.threshold) for k, c in ranked], search

    def _template(self, probe: Probe) -> Template:
        if isinstance(probe, Template):
            return self.recognizer.decision.own(probe)
        return self.recognizer.embed(probe)


def _check_same_person(name: str, comparison: Comparison, rival: Candidate | None) -> None:
    if not comparison.match or (rival and comparison.score < rival.score):
        fault = f"is more like {rival.name!r} than" if rival else "does not match"
        raise ConflictError(
            f"This face {fault} the enrolled {name!r}. Choose another name or, if it is the same"
            " person, force the enrolment (--force) or replace their scans (--replace)."
        )


def _check_scan_count(count: int) -> None:
    if not 0 < count <= MAX_SCANS_PER_PERSON:
        raise NasionError(
            f"A person has 1 to {MAX_SCANS_PER_PERSON} scans; this would make {count}."
        )
