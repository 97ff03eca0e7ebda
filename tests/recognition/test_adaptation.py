import numpy as np
import pytest

from nasion import NasionError
from nasion.recognition.adaptation import (
    check_people,
    fit_statistics,
    look_alike_tail,
    real_tail,
    refit,
)
from nasion.recognition.calibration import Calibration, Statistics, Tail, unit


def people(count, scans, seed=0):
    """Embeddings in one corner of 40 dimensions, whose first is a nuisance."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(count, scans, 40)) * np.r_[3, np.full(39, 0.3)]
    embeddings = unit(5 + rng.normal(size=(count, 1, 40)) + noise).reshape(-1, 40)
    return embeddings, np.arange(count).repeat(scans)


def test_statistics_shrink_a_planted_nuisance():
    statistics = fit_statistics(*people(200, 4), centring=1.0)
    assert abs(statistics.directions[0, 0]) > 0.97
    assert statistics.gains[0] < 0.15 < 0.6 < statistics.gains[1:].min()
    np.testing.assert_allclose(statistics.offset, 40**-0.5, atol=0.03)


@pytest.mark.parametrize("centring", [0.0, 0.85, 1.0])
def test_a_vector_gives_back_the_length_that_was_divided_away(centring):
    embeddings, subjects = people(20, 4)
    statistics = fit_statistics(embeddings, subjects, centring)
    anywhere = np.vstack([embeddings, unit(np.random.default_rng(1).normal(size=(20, 40)))])
    whitening = (
        np.eye(40) - statistics.directions.T * (1 - statistics.gains) @ statistics.directions
    )
    expected = np.square((anywhere - statistics.offset) @ whitening).sum(axis=1)
    np.testing.assert_allclose(statistics.spans(statistics.apply(anywhere)), expected, rtol=1e-3)


@pytest.mark.parametrize("shift", [0.0, 1.0, 3.0])
def test_the_threshold_holds_on_people_far_from_those_it_was_centred_on(shift):
    look_alikes = people(400, 1, seed=1)[0].reshape(10, 40, 40)
    first = Calibration(Statistics.neutral(40), (), look_alikes, 0.5, 0.1, centring=0.85)
    embeddings, subjects = people(30, 6)
    calibration = refit(first, embeddings, subjects)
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
    statistics = fit_statistics(embeddings, subjects, 0.0)
    tails = (
        real_tail(embeddings, subjects, 0.0),
        look_alike_tail(people(400, 1, seed=1)[0].reshape(10, 40, 40), statistics),
    )
    strangers = statistics.apply(people(600, 1, seed=2)[0])
    spans = statistics.spans(strangers)
    gaps = ((1 - strangers @ strangers.T) * np.maximum.outer(spans, spans))[np.triu_indices(600, 1)]
    for tail in tails:
        assert 0.0003 < np.mean(gaps <= tail.gap_at(0.001)) < 0.003


def test_neutral_statistics_change_nothing():
    embeddings, _ = people(2, 2)
    np.testing.assert_allclose(Statistics.neutral(40).apply(embeddings), embeddings)


def test_too_few_people_are_refused():
    with pytest.raises(NasionError, match="the dataset has 2"):
        check_people(list("aabbc"))
