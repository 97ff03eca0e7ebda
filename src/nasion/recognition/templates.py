"""Templates, their fusion, and the result of comparing two."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from nasion.arrays import Array
from nasion.recognition.calibration import unit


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


def pair_threshold(
    threshold: ArrayLike, spread: ArrayLike, other_threshold: ArrayLike, other_spread: ArrayLike
) -> Array:
    """The least score at which two templates match, from each one's own threshold and spread.

    Noise keeps strangers' scans apart too, and the thresholds were measured with it. Fusion takes
    their spread away, so two fusions must be nearer. One fusion alone changes little, since the
    lone scan's bias then still differs from it.
    """
    higher = np.maximum(threshold, other_threshold)
    if not (np.any(spread) or np.any(other_spread)):
        return higher
    removed = 1.25 * np.minimum(spread, other_spread) + 0.25 * np.maximum(spread, other_spread)
    return higher + np.minimum(removed, (1 - higher) / 2)


def quality_of(log_error: Array) -> Array:
    """Quality from a network's estimate of its error; ½ is an error of ⅓ the way to a look-alike.

    Both are squared distances.
    """
    return 1 / (1 + 3 * np.exp(np.minimum(log_error, 30)))
