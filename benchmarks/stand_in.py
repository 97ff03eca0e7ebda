"""A recogniser that costs nothing and makes no mistakes, for testing the gallery alone.

A stand-in face is a person's own random numbers plus a little noise, and its template is the
first of those numbers, in an order that depends on the model.
"""

import zlib
from types import SimpleNamespace

import numpy as np

from nasion.errors import NoFaceError
from nasion.faces import Face
from nasion.recognition import Comparison, Template


def stand_in_face(person, take=0, *, noise=0.2, points=400):
    shape = np.random.default_rng([person]).normal(size=(points, 3))
    jitter = np.random.default_rng([person, take + 1]).normal(size=(points, 3))
    return Face.from_aligned(shape + noise * jitter)


class StandInRecognizer:
    """Quality is the number of points over 400."""

    false_match_rate = 1e-3
    description = SimpleNamespace(
        calibration=SimpleNamespace(threshold=lambda rate, vectors, quality: 0.4 * quality)
    )

    def __init__(self, name="first", dimension=128):
        self.name, self.model_id, self.dimension = name, f"stand-in {name}", dimension
        self._order = np.random.default_rng(zlib.crc32(name.encode())).permutation(dimension)

    def embed(self, faces):
        if not isinstance(faces, Face):
            return self.fuse([self.embed(face) for face in faces])
        quality = min(len(faces.points_mm) / 400, 1.0)
        return self.template(faces.points_mm.ravel()[self._order], quality)

    def embed_for_enrolment(self, face):
        if face.others:
            raise NoFaceError("Other faces are in view.")
        return self.embed(face)

    def fuse(self, templates):
        total = sum(template.quality * template.vector for template in templates)
        return self.template(total, max(template.quality for template in templates))

    def thresholds(self, vectors, qualities, comparisons=1):
        return 0.6 + 0.2 * (1 - np.asarray(qualities)) + 0.01 * np.log(max(comparisons, 1))

    def compare(self, a, b):
        score, threshold = a.vector @ b.vector, self.thresholds(None, min(a.quality, b.quality))
        return Comparison(float(score), float(threshold), bool(score >= threshold))

    def template(self, vector, quality=1.0):
        unit = (vector / np.linalg.norm(vector)).astype(np.float32)
        return Template(unit, quality, self.model_id)
