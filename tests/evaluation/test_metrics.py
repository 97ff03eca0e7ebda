import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from nasion.evaluation.metrics import Roc, cmc, open_set_roc, rank1, ranks

NAN, INF = np.nan, np.inf
tied_scores = st.lists(st.integers(-5, 5).map(float), min_size=1, max_size=40)


@given(tied_scores, tied_scores, st.sampled_from([0, 0.01, 0.1, 0.25, 0.5]))
def test_the_curve_agrees_with_scikit_learn(genuine, impostor, rate):
    labels, scores = [1] * len(genuine) + [0] * len(impostor), genuine + impostor
    false, true, thresholds = sk.roc_curve(labels, scores, drop_intermediate=False)
    roc = Roc.from_scores(genuine, impostor)
    np.testing.assert_allclose(roc.false_rate[:-1], false)
    np.testing.assert_allclose(roc.true_rate[:-1], true)
    np.testing.assert_array_equal(roc.thresholds[:-1], thresholds)
    assert roc.auc() == pytest.approx(sk.roc_auc_score(labels, scores))
    assert roc.verification_rate(rate) == pytest.approx(true[false <= rate].max())
    assert np.mean(np.array(impostor) >= roc.threshold_at(rate)) <= rate


def test_det_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    genuine, impostor = rng.normal(1, 1, 80).round(1), rng.normal(0, 1, 300).round(1)
    false, missed, thresholds = sk.det_curve([1] * 80 + [0] * 300, np.r_[genuine, impostor])
    roc = Roc.from_scores(genuine, impostor)
    shared = np.isin(roc.thresholds, thresholds)
    np.testing.assert_allclose(roc.false_rate[shared][::-1], false)
    np.testing.assert_allclose(1 - roc.true_rate[shared][::-1], missed, atol=1e-12)


@pytest.mark.parametrize(
    ("genuine", "impostor", "eer", "auc"),
    [
        ([3, 4], [1, 2], 0, 1),
        ([1, 2], [3, 4], 1, 0),
        ([1, 1], [1, 1, 1], 0.5, 0.5),
        ([2, 5, 6, 7], [0, 1, 1, 3], 0.25, 15 / 16),
        ([1, 2], [0, 1], 0.25, 7 / 8),  # The tie is a line from (0, 1/2) to (1/2, 1).
        ([5, 5, 5, NAN], [0, 1], 0.25, 0.75),
    ],
)
def test_worked_cases(genuine, impostor, eer, auc):
    roc = Roc.from_scores(genuine, impostor)
    assert (roc.eer(), roc.auc()) == pytest.approx((eer, auc))


def test_failed_scans_are_misses_and_do_not_dilute_false_matches():
    roc = Roc.from_scores([0.9, NAN], [0.95, 0.1, NAN, NAN])
    assert (roc.genuine, roc.impostor) == (2, 2)
    assert [roc.verification_rate(rate) for rate in (0.25, 0.5, 1)] == [0, 0.5, 0.5]


def test_a_rate_needs_enough_impostor_pairs():
    assert Roc.from_scores([1], np.zeros(1000)).supports(1e-3)
    assert not Roc.from_scores([1], np.zeros(999)).supports(1e-3)
    assert not Roc.from_scores([], np.zeros(1000)).supports(1e-3)


def test_cmc_agrees_with_scikit_learn():
    rng = np.random.default_rng(1)
    scores, people = rng.random((200, 12)), rng.integers(12, size=200)
    expected = [sk.top_k_accuracy_score(people, scores, k=k) for k in range(1, 12)]
    np.testing.assert_allclose(cmc(ranks(scores, people, np.arange(12)), 11), expected)


def test_ranks_count_people_and_ties_count_against():
    gallery = ["ann", "bob", "bob", "cy"]
    probes = ["ann", "ann", "bob", "cy", "ann", "stranger"]
    scores = np.array(
        [
            [0.5, 0.9, 0.8, 0.1],  # Both of Bob's entries are ahead, but he is one person.
            [0.5, 0.1, 0.1, 0.5],
            [0.5, 0.1, 0.6, NAN],
            [0.5, 0.1, 0.6, NAN],
            [NAN, NAN, NAN, NAN],
            [0.9, 0.1, 0.1, 0.1],
        ]
    )
    assert ranks(scores, probes, gallery).tolist() == [2, 2, 1, INF, INF, INF]
    assert rank1(scores, probes, gallery) == 1 / 5


def test_a_search_that_puts_another_first_is_missed_at_every_threshold():
    roc = open_set_roc(np.array([0.9, 0.8, 0.3, 0.95]), np.array([1, 1, 1, 2]), np.array([0.5, 0]))
    assert 1 - roc.verification_rate(0) == 0.5
    assert 1 - roc.verification_rate(0.5) == 0.25
