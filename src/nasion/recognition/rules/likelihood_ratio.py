"""The rule for a network that gives variances: a likelihood ratio test of each pair.

Let d be the difference of two embeddings after the back end. Its k-th number has the variance
s_k if they show one person, the sum of the two scans' `Template.variances`. For impostors it has
t more, the sum of their `Template.impostor_variance`. The log-likelihood ratio of two such
Gaussians falls with Σ w_k d_k², where w_k = 1/s_k − 1/(s_k + t). So a part of the face that either
scan saw badly counts for little. The statistic is

    log(Σ w_k d_k² / (t Σ w_k)),

which is near zero for hard impostors however well they were seen. Real errors are neither
Gaussian nor independent, so its impostor distribution is measured, not derived.

A wrong focal length moves an embedding along one direction. The distance is also taken with up to
`_MOST_LOG_SIZE` of that removed, and counts `SIZE_PENALTY` times; the smaller of the two applies.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from nasion.arrays import Array
from nasion.geometry.jit import kernel
from nasion.recognition.back_end import BackEnd
from nasion.recognition.rules.rule import HeldOut, ImpostorDistribution, Stack
from nasion.recognition.templates import Template

SIZE_PENALTY = 1.1
_MOST_LOG_SIZE = 0.12
_MOST_LENIENCY = 4.0  # Weights and size together forgive at most this factor of plain distance.
_SCATTER_SLOPE, _MOST_SCATTER = 1.3, 0.25
_OUTSIZE_SLOPE = 5.0
_SMALL, _LARGE = -0.13, 0.05  # Log sizes. Enlarged faces crowd together sooner than shrunken ones.
_POOR_POWER = 2.0
_LEAST_DISTANCE = 1e-5  # Of 1 − score, so that a template can be compared with itself.


@dataclass(frozen=True, eq=False)
class LikelihoodRatioRule:
    """See the module.

    Attributes:
        impostors: Of the statistic. The one that gives the higher threshold applies.
        hard_impostors: (groups, people, 2 D + 1) generated people's embeddings, and the logs of
            their variances, kept so that they can be measured again under another back end.
        size_axis: (D,) the change of an embedding with the log of the face's width and height.
        usual_impostor_variance: The most that is trusted: about the hard impostors' median.
    """

    back_end: BackEnd
    impostors: tuple[ImpostorDistribution, ...]
    least_quality: float
    hard_impostors: Array
    size_axis: Array
    usual_impostor_variance: float

    calibrated_throughout: ClassVar[bool] = True

    def stack(self, templates: Sequence[Template]) -> Stack:
        """The traits are the variances, the impostor variance that is trusted, and the span.

        That is never more than the usual one, since what sets clean generated faces further apart
        is fine detail, which other people may lack. For a poor scan it falls faster than the
        network says, since few patches then carry the weight, and chance agreement is likelier. It
        is less for a fusion, whose lost scatter had also kept impostors apart; and for a face of
        an unusual size, as a wrong camera gives, where embeddings crowd together.
        """
        size = len(self.size_axis)
        vectors = np.array([t.vector for t in templates], np.float32).reshape(-1, size)
        variances = np.array([t.variances for t in templates], np.float32).reshape(-1, size)
        own, spreads = np.reshape([(t.impostor_variance, t.spread) for t in templates], (-1, 2)).T
        spans = self.back_end.spans(vectors)
        scatter = np.minimum(2 * spreads * spans / (size * own), _MOST_SCATTER)
        log_sizes = np.sqrt(spans) * (vectors @ self._ruler) - self._usual_size
        outsize = np.abs(log_sizes - np.clip(log_sizes, _SMALL, _LARGE))
        ratio = own / self.usual_impostor_variance
        trusted = self.usual_impostor_variance * np.minimum(ratio, 1) ** _POOR_POWER
        trusted *= np.exp(-_SCATTER_SLOPE * scatter - _OUTSIZE_SLOPE * outsize)
        return Stack(vectors, np.column_stack([variances, trusted, spans]).astype(np.float32))

    def judge(self, scores: Array, first: Stack, second: Stack, rate: float) -> tuple[Array, Array]:
        statistics = self.statistics(scores, first, second)
        limit = min(each.quantile(rate) for each in self.impostors)
        # The score at which this pair's statistic would reach the limit.
        thresholds = 1 - np.maximum(1 - scores, _LEAST_DISTANCE) * np.exp(limit - statistics)
        return thresholds, np.max([each.deviate(statistics) for each in self.impostors], axis=0)

    def least_scores(self, stack: Stack, rate: float) -> Array:
        limit = min(each.quantile(rate) for each in self.impostors)
        usual = len(self.size_axis) * stack.traits[:, -2] / stack.traits[:, -1]
        return 1 - _MOST_LENIENCY * usual * np.exp(limit, dtype=np.float32)

    def statistics(self, scores: Array, first: Stack, second: Stack) -> Array:
        """The statistic of each pair, for two stacks that broadcast to the shape of `scores`."""
        sides = (_flat(side, scores.shape) for side in (first, second))
        return _statistics(scores.ravel(), *next(sides), *next(sides), self._axis).reshape(
            scores.shape
        )

    def of_raw(self, first: Sequence[Template], second: Sequence[Template]) -> Array:
        """(N, M) statistics between templates that the back end has not been applied to."""
        a, b = (self.stack(self.back_end.applied_to(side)) for side in (first, second))
        return self.statistics(a.vectors @ b.vectors.T, a[:, None], b)

    def refitted(self, back_end: BackEnd, held_out: Sequence[HeldOut]) -> "LikelihoodRatioRule":
        rule, (groups, people, _) = replace(self, back_end=back_end), self.hard_impostors.shape
        unpacked = ([*map(unpack, group)] for group in self.hard_impostors.astype(np.float32))
        pairs = np.array([rule.of_raw(own, own)[np.triu_indices(people, 1)] for own in unpacked])
        impostors = [ImpostorDistribution.of_generated(groups * people, pairs)]
        if held_out:
            real = [replace(self, back_end=b).of_raw(raw, raw) for b, raw, _ in held_out]
            impostors.append(ImpostorDistribution.of_real(held_out, real, impostors[0].deviation))
        return replace(rule, impostors=tuple(impostors))

    @cached_property
    def _axis(self) -> Array:
        return self.back_end.scaled(self.size_axis, self.back_end.gains).astype(np.float32)

    @cached_property
    def _ruler(self) -> Array:
        """From a vector times the root of its span, to the log of the face's size."""
        return self._axis / (self._axis @ self._axis)

    @cached_property
    def _usual_size(self) -> float:
        back_end, first = self.back_end, self.hard_impostors[:, 0, : len(self.size_axis)]
        centre = first.mean(axis=0, dtype=np.float32) - back_end.offset
        return float(back_end.scaled(centre, back_end.gains) @ self._ruler)


