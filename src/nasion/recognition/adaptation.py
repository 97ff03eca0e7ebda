"""Fit a model's statistics and threshold to a few labelled real people."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from statistics import NormalDist

import numpy as np

from nasion.arrays import Array
from nasion.errors import NasionError
from nasion.recognition.calibration import Calibration, Statistics, Tail, unit
from nasion.recognition.model_file import describe
from nasion.recognition.recognizer import Recognizer

LEAST_PEOPLE = 3
_DIRECTIONS = 64
# With so many people, their covariance counts as much as the network's own. Trusting five people
# more than this lost true matches for the sixth, and on the unseen population.
_PRIOR_PEOPLE = 18.0
_MOST_SCANS = 2000  # Of each split, for the tail.


def fit_statistics(embeddings: Array, subjects: Array, centring: float) -> Statistics:
    """Subtract part of the mean, and shrink the directions in which one person's scans vary.

    The within-person covariance is mixed with the identity, since training on generated people
    has already made it roughly that; few people therefore move the embedding only a little.
    """
    _, person, counts = np.unique(subjects, return_inverse=True, return_counts=True)
    np.add.at(means := np.zeros((len(counts), embeddings.shape[1])), person, embeddings)
    means /= counts[:, None]
    residuals = embeddings - means[person]
    variances, directions = np.linalg.eigh(residuals.T @ residuals)
    variances *= np.count_nonzero(counts > 1) / _PRIOR_PEOPLE / max(variances.mean(), 1e-30)
    gains = (1 + variances[::-1]) ** -0.5
    kept = min(_DIRECTIONS, len(gains) - 1)
    parts = centring * means.mean(axis=0), directions.T[::-1][:kept], gains[:kept] / gains[kept]
    return Statistics(*(part.astype(np.float32) for part in parts))


def _log_gaps(embeddings: Array, statistics: Statistics) -> Array:
    """(..., N, N) logs of the gaps between (..., N, D) embeddings."""
    vectors = statistics.apply(embeddings)
    spans = statistics.spans(vectors)
    gaps = (1 - vectors @ vectors.mT) * np.maximum(spans[..., None], spans[..., None, :])
    return np.log(np.maximum(gaps, 1e-9))


def look_alike_tail(look_alikes: Array, statistics: Statistics) -> Tail:
    """The law through the 0.1% and 5% points of the pairs within each generated group."""
    groups, people, _ = look_alikes.shape
    gaps = _log_gaps(look_alikes.astype(np.float32), statistics)[:, *np.triu_indices(people, 1)]
    shares = (0.001, 0.05)
    deviation, mean = np.polyfit([*map(NormalDist().inv_cdf, shares)], np.quantile(gaps, shares), 1)
    return Tail("generated look-alikes", groups * people, gaps.size, float(mean), float(deviation))


def real_tail(embeddings: Array, subjects: Array, centring: float) -> Tail:
    """The law of pairs of real people, each pair scored under statistics fitted without it."""
    people = np.unique(subjects)
    rng = np.random.default_rng(0)
    if len(people) <= 8:
        splits = [np.array(pair) for pair in combinations(people, 2)]
    else:
        splits = [part for _ in range(4) for part in np.array_split(rng.permutation(people), 4)]
    gaps = []
    for split in splits:
        held = np.isin(subjects, split)
        statistics = fit_statistics(embeddings[~held], subjects[~held], centring)
        rows = rng.permutation(np.flatnonzero(held))[:_MOST_SCANS]
        gaps.append(_log_gaps(embeddings[rows], statistics)[subjects[rows, None] < subjects[rows]])
    pooled = np.concatenate(gaps)
    # Few people may understate the spread by chance, so it is raised by one standard error.
    # With many, the pairs themselves show whether the near tail is longer than a normal one.
    near = (np.quantile(pooled, 1e-3) - pooled.mean()) / NormalDist().inv_cdf(1e-3)
    deviation = max(pooled.std() * (1 + (2 * len(people)) ** -0.5), near)
    return Tail("real people", len(people), len(pooled), float(pooled.mean()), float(deviation))


def check_people(subjects: Sequence[str], least: int = LEAST_PEOPLE) -> None:
    """Refuse a dataset that is too small to fit to, given the person of each usable scan."""
    repeated = np.count_nonzero(np.unique(subjects, return_counts=True)[1] > 1)
    if repeated < least:
        raise NasionError(
            f"At least {least} people with two or more usable scans each are needed, and "
            f"the dataset has {repeated}. Depth frames are usable only with --camera."
        )


def refit(calibration: Calibration, embeddings: Array, subjects: Sequence[str]) -> Calibration:
    """The calibration with statistics and tails from these real people, and no earlier ones."""
    check_people(subjects)
    labels = np.unique(subjects, return_inverse=True)[1]
    statistics = fit_statistics(embeddings, labels, calibration.centring)
    tails = (
        look_alike_tail(calibration.look_alikes, statistics),
        real_tail(embeddings, labels, calibration.centring),
    )
    return replace(calibration, statistics=statistics, tails=tails, spanned=True)


def adapted(recognizer: Recognizer, embeddings: Array, subjects: Sequence[str]) -> Recognizer:
    """The same network, calibrated on real people's embeddings from its `run_network`."""
    calibration = refit(recognizer.description.calibration, unit(embeddings), subjects)
    model = describe(
        recognizer.model_bytes, replace(recognizer.description, calibration=calibration)
    )
    return Recognizer(model, false_match_rate=recognizer.false_match_rate)
