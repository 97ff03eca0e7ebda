"""The few real scans that steer a run."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from nasion.arrays import Array
from nasion.errors import NasionError
from nasion.evaluation.datasets import Dataset, Record, fingerprint
from nasion.evaluation.embedding import find_faces
from nasion.evaluation.metrics import Roc, rank1
from nasion.faces import Face
from nasion.parallel import map_in_order


@dataclass(frozen=True, eq=False, repr=False)
class RealFaces:
    """Found faces, each with its person. A person's first is their gallery scan."""

    faces: list[Face]
    subjects: list[str]
    fingerprints: frozenset[str] = frozenset()  # Of the files that they came from.

    @classmethod
    def of(cls, dataset: Dataset, records: Iterable[Record]) -> "RealFaces":
        """Find the records' faces, passing over the scans that have none."""
        ordered = sorted(records, key=lambda record: record.role != "gallery")
        found = map_in_order(lambda record: list(find_faces(dataset, record)), ordered)
        pairs = [
            (frame[0.0], record.subject)
            for record, frames in zip(ordered, found, strict=True)
            for frame in frames
        ]
        usable = [(face, subject) for face, subject in pairs if isinstance(face, Face)]
        if not usable:
            raise NasionError(f"No scan in {dataset.path} is usable. {pairs[0][0]}")
        faces, subjects = map(list, zip(*usable, strict=True))
        return cls(faces, subjects, frozenset(fingerprint(record.path) for record in ordered))

    @property
    def people(self) -> list[str]:
        """Everyone, in the dataset's order."""
        return list(dict.fromkeys(self.subjects))

    def digest(self) -> str:
        """A short hash that tells these faces, and who is who among them, from any others."""
        hashed = hashlib.sha256(np.unique(self.subjects, return_inverse=True)[1].tobytes())
        for face in self.faces:
            hashed.update(face.points_mm.tobytes())
        return hashed.hexdigest()[:12]

    def halves(self) -> tuple["RealFaces", "RealFaces"]:
        """The first half of the people, and the rest."""
        first = np.isin(self.subjects, self.people[: len(self.people) // 2])
        a, b = (
            RealFaces([self.faces[row] for row in rows], [self.subjects[row] for row in rows])
            for rows in (np.flatnonzero(first), np.flatnonzero(~first))
        )
        return a, b


def validation_loss(vectors: Array, subjects: list[str]) -> float:
    """1 − VR × RR1 × AUC, equation 12 of Sur3dNet-Face, with VR at 0.1% false matches.

    Rank-1 is against each person's first scan. VR and AUC take all pairs, since a few people's
    gallery pairs are too few for that rate.
    """
    who = np.array(subjects)
    first = np.zeros(len(who), bool)
    first[np.unique(who, return_index=True)[1]] = True
    scores = vectors @ vectors.T
    upper = np.triu(np.ones_like(scores, bool), 1)
    same = who[:, None] == who
    roc = Roc.from_scores(scores[upper & same], scores[upper & ~same])
    rank = rank1(scores[~first][:, first], who[~first], who[first])
    return 1 - roc.verification_rate(1e-3) * rank * roc.auc()
