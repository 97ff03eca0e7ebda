"""Start from a trained model, and train on a dataset's real people."""

import json
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from nasion.arrays import Array
from nasion.encodings import Encoding
from nasion.errors import NasionError
from nasion.evaluation.datasets import Dataset, Record
from nasion.evaluation.datasets.records import capture_of, evenly, grouped
from nasion.recognition import Recognizer
from nasion.recognition.adaptation import LEAST_PEOPLE
from nasion.settings import from_table
from nasion.training.data.groups import encode_all
from nasion.training.data.real import RealFaces
from nasion.training.export import read_weights
from nasion.training.networks import Network
from nasion.training.own_code import check_trust, own_class
from nasion.training.recipe import Recipe, changed_recipe

# Gentle enough to keep what the model knows.
_FINE_TUNING = """
steps = 500
checkpoint_steps = 100
guided = false
validated = true
optimisation = {method = "adam", rate = 1e-4, weight_decay = 0, decay_steps = 0, norm_momentum = 0}
"""


@dataclass(frozen=True, eq=False, repr=False)
class Start:
    """A model file's weights, and the recipe that made them.

    Attributes:
        source: The shipped model's name, or the file.
        table: The recipe as the file holds it, unchecked.
        trusted: Each `module:Class` that the user allows that recipe to import.
    """

    model_id: str
    source: str
    table: Any
    weights: dict[str, Tensor]
    trusted: Collection[str] = ()

    @classmethod
    def of(cls, model: str | Path, trusted: Iterable[str] = ()) -> "Start":
        """Read a shipped model or a file. This imports nothing."""
        recognizer = Recognizer(model)
        table = recognizer.description.provenance.get("recipe")
        weights = read_weights(recognizer.model_bytes)
        return cls(recognizer.model_id, str(model), table, weights, frozenset(trusted))

    @cached_property
    def recipe(self) -> Recipe:
        """The file's recipe, unless it names a class that is not trusted."""
        check_trust(self.table, self.trusted, self.source)
        return from_table(Recipe, self.table, f"The recipe in {self.source}")

    def fine_tuning(self, changes: Iterable[str] = ()) -> Recipe:
        """The model's own recipe with a short, slow schedule, and then these changes."""
        table = json.loads(json.dumps(asdict(self.recipe))) | {"name": f"{self.recipe.name}-tuned"}
        if table["optimisation"]["freeze_norms_at"]:  # They were frozen, and stay so.
            table["optimisation"]["freeze_norms_at"] = 1
        if not own_class(table["loss"]):  # This one has no classifier to learn afresh.
            table["loss"] = {"kind": "contrastive"}
        return changed_recipe(table, [_FINE_TUNING, *changes])

    def load_into(self, network: Network) -> None:
        """Give the network these weights. What its head has beyond the model's stays as it is."""
        for name, own in network.state_dict().items():
            optional = name.startswith(("head.", "backbone.variances."))
            stored = self.weights.get(name, own if optional else None)
            if stored is None or stored.shape != own.shape:
                raise NasionError(
                    f"The recipe's network is not that of {self.source}: they differ in "
                    f"{name}. Keep the model's encoding and layer sizes."
                )
        network.load_state_dict(self.weights, strict=False)


def training_records(dataset: Dataset, protocol: str | None) -> list[Record]:
    """A protocol's training split; all records if none is named and the dataset's own has none."""
    records = dataset.split(protocol).training
    if protocol and not records:
        raise NasionError(
            f"The protocol {protocol!r} sets no scans of {dataset.path} aside for training. Leave "
            "out --protocol to train on them all, or give some the role train in a manifest."
        )
    return records or dataset.records


def training_faces(dataset: Dataset, records: Iterable[Record], frames: int) -> RealFaces:
    """The records' faces, with at most `frames` evenly spaced ones from each video."""
    chosen = [
        replace(record, keep=min(record.keep or frames, frames))
        for video in grouped(records, capture_of)
        for record in evenly(video, frames)
    ]
    return RealFaces.of(dataset, chosen)


def hold_out(faces: RealFaces) -> tuple[RealFaces, RealFaces]:
    """The people to train on, and the last tenth of those who have several scans.

    A network sets its training people further apart than strangers, so a threshold fitted on them
    would be too lenient.
    """
    repeated = [person for person, scans in Counter(faces.subjects).items() if scans > 1]
    count = max(LEAST_PEOPLE, len(repeated) // 10)
    if len(repeated) < count + 2:
        raise NasionError(
            f"Training needs at least {count + 2} people with two or more usable scans each, since "
            f"{count} are held out for the threshold. The dataset has {len(repeated)}."
        )
    held = np.isin(faces.subjects, repeated[-count:])
    trained, judged = (
        replace(
            faces,
            faces=[*compress(faces.faces, chosen)],
            subjects=[*compress(faces.subjects, chosen)],
        )
        for chosen in (~held, held)
    )
    return trained, judged


@dataclass(frozen=True, eq=False, repr=False)
class DatasetGroups:
    """Real people, dealt into new groups at each visit, each with a new choice of their scans.

    Attributes:
        real: The faces.
        encoding: Applied at each visit, with its augmentations.
        size: People in a group.
        scans: Of each. Someone who has fewer repeats them.
        seed: Decides the deal.
    """

    real: RealFaces
    encoding: Encoding
    size: int
    scans: int
    seed: int

    @cached_property
    def _rows(self) -> list[list[int]]:
        return grouped(range(len(self.real.faces)), self.real.subjects.__getitem__)

    @property
    def people(self) -> int:
        """How many people there are in all."""
        return len(self._rows)

    @property
    def count(self) -> int:
        """How many groups hold everybody; the last is filled up from the first."""
        return -(-self.people // self.size)

    def __getitem__(self, key: tuple[int, int]) -> tuple[dict[str, Array], Array]:
        group, visit = key
        order = np.random.default_rng([self.seed, visit]).permutation(self.people)
        people = np.roll(order, -group * self.size)[: self.size]
        rng = np.random.default_rng([self.seed, visit, group + 1])
        rows = [np.resize(rng.permutation(self._rows[person]), self.scans) for person in people]
        faces = (self.real.faces[row] for row in np.ravel(rows))
        return encode_all(self.encoding, faces, rng), people.repeat(self.scans)
