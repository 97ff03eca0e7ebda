"""Find each scan's face once, and embed it with every model and at every noise level."""

import os
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from nasion.errors import NasionError
from nasion.evaluation.datasets import Dataset, Record
from nasion.faces import Face, find_face
from nasion.recognition import Recognizer, Template, templates
from nasion.scans import Scan


@dataclass(frozen=True, eq=False, slots=True)
class Sample:
    """One frame of a record as one model sees it: a template, or else why there is none."""

    record: Record
    frame: int
    template: Template | None
    error: str | None = None


def with_depth_noise(scan: Scan, face: Face, variance_mm2: float, seed: int) -> Scan:
    """The scan with independent Gaussian noise on each point's depth.

    Depth is the camera's z in a depth frame, and otherwise the direction in which `face` looks.
    """
    noise_mm = np.random.default_rng(seed).normal(0, variance_mm2**0.5, scan.point_count)
    values = scan.values.copy()
    if scan.camera:
        values[values > 0] += noise_mm
        np.maximum(values, 0, out=values)
    else:
        values += np.outer(noise_mm / face.unit_mm, face.rotation[:, 2])
    return replace(scan, values=values, unit_mm=face.unit_mm)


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
                    faces[variance] = _find(with_depth_noise(scan, clean, variance, seed))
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
    dataset: Dataset, record: Record, models: Sequence[Recognizer], variances_mm2: Sequence[float]
) -> dict[tuple[float, Recognizer], list[Sample]]:
    """A record's frames, for each noise variance and model."""
    samples: dict[tuple[float, Recognizer], list[Sample]] = {}
    for frame, faces in enumerate(find_faces(dataset, record, variances_mm2)):
        for (variance, face), model in product(faces.items(), models):
            sample = Sample(record, frame, *_embed(model, face))
            samples.setdefault((variance, model), []).append(sample)
    return samples


def _embed(model: Recognizer, face: Face | str) -> tuple[Template | None, str | None]:
    try:
        return (None, face) if isinstance(face, str) else (model.embed(face), None)
    except NasionError as error:
        return None, str(error)


def fuse(model: Recognizer, samples: Sequence[Sample]) -> Sample:
    """One template of all that did not fail, named after the first of them."""
    usable = [sample for sample in samples if sample.template]
    if len(usable) < 2:
        return (usable or samples)[0]
    return replace(usable[0], template=templates.fuse([s.template for s in usable if s.template]))
