"""Fit a model's statistics and threshold to a few labelled real people."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from statistics import NormalDist

import numpy as np

from nasion.arrays import Array, unit
from nasion.errors import NasionError
from nasion.recognition.calibration import Calibration, Covariances, Statistics, Tail
from nasion.recognition.model_file import describe
from nasion.recognition.recognizer import Recognizer

LEAST_PEOPLE = 3
_MOST_SCANS = 2000  # Of each split, for the tail.
# With so few people, or so few repeated scans, real noise counts as much as generated noise.
_PRIOR_PEOPLE, _PRIOR_SCANS = 2.5, 50.0
_UNFORESEEN = 0.3  # Noise in every direction, as a share of the mean variance along one.
_LEAST_WEIGHT = 0.02  # Of any direction, so that `Statistics.spans` can undo its gain.


def fit_statistics(embeddings: Array, subjects: Array, calibration: Calibration) -> Statistics:
    """Subtract part of the mean, and weigh each direction by how well it tells people apart.

    A few people say little about how people differ, so that stays as it was generated. The noise
    moves from the generated toward theirs as there are more of them.
    """
    _, person, counts = np.unique(subjects, return_inverse=True, return_counts=True)
    np.add.at(means := np.zeros((len(counts), embeddings.shape[1])), person, embeddings)
    means /= counts[:, None]
    mean, residuals, repeats = means.mean(axis=0), embeddings - means[person], np.sum(counts - 1)
    offset = (calibration.centring * mean).astype(np.float32)
    if not (generated := calibration.covariances):
        return replace(Statistics.neutral(len(mean)), offset=offset)
    noise = generated.within
    if repeats:
        trust = 1 / (1 + _PRIOR_PEOPLE / np.count_nonzero(counts > 1) + _PRIOR_SCANS / repeats)
        noise = noise + trust * (residuals.T @ residuals / repeats - noise)
    squares, axes = np.linalg.eigh(_weights(generated, noise, unit(mean)))
    gains = np.sqrt(np.maximum(squares, _LEAST_WEIGHT))
    return Statistics(offset, axes.T.astype(np.float32), gains.astype(np.float32))


def _weights(generated: Covariances, noise: Array, centre: Array) -> Array:
    """W⁻¹ − (W + B)⁻¹: how the likelihood ratio weighs a difference, for noise W and people B.

    It is scaled to leave generated people as far apart as they were, so that gaps under any two
    fits compare. Unit embeddings hardly vary along their centre, which keeps a weight of 1.
    """
    total, identity = generated.between + generated.within, np.eye(len(noise))
    noise = noise + _UNFORESEEN * total.diagonal().mean() * identity
    along = np.outer(centre, centre)
    weights = np.linalg.inv(noise) - np.linalg.inv(noise + generated.between)
    weights = (identity - along) @ weights @ (identity - along)
    return weights * total.trace() / np.sum(weights * total) + along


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


def real_tail(
    embeddings: Array, subjects: Array, calibration: Calibration, least_deviation: float
) -> Tail:
    """The law of pairs of real people, each pair scored under statistics fitted without it.

    A few people seldom include a close pair, and so understate the spread. `least_deviation` is
    that of a population large enough to show it.
    """
    people = np.unique(subjects)
    rng = np.random.default_rng(0)
    if len(people) <= 8:
        splits = [np.array(pair) for pair in combinations(people, 2)]
    else:
        splits = [part for _ in range(4) for part in np.array_split(rng.permutation(people), 4)]
    gaps = []
    for split in splits:
        held = np.isin(subjects, split)
        statistics = fit_statistics(embeddings[~held], subjects[~held], calibration)
        rows = rng.permutation(np.flatnonzero(held))[:_MOST_SCANS]
        gaps.append(_log_gaps(embeddings[rows], statistics)[subjects[rows, None] < subjects[rows]])
    pooled = np.concatenate(gaps)
    # With many people, the pairs themselves show whether the near tail is longer than a normal one.
    near = (np.quantile(pooled, 1e-3) - pooled.mean()) / NormalDist().inv_cdf(1e-3)
    deviation = max(pooled.std(), near, least_deviation)
    # The mean is uncertain too, and about half of a gap's variance belongs to the two people.
    deviation *= (1 + 0.5 / (len(people) - 1)) ** 0.5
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
    statistics = fit_statistics(embeddings, labels, calibration)
    generated = look_alike_tail(calibration.look_alikes, statistics)
    tails = generated, real_tail(embeddings, labels, calibration, generated.deviation)
    return replace(calibration, statistics=statistics, tails=tails, spanned=True)


def adapted(recognizer: Recognizer, embeddings: Array, subjects: Sequence[str]) -> Recognizer:
    """The same network, calibrated on real people's embeddings from its `run_network`."""
    calibration = refit(recognizer.description.calibration, unit(embeddings), subjects)
    model = describe(
        recognizer.model_bytes, replace(recognizer.description, calibration=calibration)
    )
    return Recognizer(model, false_match_rate=recognizer.false_match_rate)