def _flat(stack: Stack, shape: tuple[int, ...]) -> tuple[Array, Array, Array]:
    """The row of each pair of that shape in the stack; and its vectors and traits, by row."""
    vectors = np.ascontiguousarray(stack.vectors).reshape(-1, stack.vectors.shape[-1])
    traits = np.ascontiguousarray(stack.traits).reshape(-1, stack.traits.shape[-1])
    rows = np.empty(shape, np.int32)
    rows[...] = np.arange(len(vectors)).reshape(stack.vectors.shape[:-1])
    return rows.ravel(), vectors, traits


def pack(raw: Template) -> Array:
    """A row of `hard_impostors`."""
    return np.r_[raw.vector, np.log(raw.variances), np.log(raw.impostor_variance)].astype("f2")


def unpack(row: Array) -> Template:
    vector, logs = np.split(row[:-1], 2)
    return Template(vector, 1.0, "", variances=np.exp(logs), impostor_variance=np.exp(row[-1]))


@kernel
def _statistics(
    scores: Array,
    rows_a: Array,
    vectors_a: Array,
    traits_a: Array,
    rows_b: Array,
    vectors_b: Array,
    traits_b: Array,
    axis: Array,
) -> Array:
    size, one = len(axis), np.float32(1)
    values = np.empty(len(scores), np.float32)
    for pair in range(len(scores)):
        x, a = vectors_a[rows_a[pair]], traits_a[rows_a[pair]]
        y, b = vectors_b[rows_b[pair]], traits_b[rows_b[pair]]
        impostor_a, span_a, impostor_b, span_b = a[size], a[size + 1], b[size], b[size + 1]
        length_a, length_b, t = np.sqrt(span_a), np.sqrt(span_b), impostor_a + impostor_b
        weights = squares = along = axis_squares = np.float32(0)
        for k in range(size):
            s, d = a[k] + b[k], length_a * x[k] - length_b * y[k]
            w = t / (s * (s + t))
            weights, squares = weights + w, squares + w * d * d
            along, axis_squares = along + w * d * axis[k], axis_squares + w * axis[k] * axis[k]
        shift = min(max(along / axis_squares, -_MOST_LOG_SIZE), _MOST_LOG_SIZE)
        resized = squares - shift * (2 * along - shift * axis_squares)
        distance = min(squares, SIZE_PENALTY * resized) / (weights * t)

        # What the plain distance alone would give, on the scale of the side that it strains more.
        plain = max(one - scores[pair], _LEAST_DISTANCE) / size
        plain *= max(span_a / impostor_a, span_b / impostor_b)
        distance = max(
            distance, plain if scores[pair] > 1 - _LEAST_DISTANCE else plain / _MOST_LENIENCY
        )
        values[pair] = np.log(distance)
    return values
