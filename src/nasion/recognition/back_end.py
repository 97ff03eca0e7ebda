"""The scoring back end: centring and whitening of embeddings, fitted to a few real people."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nasion.arrays import Array, unit
from nasion.recognition.templates import Template

# With so few people, or so few repeated scans, real noise counts as much as generated noise.
_PRIOR_PEOPLE, _PRIOR_SCANS = 2.5, 50.0
_UNFORESEEN = 0.3  # Noise in every direction, as a share of the mean variance along one.
_LEAST_WEIGHT = 0.02  # Of any direction, so that `BackEnd.spans` can undo its gain.


@dataclass(frozen=True, eq=False)
class Covariances:
    """How generated embeddings vary, as two (D, D) matrices.

    Attributes:
        between: From one person of a group to the next, less their scans' noise.
        within: From one scan of a person to the next.
    """

    between: Array
    within: Array

    @classmethod
    def of(cls, embeddings: Array) -> "Covariances":
        """Measure them on (groups, people, scans, D) embeddings."""
        within = _scatter(embeddings)
        between = _scatter(embeddings.mean(axis=2)) - within / embeddings.shape[2]
        variances, axes = np.linalg.eigh(between)
        between = axes * np.maximum(variances, 0) @ axes.T
        return cls(between.astype(np.float32), within.astype(np.float32))


def _scatter(sets: Array) -> Array:
    """The covariance within the sets of (..., N, D) vectors."""
    count, size = sets.shape[-2:]
    rows = (sets - sets.mean(axis=-2, keepdims=True, dtype=float)).reshape(-1, size)
    return rows.T @ rows / len(rows) * count / (count - 1)


@dataclass(frozen=True, eq=False)
class BackEnd:
    """A linear map from the network's embeddings to templates' vectors.

    Attributes:
        offset: (D,) subtracted first.
        directions: (K, D) orthonormal directions.
        gains: (K,) factors by which they are scaled: least where one person's scans vary most.
        centring: The share of the real people's mean embedding that `fitted` subtracts.
        covariances: What `fitted` assumes until real people show otherwise. Without them, it
            only centres.
    """

    offset: Array
    directions: Array
    gains: Array
    centring: float = 1.0
    covariances: Covariances | None = None

    @classmethod
    def neutral(cls, size: int, centring: float, covariances: Covariances | None) -> "BackEnd":
        """The map that changes nothing."""
        offset, directions, gains = (np.zeros(shape, np.float32) for shape in (size, (0, size), 0))
        return cls(offset, directions, gains, centring, covariances)

    def apply(self, embeddings: Array) -> Array:
        """Templates' vectors, from (..., D) unit embeddings."""
        return unit(self.scaled(embeddings - self.offset, self.gains))

    def applied_to(self, raw: Sequence[Template]) -> list[Template]:
        """The templates with `apply` on their vectors."""
        vectors = self.apply(np.array([template.vector for template in raw]))
        return [replace(t, vector=vector) for t, vector in zip(raw, vectors, strict=True)]

    def scaled(self, vectors: Array, gains: Array) -> Array:
        """(..., D) vectors with each of `directions` scaled by its gain."""
        return vectors - (vectors @ self.directions.T * (1 - gains)) @ self.directions

    def spans(self, vectors: Array) -> Array:
        """For (..., D) vectors, the squared length that `apply` divided away.

        Centring draws together the faces that lie far from the centre, as an unfamiliar
        population's do. 1 − score, times the span, is what their distance was before. It can be
        worked out from the vector alone, because the embedding had length 1.
        """
        ray = self.scaled(vectors, 1 / self.gains)
        along, square = ray @ self.offset, np.square(ray).sum(axis=-1)
        inside = 1 - np.square(self.offset, dtype=float).sum()
        return np.square((np.sqrt(along**2 + square * inside) - along) / square)

    def fitted(self, embeddings: Array, subjects: Array) -> "BackEnd":
        """Subtract part of the mean, and weigh each direction by how well it tells people apart.

        A few people say little about how people differ, so that stays as it was generated. The
        within-person covariance moves from the generated toward theirs as there are more of them.
        """
        _, person, counts = np.unique(subjects, return_inverse=True, return_counts=True)
        np.add.at(means := np.zeros((len(counts), embeddings.shape[1])), person, embeddings)
        means /= counts[:, None]
        mean, residuals, repeats = means.mean(0), embeddings - means[person], np.sum(counts - 1)
        offset = (self.centring * mean).astype(np.float32)
        if not self.covariances:
            return replace(self.neutral(len(mean), self.centring, None), offset=offset)
        noise = self.covariances.within
        if repeats:
            trust = 1 / (1 + _PRIOR_PEOPLE / np.count_nonzero(counts > 1) + _PRIOR_SCANS / repeats)
            noise = noise + trust * (residuals.T @ residuals / repeats - noise)
        squares, axes = np.linalg.eigh(_weights(self.covariances, noise, unit(mean)))
        gains = np.sqrt(np.maximum(squares, _LEAST_WEIGHT)).astype(np.float32)
        return replace(self, offset=offset, directions=axes.T.astype(np.float32), gains=gains)


def _weights(generated: Covariances, noise: Array, centre: Array) -> Array:
    """W⁻¹ − (W + B)⁻¹: how the likelihood ratio weighs a difference, for noise W and people B.

    It is scaled to leave generated people as far apart as they were, so that distances under any
    two fits compare. Unit embeddings hardly vary along their centre, which keeps a weight of 1.
    """
    total, identity = generated.between + generated.within, np.eye(len(noise))
    noise = noise + _UNFORESEEN * total.diagonal().mean() * identity
    along = np.outer(centre, centre)
    weights = np.linalg.inv(noise) - np.linalg.inv(noise + generated.between)
    weights = (identity - along) @ weights @ (identity - along)
    return weights * total.trace() / np.sum(weights * total) + along
