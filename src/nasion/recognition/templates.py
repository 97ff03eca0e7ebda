"""Templates: what a model makes of a face, how several are fused, and how one is stored."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from nasion.arrays import Array, unit

# Quality, spread, frames, and the lengths of the vector and of the variances.
_HEADER = struct.Struct("<ffIHH")


@dataclass(frozen=True, eq=False, slots=True)
class Template:
    """What a model makes of a face. The score of two templates is their dot product.

    Attributes:
        vector: float32, of length 1.
        quality: From 0 to 1. Its odds are the precision that the model expects of `vector`.
        model_id: The model that made it. Templates of different models are never compared.
        spread: For a fusion, the mean of 1 − score between it and its scans; else zero.
        frames: How many scans were fused.
        variances: The expected squared error of each part of `vector`, if the model gives one.
        others: The most other faces that were in view in any of its scans. It is not stored.
        left_out: Positions of the given scans that were not fused. It is not stored.
    """

    vector: Array
    quality: float
    model_id: str
    spread: float = 0.0
    frames: int = 1
    variances: Array = field(default_factory=lambda: np.zeros(0, np.float32))
    others: int = 0
    left_out: tuple[int, ...] = ()

    def __repr__(self) -> str:
        return f"Template({len(self.vector)} numbers, quality {self.quality:.2f})"

    def to_bytes(self) -> bytes:
        """A 16-byte header, the vector and the variances, in little-endian float32."""
        sizes = len(self.vector), len(self.variances)
        numbers = np.concatenate([self.vector, self.variances]).astype("<f4")
        return _HEADER.pack(self.quality, self.spread, self.frames, *sizes) + numbers.tobytes()

    @classmethod
    def from_bytes(cls, data: bytes, model_id: str) -> "Template":
        """Read `to_bytes`."""
        quality, spread, frames, size, parts = _HEADER.unpack_from(data)
        numbers = np.frombuffer(data, "<f4", size + parts, _HEADER.size)
        return cls(numbers[:size], quality, model_id, spread, frames, numbers[size:])

    @staticmethod
    def vectors_from_bytes(rows: Sequence[bytes]) -> Array:
        """The (N, D) vectors of one model's `to_bytes`, far faster than one at a time."""
        size, start = _HEADER.unpack_from(rows[0])[3], _HEADER.size // 4
        table = np.frombuffer(b"".join(rows), "<f4").reshape(len(rows), -1)
        return table[:, start : start + size]


def fuse(templates: Sequence[Template]) -> Template:
    """The mean of templates, weighted by their precision, with no check that they are one person's.

    Frames share much of their error, so precisions add as squares: n equal frames count as √n.
    """
    if len(templates) == 1:
        return templates[0]
    qualities = np.clip([t.quality for t in templates], 1e-6, 1 - 1e-6)
    odds = qualities / (1 - qualities)
    mean = np.average([t.vector for t in templates], axis=0, weights=odds)
    spread = max(1 - np.linalg.norm(mean), 0) + np.average([t.spread for t in templates], 0, odds)
    total = float(np.linalg.norm(odds))
    return Template(
        unit(mean).astype(np.float32),
        total / (1 + total),
        templates[0].model_id,
        float(spread),
        sum(t.frames for t in templates),
        others=max(t.others for t in templates),
    )


def quality_of(log_error: Array) -> Array:
    """Quality from a network's estimate of its error; ½ is an error of ⅓ the way to an impostor.

    Both are squared distances.
    """
    return 1 / (1 + 3 * np.exp(np.minimum(log_error, 30)))
