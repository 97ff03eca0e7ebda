"""Templates, their fusion, and the result of comparing two."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nasion.arrays import Array
from nasion.recognition.calibration import unit

# Between these qualities of the poorer scan, the gap that a pair may have shrinks by this share.
_CLEAN, _CLEAN_SHARE = (0.69, 0.74), 0.25


@dataclass(frozen=True, eq=False, slots=True)
class Template:
    """What a model makes of a face. The score of two templates is their dot product.

    Attributes:
        vector: float32, of length 1.
        quality: From 0 to 1. Its odds are the precision that the model expects of `vector`.
        model_id: The model that made it. Templates of different models are never compared.
        spread: For a fusion, the mean of 1 − score between it and its scans; else zero.
    """

    vector: Array
    quality: float
    model_id: str
    spread: float = 0.0

    def __repr__(self) -> str:
        return f"Template({len(self.vector)} numbers, quality {self.quality:.2f})"


@dataclass(frozen=True)
class Comparison:
    """How alike two faces are: `match` is `score >= threshold`."""

    score: float
    threshold: float
    match: bool


def fuse(templates: Sequence[Template]) -> Template:
    """The mean of one person's templates, weighted by their precision.

    Frames share much of their error, so precisions add as squares: n equal frames count as √n.
    """
    if len(templates) == 1:
        return templates[0]
    vectors, qualities, spreads = map(
        np.array, zip(*((t.vector, t.quality, t.spread) for t in templates), strict=True)
    )
    odds = _odds(qualities)
    spread = fusion_spread(vectors, qualities) + float(np.average(spreads, weights=odds))
    total = float(np.linalg.norm(odds))
    vector = unit(odds @ vectors).astype(np.float32)
    return Template(vector, total / (1 + total), templates[0].model_id, spread)


def fusion_spread(vectors: Array, qualities: Array) -> float:
    """The `Template.spread` of the fusion of (N, D) single scans' vectors."""
    odds = _odds(qualities)
    return max(1 - float(np.linalg.norm(odds @ vectors) / odds.sum()), 0.0)


def _odds(qualities: Array) -> Array:
    qualities = np.clip(qualities.astype(float), 1e-6, 1 - 1e-6)
    return qualities / (1 - qualities)


class Side(NamedTuple):
    """What a pair's threshold needs of one of its templates, or of an array of them."""

    threshold: ArrayLike
    spread: ArrayLike
    quality: ArrayLike


def pair_threshold(first: Side, second: Side) -> Array:
    """The least score at which two templates match.

    Noise keeps strangers' scans apart too, and the thresholds were measured with it. So two clean
    scans must be nearer, and so must two fusions, which have lost their spread. One such side
    alone changes little, since the other scan's noise and bias still differ from it.
    """
    higher = np.maximum(first.threshold, second.threshold)
    shares = (np.interp(np.asarray(s.quality), _CLEAN, (0, _CLEAN_SHARE)) for s in (first, second))
    removed = np.minimum(*shares) * (1 - higher)
    if np.any(first.spread) or np.any(second.spread):
        spreads = first.spread, second.spread
        removed = np.maximum(removed, 1.25 * np.minimum(*spreads) + 0.25 * np.maximum(*spreads))
    return higher + np.minimum(removed, (1 - higher) / 2)


def quality_of(log_error: Array) -> Array:
    """Quality from a network's estimate of its error; ½ is an error of ⅓ the way to a look-alike.

    Both are squared distances.
    """
    return 1 / (1 + 3 * np.exp(np.minimum(log_error, 30)))
