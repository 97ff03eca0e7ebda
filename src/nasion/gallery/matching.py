"""The part of a gallery that needs a model: searching, identifying and verifying."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from nasion.errors import NasionError, NoFaceError
from nasion.faces import Face
from nasion.gallery.access.log import QueryLog
from nasion.gallery.errors import StorageError
from nasion.gallery.index import Index
from nasion.gallery.results import Candidate, Identification
from nasion.gallery.storage.database import Lane
from nasion.gallery.storage.store import Store
from nasion.gallery.storage.tables import Record, Tables
from nasion.recognition import Comparison, Recognizer, Search, Template
from nasion.recognition.decision import SHORTLIST
from nasion.scans import Scan

Probe = Scan | Face | Template | Iterable[Scan | Face]


@dataclass(frozen=True, kw_only=True)
class Verification(Comparison):
    """A probe against one enrolled person.

    Attributes:
        expired: The person is past their expiry date, so there is no match at any score.
        others, left_out: As in `Identification`.
    """

    expired: bool = False
    others: int = 0
    left_out: list[int] = field(default_factory=list)


class Hit(NamedTuple):
    record: Record
    comparison: Comparison

    def candidate(self) -> Candidate:
        own, result = self
        numbers = result.score, result.threshold, result.false_match_probability
        return Candidate(own.name, *numbers, own.outside_id, own.expired)


class Matcher:
    """A store whose templates are the recogniser's."""

    def __init__(self, store: Store, recognizer: Recognizer, model_name: str) -> None:
        self.recognizer = recognizer
        self._store, self._model_name = store, model_name
        self._index = Index(recognizer.dimension)

    @contextmanager
    def transaction(self, lane: Lane = "read") -> Iterator[Tables]:
        """A transaction on a gallery that still has this model. A write gives a new gallery it.

        Switching back here would have two programs re-embed everybody at each other for ever.
        """
        with self._store.transaction(lane) as tables:
            if tables.model_id not in ("", self.recognizer.model_id):
                raise StorageError(
                    f"Another program moved {self._store.label} to a different model"
                    f" ({tables.model_name}). Restart this one with that model."
                )
            if lane == "write" and not tables.model_id:
                tables.switch_model(self.recognizer.model_id, self._model_name)
            yield tables

    def prepare(self) -> int:
        """Bring the index up to date, and count the people in it."""
        with self.transaction() as tables:
            self._index.catch_up(tables)
            if tables.model_id:
                return self._index.size
        with self.transaction("write"):  # So that no other program picks another model.
            return 0

    def search(
        self, probe: Template, top: int = 1, looks: int = 1
    ) -> tuple[list[Hit], Search, Tables]:
        """The most alike people, the strongest evidence first; the decision; and what it saw."""
        with self.transaction() as tables:
            found = self._index.search(tables, probe.vector, max(top, SHORTLIST))
            people = self._index.size
        search = self.recognizer.decision.search(
            probe, [fused for _, fused in found], people, looks
        )
        ranked = zip(search.order, search.comparisons, strict=True)
        return [Hit(found[k][0], comparison) for k, comparison in ranked], search, tables

    def identify(self, probe: Probe, top: int, looks: int, log: QueryLog | None) -> Identification:
        if top < 1 or looks < 1:
            raise NasionError(f"Ask for at least one candidate and look, not {min(top, looks)}.")
        template = self._template(probe)
        hits, search, tables = self.search(template, top, looks)
        # An expired person is still searched, or they could pass for the next most alike.
        fits = None if search.named is None else hits[search.order.index(search.named)].record
        expired = fits is not None and fits.expired
        if log:
            log.note(tables, answer_of(fits), fits.key if fits else None)
        return Identification(
            fits.name if fits and not expired else None,
            [hit.candidate() for hit in hits[:top]],
            template.quality,
            search.ambiguous,
            expired,
            template.others,
            list(template.left_out),
        )

    def verify(self, name: str, probe: Probe, log: QueryLog | None) -> Verification:
        template = self._template(probe)
        with self.transaction() as tables:
            person = tables.require(name)
            enrolled = tables.fused([person.key])
        if not enrolled:
            raise NoFaceError(
                f"This model can use no stored scan of {name!r}; enrol a new one (--replace)."
            )
        result, expired = self.recognizer.compare(template, enrolled[0][1]), person.expired
        action = "not_verified" if not result.match else "expired" if expired else "verified"
        if log:
            log.note(tables, action, person.key)
        return Verification(
            **vars(result) | {"match": result.match and not expired},
            expired=expired,
            others=template.others,
            left_out=list(template.left_out),
        )

    def _template(self, probe: Probe) -> Template:
        if isinstance(probe, Template):
            return self.recognizer.decision.own(probe)
        return self.recognizer.embed(probe)


def answer_of(fits: Record | None) -> str:
    """The log's word for a search that ended at this person."""
    return "unknown" if fits is None else "expired" if fits.expired else "identified"
