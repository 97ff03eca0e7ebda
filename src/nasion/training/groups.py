"""Training data: numbered groups of generated people, encoded for a network."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nasion.arrays import Array
from nasion.faces.encodings import Encoding
from nasion.synthesis.morphable import MorphableModel
from nasion.synthesis.population import Population


@dataclass(frozen=True, eq=False)
class GeneratedGroups:
    """Group i depends on the seed and i alone, so any process can make it at any time.

    Attributes:
        cache: A folder in which encoded groups are kept, for recipes that show each several
            times. Without one, they are generated as a stream.
    """

    model: MorphableModel
    population: Population
    encoding: Encoding
    seed: int
    cache: Path | None = None

    def __getitem__(self, index: int) -> dict[str, Array]:
        """Each input of the network as (people × scans, ...), person after person."""
        if self.cache is None:
            return self._generate(index)
        key = repr((self.model.name, self.population, self.encoding, self.seed))
        path = self.cache / hashlib.sha256(key.encode()).hexdigest()[:16] / f"{index}.npy"
        if not path.exists():
            group = self._generate(index)
            layout = [(name, array.dtype, array.shape) for name, array in group.items()]
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_suffix(f".{os.getpid()}.npy")
            np.save(draft, np.array(tuple(group.values()), layout))
            draft.replace(path)
        record = np.load(path)
        return {name: record[name] for name in record.dtype.names}

    def _generate(self, index: int) -> dict[str, Array]:
        rng = np.random.default_rng([self.seed, index])
        scans = [self.encoding.encode(face, rng) for face in self.population.faces(self.model, rng)]
        return {
            name: np.array([scan[name] for scan in scans], np.float16 if first.dtype.kind == "f" else None)
            for name, first in scans[0].items()
        }
