"""The part of a gallery that needs a model: enrolling, identifying and verifying."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice

from nasion.errors import NasionError, NoFaceError
from nasion.faces import Face, find_face
from nasion.gallery.errors import StorageError
from nasion.gallery.index import Index
from nasion.gallery.results import Candidate, Enrolment, Identification, Sample
from nasion.gallery.screening import check_same_person, find_strays
from nasion.gallery.storage.store import Store
from nasion.gallery.templates import enrolled_template, fuse_rows, to_row
from nasion.recognition import Comparison, Recognizer, Template
from nasion.recognition.templates import fuse
from nasion.scans import Scan

MAX_SCANS_PER_PERSON = 1000

# When two people both match, the first must lead the second by this share of its own lead over
# the threshold. A share, because each model's scores have their own scale.
CLEAR_LEAD = 0.1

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
        left_out = [] if force else find_strays(self.recognizer, [s.template for s in samples])
        samples = [sample for i, sample in enumerate(samples) if i not in left_out]
        new = fuse([sample.template for sample in samples])
        others = (c for c in self._candidates(new, top=2) if c.name != name and c.match)
        lookalike = next(others, None)
        warnings = []
        if left_out:
            warnings.append(f"{len(left_out)} of the scans looked like somebody else: left out.")
        if lookalike:
            warnings.append(
                f"This face is already enrolled as {lookalike.name!r}. If they are one person,"
                " remove one of the names: a face that fits two equally is answered as unknown."
            )

        store, model_id = self._store, self.recognizer.model_id
        with self.transaction(write=True):
            person, rows = store.find(name), []
            if person is not None and replace:
                store.remove(person)
            if person is None or replace:
                person = store.add_person(name)
            else:
                stored = store.templates(person)
                rows = list(stored.parts)
                if stored.fused.any() and not force:
                    enrolled = enrolled_template(stored, model_id)
                    warnings += check_same_person(self.recognizer, name, new, enrolled, lookalike)
            added = [to_row(s.template) for s in samples if store.add_scan(person, s.points_mm)]
            rows += added
            _check_scan_count(len(rows))
            templates = fuse_rows(self.recognizer, rows)
            store.drop_templates(person)
            store.add_templates(person, model_id, templates)
        quality = float(templates.fused[0])
        return Enrolment(name, len(added), len(rows), quality, left_out, lookalike, warnings)

    def identify(self, probe: Probe, top: int) -> Identification:
        if top < 1:
            raise NasionError(f"Ask for at least one candidate, not {top}.")
        template = self._template(probe)
        candidates = self._candidates(template, max(top, 2))
        name, ambiguous = None, False
        if candidates and (best := candidates[0]).match:
            clear = best.score - CLEAR_LEAD * (best.score - best.threshold)
            ambiguous = any(rival.match and rival.score >= clear for rival in candidates[1:2])
            name = None if ambiguous else best.name
        return Identification(name, candidates[:top], template.quality, ambiguous)

    def verify(self, name: str, probe: Probe) -> Comparison:
        template = self._template(probe)
        with self.transaction():
            stored = self._store.templates(self._store.require(name))
        if not stored.fused.any():
            raise NoFaceError(f"This model can use no stored scan of {name!r}; enrol a new one.")
        return self.recognizer.compare(
            template, enrolled_template(stored, self.recognizer.model_id)
        )

    def _candidates(self, probe: Template, top: int) -> list[Candidate]:
        with self.transaction():
            hits = self._index.search(self._store, probe.vector, top)
            names = [self._store.name(person) for person, _, _ in hits]
            people = self._index.size
        templates = [enrolled_template(stored, probe.model_id) for *_, stored in hits]
        search = self.recognizer.decision.search(probe, templates, people)
        ranked = zip(search.order, search.comparisons, strict=True)
        return [Candidate(names[k], result.score, result.threshold) for k, result in ranked]

    def _template(self, probe: Probe) -> Template:
        if isinstance(probe, Template):
            return self.recognizer.decision.own(probe)
        return self.recognizer.embed(probe)


def _check_scan_count(count: int) -> None:
    if not 0 < count <= MAX_SCANS_PER_PERSON:
        raise NasionError(
            f"A person has 1 to {MAX_SCANS_PER_PERSON} scans; this would make {count}."
        )
