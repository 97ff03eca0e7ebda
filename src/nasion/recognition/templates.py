"""Templates, their fusion, and the result of comparing two."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nasion.arrays import Array


@dataclass(frozen=True, eq=False, slots=True)
class Template:
    """What a model makes of a face. The score of two templates is their dot product.

    Attributes:
        vector: float32, of length 1.
        quality: From 0 to 1. Its odds are the precision that the model expects of `vector`.
        model_id: The model that made it. Templates of different models are never compared.
    """

    vector: Array
    quality: float
    model_id: str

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
    quality = np.clip([template.quality for template in templates], 1e-6, 1 - 1e-6)
    odds = quality / (1 - quality)
    vector = odds @ np.array([template.vector for template in templates])
    vector /= max(np.linalg.norm(vector), 1e-30)
    total = float(np.linalg.norm(odds))
    return Template(vector.astype(np.float32), total / (1 + total), templates[0].model_id)


def quality_of(log_error: Array) -> Array:
    """Quality from a network's estimate of its error; ½ is an error of ⅓ the way to a look-alike.

    Both are squared distances.
    """
    return 1 / (1 + 3 * np.exp(np.minimum(log_error, 30)))
