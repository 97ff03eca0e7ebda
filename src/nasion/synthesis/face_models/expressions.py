"""Plausible facial expressions."""

from functools import cache

import numpy as np

from nasion.arrays import Array
from nasion.synthesis.face_models.morphable import MorphableModel

FULLEST = 1.15  # The largest coefficient of a blendshape.

# How often each is drawn, and its blendshapes at full strength. A name covers both sides.
_EXPRESSIONS: tuple[tuple[float, dict[str, float]], ...] = (
    (5.0, {}),
    (2.0, {"mouthSmile": 1, "cheekSquint": 0.6, "eyeSquint": 0.4, "mouthDimple": 0.3}),
    (
        1.5,
        {
            "mouthSmile": 1,
            "cheekSquint": 0.7,
            "jawOpen": 0.25,
            "mouthUpperUp": 0.5,
            "mouthLowerDown": 0.5,
        },
    ),
    (2.0, {"jawOpen": 0.6, "mouthFunnel": 0.2, "mouthLowerDown": 0.2}),
    (
        2.0,
        {
            "jawOpen": 1.1,
            "mouthStretch": 0.3,
            "mouthUpperUp": 0.4,
            "browInnerUp": 0.4,
            "browOuterUp": 0.4,
            "eyeWide": 0.4,
        },
    ),
    (1.2, {"browInnerUp": 0.8, "browOuterUp": 0.8, "eyeWide": 0.6, "eyeLookUp": 0.8}),
    (1.0, {"eyeBlink": 1.2, "browDown": 0.2}),
    (0.7, {"browDown": 1, "eyeSquint": 0.6, "mouthPress": 0.6, "noseSneer": 0.3}),
    (0.7, {"noseSneer": 0.9, "mouthUpperUp": 0.7, "browDown": 0.6, "cheekSquint": 0.5}),
    (0.6, {"mouthFrown": 0.9, "browInnerUp": 0.8, "mouthShrugLower": 0.6}),
    (0.5, {"mouthStretch": 0.9, "browInnerUp": 0.8, "eyeWide": 0.8, "jawOpen": 0.2}),
    (0.5, {"mouthPucker": 0.9, "mouthFunnel": 0.3}),
    (0.3, {"cheekPuff": 0.9, "mouthPress": 0.3}),
    (0.3, {"mouthRoll": 0.8, "mouthPress": 0.4}),
)
_ODDS = np.array([odds for odds, _ in _EXPRESSIONS])


@cache
def _prototypes(names: tuple[str, ...]) -> Array:
    return np.array(
        [
            [sum(w for part, w in parts.items() if name.startswith(part)) for name in names]
            for _, parts in _EXPRESSIONS
        ]
    )


def random_expression(
    model: MorphableModel, rng: np.random.Generator, spread: float | None = None
) -> Array:
    """Draw expression coefficients β, and mix in one of the model's guides if it has any.

    That is equation 11 of Sur3dNet-Face: β_F = λ β_E + (1 − λ) β, with λ uniform in 0..1.

    Args:
        model: Whose coefficients they are.
        rng: The source of chance.
        spread: The deviation of principal components. By default it is drawn from 0..1.
    """
    blendshapes = model.blendshapes
    beta = _familiar(model, rng) if blendshapes.any() else np.zeros(len(blendshapes))
    if not blendshapes.all():
        normal = rng.normal(size=len(beta)) * (rng.uniform(0, 1) if spread is None else spread)
        beta = np.where(blendshapes, beta, normal)
    if model.guides is None:
        return beta
    share = rng.random()
    return share * rng.choice(model.guides) + (1 - share) * beta


def _familiar(model: MorphableModel, rng: np.random.Generator) -> Array:
    """A familiar expression, unevenly made, with stray movement."""
    count = len(model.expression_mm)
    prototype = _prototypes(model.expression_names)[rng.choice(len(_ODDS), p=_ODDS / _ODDS.sum())]
    beta = prototype * rng.uniform(0.35, 1.0) * rng.uniform(0.75, 1.25, count)
    stray = rng.exponential(0.12, count) * (rng.random(count) < rng.uniform(0.05, 0.35))
    return np.clip(beta + stray, 0, FULLEST)
