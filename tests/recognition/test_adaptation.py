from dataclasses import replace

import numpy as np
import pytest

from nasion import NasionError
from nasion.arrays import unit
from nasion.recognition.adaptation import (
    check_people,
    fit_statistics,
    look_alike_tail,
    real_tail,
    refit,
)
from nasion.recognition.calibration import Calibration, Covariances, Statistics, Tail


def people(count, scans, seed=0, nuisance=3.0):
    """Embeddings in one corner of 40 dimensions, whose first is a nuisance."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(count, scans, 40)) * np.r_[nuisance, np.full(39, 0.3)]
    embeddings = unit(5 + rng.normal(size=(count, 1, 40)) + noise).reshape(-1, 40)
    return embeddings, np.arange(count).repeat(scans)


def generated(centring):
    """A calibration whose covariances know nothing of the nuisance."""
    look_alikes = people(400, 1, seed=1)[0].reshape(10, 40, 40)
    covariances = Covariances.of(people(4000, 2, 3, 0.3)[0].reshape(100, 40, 2, 40))
    return Calibration(Statistics.neutral(40), (), look_alikes, 0.5, 0.1, centring, covariances)


def gain_along(statistics, direction):
    return np.linalg.norm(statistics.directions @ unit(direction) * statistics.gains)


def test_covariances_part_people_from_their_scans_and_from_their_group():
    rng = np.random.default_rng(0)
    shapes = (2000, 1, 1, 3), (2000, 4, 1, 3), (2000, 4, 2, 3)
    sizes = 9, (2, 1, 0), (1, 1, 3)
    found = Covariances.of(sum(map(rng.normal, (0, 0, 0), sizes, shapes)))
    np.testing.assert_allclose(found.between, np.diag([4, 1, 0]), atol=0.25)
    np.testing.assert_allclose(found.within, np.diag([1, 1, 9]), atol=0.25)
    assert np.linalg.eigvalsh(found.between).min() > -1e-6


def test_statistics_shrink_a_planted_nuisance_as_far_as_the_evidence_goes():
    nuisance, other = np.eye(40)[0] - 1 / 40, np.eye(40)[1] - np.eye(40)[2]
    few, many = (fit_statistics(*people(n, 2), generated(1.0)) for n in (3, 400))
    assert gain_along(many, nuisance) < 0.2 < 0.4 < gain_along(few, nuisance)
    assert gain_along(many, other) == pytest.approx(1, abs=0.2)
    np.testing.assert_allclose(many.offset, 40**-0.5, atol=0.03)


def test_statistics_shrink_what_does_not_tell_people_apart():
    between = np.diag(np.r_[0, np.full(39, 1e-3)])
    prior = replace(generated(1.0), covariances=Covariances(between, 1e-4 * np.eye(40)))
    statistics = fit_statistics(*people(3, 1), prior)
    assert gain_along(statistics, np.eye(40)[0] - 1 / 40) < 0.25
    assert gain_along(statistics, np.eye(40)[1] - np.eye(40)[2]) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("centring", [0.0, 0.85, 1.0])
def test_a_vector_gives_back_the_length_that_was_divided_away(centring):
    embeddings, subjects = people(20, 4)
    statistics = fit_statistics(embeddings, subjects, generated(centring))
    anywhere = np.vstack([embeddings, unit(np.random.default_rng(1).normal(size=(20, 40)))])
    whitening = (
        np.eye(40) - statistics.directions.T * (1 - statistics.gains) @ statistics.directions
    )
    expected = np.square((anywhere - statistics.offset) @ whitening).sum(axis=1)
    np.testing.assert_allclose(statistics.spans(statistics.apply(anywhere)), expected, rtol=1e-3)


@pytest.mark.parametrize("shift", [0.0, 1.0, 3.0])
def test_the_threshold_holds_on_people_far_from_those_it_was_centred_on(shift):
    calibration = refit(generated(0.85), *people(30, 6))
    rng = np.random.default_rng(2)
    turn = np.linalg.qr(np.eye(40) + 0.04 * shift * rng.normal(size=(40, 40)))[0]
    strangers = calibration.statistics.apply(
        people(600, 1, seed=2)[0] @ (turn * np.sign(turn.diagonal()))
    )
    least = calibration.threshold(0.001, strangers, np.ones(600))
    match = strangers @ strangers.T >= np.maximum.outer(least, least)
    assert np.mean(match[np.triu_indices(600, 1)]) < 0.002


def test_a_tail_is_a_log_normal_quantile():
    assert Tail("", 2, 1, mean=-2.0, deviation=0.5).gap_at(0.001) == pytest.approx(
        np.exp(-3.545), 1e-3
    )


def test_tails_hold_on_new_people():
    embeddings, subjects = people(30, 6)
    statistics = fit_statistics(embeddings, subjects, generated(0.0))
    tails = (
        real_tail(embeddings, subjects, generated(0.0), 0.0),
        look_alike_tail(generated(0.0).look_alikes, statistics),
    )
    strangers = statistics.apply(people(600, 1, seed=2)[0])
    spans = statistics.spans(strangers)
    gaps = ((1 - strangers @ strangers.T) * np.maximum.outer(spans, spans))[np.triu_indices(600, 1)]
    for tail in tails:
        assert 0.0003 < np.mean(gaps <= tail.gap_at(0.001)) < 0.003


def test_the_law_of_a_few_real_people_alone_holds_on_average():
    strangers, prior, rates = people(300, 1, seed=2)[0], generated(0.7), []
    for seed in range(10, 50):
        calibration = refit(prior, *people(4, 10, seed))
        vectors = calibration.statistics.apply(strangers)
        least = replace(calibration, tails=calibration.tails[1:]).threshold(0.001, vectors, 1.0)
        match = vectors @ vectors.T >= np.maximum.outer(least, least)
        rates.append(match[np.triu_indices(300, 1)].mean())
    assert 0.0002 < np.mean(rates) < 0.002


def test_neutral_statistics_change_nothing():
    embeddings, _ = people(2, 2)
    np.testing.assert_allclose(Statistics.neutral(40).apply(embeddings), embeddings)


def test_too_few_people_are_refused():
    with pytest.raises(NasionError, match="the dataset has 2"):
        check_people(list("aabbc"))
