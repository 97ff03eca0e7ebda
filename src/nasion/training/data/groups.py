"""Training data: numbered groups of people, encoded for a network."""

import hashlib
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from nasion.arrays import Array
from nasion.encodings import Encoding
from nasion.errors import NasionError
from nasion.faces import Face
from nasion.files import write_atomically
from nasion.parallel import try_each_forked
from nasion.synthesis.face_models.morphable import MorphableModel
from nasion.synthesis.population import People


class Groups(Protocol):
    """A source of training data. Group i on visit v depends on nothing else."""

    @property
    def count(self) -> int:
        """How many groups there are."""

    @property
    def people(self) -> int:
        """How many people there are in all."""

    def __getitem__(self, key: tuple[int, int]) -> tuple[dict[str, Array], Array]:
        """For (group, visit): each input of the network by scan, and each scan's person."""


def encode_all(
    encoding: Encoding, faces: Iterable[Face], rng: np.random.Generator | None = None
) -> dict[str, Array]:
    """Each input of the network, with a row for each face."""
    scans = [encoding.encode(face, rng) for face in faces]
    return {name: np.array([scan[name] for scan in scans]) for name in scans[0]}


@dataclass(frozen=True, eq=False)
class GeneratedGroups:
    """Generated people, made by whichever process needs them, when it does.

    Attributes:
        cache: A folder in which each group's first visit is kept, in half precision, and stands
            for every later one. Without it, each visit brings new scans of the same people.
    """

    model: MorphableModel
    population: People
    encoding: Encoding
    count: int
    seed: int
    cache: Path | None = None

    @property
    def people(self) -> int:
        """How many people there are in all."""
        return self.count * self.population.people

    def __getitem__(self, key: tuple[int, int]) -> tuple[dict[str, Array], Array]:
        group, visit = key
        people = group * self.population.people + np.arange(self.population.people)
        inputs = self._cached(group) if self.cache else self._generate(group, visit)
        return inputs, people.repeat(self.population.scans)

    def _generate(self, group: int, visit: int) -> dict[str, Array]:
        people_rng = np.random.default_rng([self.seed, group])
        rng = np.random.default_rng([self.seed, group, visit]) if visit else people_rng
        return encode_all(self.encoding, self.population.faces(self.model, people_rng, rng), rng)

    def missing(self, groups: Iterable[int]) -> list[int]:
        """Those of the groups that the cache, if there is one, does not hold yet."""
        return [group for group in groups if self.cache and not self._path(group).exists()]

    def fill(self, groups: Sequence[int]) -> Iterator[None]:
        """Put the groups in the cache, on all cores, yielding after each."""
        for error in try_each_forked(self._store, groups):
            if isinstance(error, NasionError):
                raise error
            yield

    def _path(self, group: int) -> Path:
        assert self.cache is not None
        key = repr((self.model.name, self.population, self.encoding, self.seed))
        return self.cache / hashlib.sha256(key.encode()).hexdigest()[:16] / f"{group}.npy"

    def _store(self, group: int) -> None:
        inputs, path = self._generate(group, 0), self._path(group)
        layout = [
            (name, np.float16 if array.dtype.kind == "f" else array.dtype, array.shape)
            for name, array in inputs.items()
        ]
        np.save(content := io.BytesIO(), np.array(tuple(inputs.values()), layout))
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content.getvalue(), durable=False)

    def _cached(self, group: int) -> dict[str, Array]:
        if self.missing([group]):
            self._store(group)
        record = np.load(self._path(group))
        return {name: record[name] for name in record.dtype.names}
