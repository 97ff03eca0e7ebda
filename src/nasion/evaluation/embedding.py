"""Find each scan's face once, and embed it with every model and at every noise level."""

import os
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from nasion.errors import MixtureError, NasionError
from nasion.evaluation.datasets import Dataset, Record
from nasion.evaluation.outside import Outside
from nasion.faces import Face, find_face
from nasion.recognition import Recognizer, Template
from nasion.scans import Scan
from nasion.synthesis.clean_and_noisy import with_depth_noise

Model = Recognizer | Outside


@dataclass(frozen=True, eq=False, slots=True)
class Attempt:
    """One model's attempt at one frame of a record: a template, or else why there is none."""

    record: Record
    frame: int
    template: Template | None
    error: str | None = None


def find_faces(
    dataset: Dataset, record: Record, variances_mm2: Sequence[float] = ()
) -> Iterator[dict[float, Face | str]]:
    """For each frame, the face or the cause of failure, at noise variance 0 and those given."""
    try:
        for frame, scan in enumerate(dataset.scans(record)):
            clean = _find(scan)
            faces = dict.fromkeys([0.0, *variances_mm2], clean)
            if isinstance(clean, Face):
                for variance in variances_mm2:
                    seed = zlib.crc32(os.fsencode(f"{dataset.name_of(record, frame)} {variance:g}"))
                    rng = np.random.default_rng(seed)
                    faces[variance] = _find(with_depth_noise(scan, variance, rng, clean))
            yield faces
    except NasionError as error:
        cause = str(error).removeprefix(f"{record.path}: ")
        yield dict.fromkeys([0.0, *variances_mm2], cause)


def _find(scan: Scan) -> Face | str:
    try:
        return find_face(scan)
    except NasionError as error:
        return str(error)


def embed_record(
    dataset: Dataset, record: Record, models: Sequence[Model], variances_mm2: Sequence[float]
) -> dict[tuple[float, Model], list[Attempt]]:
    """A record's frames, for each noise variance and model."""
    attempts: dict[tuple[float, Model], list[Attempt]] = {}
    for frame, faces in enumerate(find_faces(dataset, record, variances_mm2)):
        name = dataset.name_of(record, frame)
        for (variance, face), model in product(faces.items(), models):
            attempt = Attempt(record, frame, *_embed(model, name, face))
            attempts.setdefault((variance, model), []).append(attempt)
    return attempts


def _embed(model: Model, name: str, face: Face | str) -> tuple[Template | None, str | None]:
    try:
        if isinstance(model, Outside):
            return model.template(name, face), None
        return (None, face) if isinstance(face, str) else (model.embed(face), None)
    except NasionError as error:
        return None, str(error)


def fuse(model: Model, attempts: Sequence[Attempt]) -> Attempt:
    """One template of all that did not fail, named after the first of them.

    Scans that the model takes for several people fail together, as they would for a user.
    """
    usable = [attempt for attempt in attempts if attempt.template]
    if len(usable) < 2:
        return (usable or attempts)[0]
    try:
        return replace(usable[0], template=model.fuse([a.template for a in usable if a.template]))
    except MixtureError as error:
        return replace(usable[0], template=None, error=f"Fusion was refused. {error}")
