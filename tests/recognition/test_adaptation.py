import numpy as np
import pytest

from nasion import NasionError
from nasion.recognition.adaptation import check_people, fit_statistics, look_alike_tail, real_tail
from nasion.recognition.calibration import Statistics, Tail, unit


def people(count, scans, seed=0):
    """Embeddings in one corner of 40 dimensions, whose first is a nuisance."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(count, scans, 40)) * np.r_[3, np.full(39, 0.3)]
    embeddings = unit(5 + rng.normal(size=(count, 1, 40)) + noise).reshape(-1, 40)
    return embeddings, np.arange(count).repeat(scans)


def test_statistics_shrink_a_planted_nuisance():
    statistics = fit_statistics(*people(200, 4), centring=1.0)
    assert abs(statistics.directions[0, 0]) > 0.97
    assert statistics.gains[0] < 0.3 < 0.8 < statistics.gains[1:].min()
    np.testing.assert_allclose(statistics.offset, 40**-0.5, atol=0.03)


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
    gaps = 1 - (strangers @ strangers.T)[np.triu_indices(600, 1)]
    for tail in tails:
        assert 0.0003 < np.mean(gaps <= tail.gap_at(0.001)) < 0.003


def test_neutral_statistics_change_nothing():
    embeddings, _ = people(2, 2)
    np.testing.assert_allclose(Statistics.neutral(40).apply(embeddings), embeddings)


def test_too_few_people_are_refused():
    with pytest.raises(NasionError, match="the dataset has 2"):
        check_people(list("aabbc"))
