"""Templates: what a model makes of a face, how several are fused, and how one is stored."""

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from nasion.arrays import Array, unit

# Quality, spread, frames, impostor variance, and the lengths of the vector and of the variances.
_HEADER = struct.Struct("<ffIfHH")


@dataclass(frozen=True, eq=False, slots=True)
class Template:
    """What a model makes of a face. The score of two templates is their dot product.

    Attributes:
        vector: float32, of length 1.
        quality: From 0 to 1. Its odds are the precision that the model expects of `vector`.
        model_id: The model that made it. Templates of different models are never compared.
        spread: For a fusion, the mean of 1 − score between it and its scans; else zero.
        frames: How many scans were fused.
        variances: The expected squared error of each of the embedding's numbers, if the model
            gives it; else empty.
        impostor_variance: Likewise of each number among hard impostors, or else zero.
        others: The most other faces that were in view in any of its scans. It is not stored.
        left_out: Positions of the given scans that were not fused. It is not stored.
    """

    vector: Array
    quality: float
    model_id: str
    spread: float = 0.0
    frames: int = 1
    variances: Array = field(default_factory=lambda: np.zeros(0, np.float32))
    impostor_variance: float = 0.0
    others: int = 0
    left_out: tuple[int, ...] = ()

    def __repr__(self) -> str:
        return f"Template({len(self.vector)} numbers, quality {self.quality:.2f})"

    def to_bytes(self) -> bytes:
        """A 20-byte header, the vector and the variances, in little-endian float32."""
        sizes = len(self.vector), len(self.variances)
        numbers = np.concatenate([self.vector, self.variances]).astype("<f4")
        scalars = self.quality, self.spread, self.frames, self.impostor_variance
        return _HEADER.pack(*scalars, *sizes) + numbers.tobytes()

    @classmethod
    def from_bytes(cls, data: bytes, model_id: str) -> "Template":
        """Read `to_bytes`."""
        quality, spread, frames, impostors, size, parts = _HEADER.unpack_from(data)
        numbers = np.frombuffer(data, "<f4", size + parts, _HEADER.size)
        return cls(numbers[:size], quality, model_id, spread, frames, numbers[size:], impostors)

    @staticmethod
    def vectors_from_bytes(rows: Sequence[bytes]) -> Array:
        """The (N, D) vectors of one model's `to_bytes`, far faster than one at a time."""
        size, start = _HEADER.unpack_from(rows[0])[4], _HEADER.size // 4
        table = np.frombuffer(b"".join(rows), "<f4").reshape(len(rows), -1)
        return table[:, start : start + size]


def from_outputs(
    model_id: str, embedding: Array, log_error: Array, *uncertainty: Array
) -> Template:
    """A network's outputs for one face, as a template that no back end has been applied to.

    A quality of ½ is a squared error of ⅓ of the squared distance between hard impostors.
    """
    quality = 1 / (1 + 3 * math.exp(min(float(log_error), 30)))
    template = Template(unit(embedding), quality, model_id)
    if not uncertainty:
        return template
    return replace(template, variances=uncertainty[0], impostor_variance=float(uncertainty[1]))


def fuse(templates: Sequence[Template]) -> Template:
    """The mean of templates, weighted by their precision, with no check that they are one person's.

    With variances each number has its own weight, so a head turn takes each part of the face from
    the frames that saw it best. Frames share much of their error: n equal ones count as √n.
    """
    if len(templates) == 1:
        return templates[0]
    vectors, variances = (
        np.array([t.vector for t in templates]),
        np.array([t.variances for t in templates]),
    )
    qualities = np.clip([t.quality for t in templates], 1e-6, 1 - 1e-6)
    odds = qualities / (1 - qualities)
    weights = 1 / variances if variances.size else odds[:, None]
    weights = weights / weights.sum(axis=0)
    vector, shares = unit((weights * vectors).sum(axis=0)), weights.mean(axis=1)
    spread = np.sum(weights * np.square(vectors - vector)) / 2
    if variances.size:
        variances = (weights * variances).sum(axis=0) * np.linalg.norm(weights, axis=0)
    total = float(np.linalg.norm(odds))
    return Template(
        vector.astype(np.float32),
        total / (1 + total),
        templates[0].model_id,
        float(spread + shares @ [t.spread for t in templates]),
        sum(t.frames for t in templates),
        variances.ravel().astype(np.float32),
        float(shares @ [t.impostor_variance for t in templates]),
        max(t.others for t in templates),
    )
