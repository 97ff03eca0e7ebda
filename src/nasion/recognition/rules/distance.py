"""The rule for a network that gives one vector and one quality: a threshold on their distance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from nasion.arrays import Array
from nasion.recognition.back_end import BackEnd
from nasion.recognition.rules.rule import HeldOut, ImpostorDistribution, Stack
from nasion.recognition.templates import Template

# Between these qualities of the poorer scan, a pair's allowed distance shrinks by this share.
_CLEAN, _CLEAN_SHARE = (0.69, 0.74), 0.25


@dataclass(frozen=True, eq=False)
class DistanceRule:
    """A pair's distance is 1 − score, times the larger of their `BackEnd.spans`.

    Noise keeps impostors apart too, and the distributions were measured with it. So two clean
    scans must be nearer, and so must fusions, which have lost their spread.

    Attributes:
        impostors: Of the log of that distance. The one that gives the higher threshold applies.
        hard_impostors: (groups, people, D) unit embeddings of generated people, kept so that their
            distribution can be measured again under another back end.
        good_quality: Below this quality the threshold rises.
    """

    back_end: BackEnd
    impostors: tuple[ImpostorDistribution, ...]
    least_quality: float
    hard_impostors: Array
    good_quality: float

    calibrated_throughout: ClassVar[bool] = False

    def stack(self, templates: Sequence[Template]) -> Stack:
        vectors = np.array([t.vector for t in templates], np.float32)
        vectors = vectors.reshape(len(templates), len(self.back_end.offset))
        quality, spread = np.reshape([(t.quality, t.spread) for t in templates], (-1, 2)).T
        allowance = np.clip(quality / self.good_quality, 1e-9, 1) / self.back_end.spans(vectors)
        clean = np.interp(quality, _CLEAN, (0, _CLEAN_SHARE))
        return Stack(vectors, np.stack([allowance, clean, spread], 1, dtype=np.float32))

    def judge(self, scores: Array, first: Stack, second: Stack, rate: float) -> tuple[Array, Array]:
        a, b = (np.moveaxis(side.traits, -1, 0) for side in (first, second))
        allowance, clean = np.minimum(a[0], b[0]), np.minimum(a[1], b[1])
        spread = np.minimum(a[2], b[2]) + 0.25 * (a[2] + b[2])
        gap = allowance * self._distance_at(rate)
        thresholds = 1 - np.maximum(np.minimum(gap * (1 - clean), gap - spread), gap / 2)
        own = np.maximum(1 - scores, 1e-7)
        logs = np.log(np.minimum(np.maximum(own / (1 - clean), own + spread), 2 * own) / allowance)
        return thresholds, np.max([each.deviate(logs) for each in self.impostors], axis=0)

    def least_scores(self, stack: Stack, rate: float) -> Array:
        return 1 - stack.traits[:, 0] * self._distance_at(rate)

    def refitted(self, back_end: BackEnd, held_out: Sequence[HeldOut]) -> "DistanceRule":
        groups, people, _ = self.hard_impostors.shape
        logs = _log_distances(self.hard_impostors.astype(np.float32), back_end)
        pairs = logs[:, *np.triu_indices(people, 1)]
        impostors = [ImpostorDistribution.of_generated(groups * people, pairs)]
        if held_out:
            real = [_log_distances(np.array([t.vector for t in raw]), b) for b, raw, _ in held_out]
            impostors.append(ImpostorDistribution.of_real(held_out, real, impostors[0].deviation))
        return replace(self, back_end=back_end, impostors=tuple(impostors))

    def _distance_at(self, rate: float) -> float:
        return float(np.exp(min(each.quantile(rate) for each in self.impostors)))


def _log_distances(embeddings: Array, back_end: BackEnd) -> Array:
    """(..., N, N) between (..., N, D) embeddings."""
    vectors = back_end.apply(embeddings)
    spans = back_end.spans(vectors)
    distances = (1 - vectors @ vectors.mT) * np.maximum(spans[..., None], spans[..., None, :])
    return np.log(np.maximum(distances, 1e-9))
