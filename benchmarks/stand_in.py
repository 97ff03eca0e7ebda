"""A recogniser that costs nothing and makes no mistakes, for testing the gallery alone.

A stand-in face is a person's own random numbers plus a little noise, and its template is the
first of those numbers, in an order that depends on the model.
"""

import zlib
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from nasion.errors import NoFaceError
from nasion.faces import Face
from nasion.recognition import Decision, Stack, Template


def stand_in_face(person, take=0, *, noise=0.2, points=400):
    shape = np.random.default_rng([person]).normal(size=(points, 3))
    jitter = np.random.default_rng([person, take + 1]).normal(size=(points, 3))
    return Face.from_aligned(shape + noise * jitter)


class StandInRule:
    """The threshold is 0.6 at a rate of 0.1%, and more for lower rates and poor scans."""

    calibrated_throughout, least_quality = False, 0.0

    def __init__(self, dimension):
        self._dimension = dimension

    def stack(self, templates):
        vectors = np.array([t.vector for t in templates], np.float32).reshape(-1, self._dimension)
        return Stack(vectors, np.array([t.quality for t in templates], float)[:, None])

    def judge(self, scores, first, second, rate):
        thresholds = np.maximum(self.least_scores(first, rate), self.least_scores(second, rate))
        return thresholds, ndtri(rate) + 10 * (thresholds - scores)

    def least_scores(self, stack, rate):
        return 0.6 + 0.2 * (1 - stack.traits[..., 0]) + 0.01 * np.log(1e-3 / rate)


class StandInRecognizer:
    """Quality is the number of points over 400."""

    false_match_rate = 1e-3

    def __init__(self, name="first", dimension=128):
        self.name, self.model_id, self.dimension = name, f"stand-in {name}", dimension
        self._order = np.random.default_rng(zlib.crc32(name.encode())).permutation(dimension)
        self.decision = Decision(StandInRule(dimension), self.model_id, self.false_match_rate)
        self.fuse, self.compare = self.decision.fuse, self.decision.compare

    def embed(self, faces):
        if not isinstance(faces, Face):
            return self.fuse([self.embed(face) for face in faces])
        quality = min(len(faces.points_mm) / 400, 1.0)
        template = self.template(faces.points_mm.ravel()[self._order], quality)
        return replace(template, others=faces.others)

    def embed_for_enrolment(self, face):
        if face.others:
            raise NoFaceError("Other faces are in view.")
        return self.embed(face)

    def template(self, vector, quality=1.0):
        unit = (vector / np.linalg.norm(vector)).astype(np.float32)
        return Template(unit, quality, self.model_id)
