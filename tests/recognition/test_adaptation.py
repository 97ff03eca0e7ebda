from dataclasses import replace

import numpy as np
import pytest

from nasion import NasionError, Template
from nasion.arrays import unit
from nasion.recognition import Decision
from nasion.recognition.adaptation import check_people, refit
from nasion.recognition.back_end import BackEnd, Covariances
from nasion.recognition.rules.distance import DistanceRule
from nasion.recognition.rules.rule import ImpostorDistribution


def people(count, scans, seed=0, nuisance=3.0):
    """Embeddings in one corner of 40 dimensions, whose first is a nuisance."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(count, scans, 40)) * np.r_[nuisance, np.full(39, 0.3)]
    embeddings = unit(5 + rng.normal(size=(count, 1, 40)) + noise).reshape(-1, 40)
    return embeddings, np.arange(count).repeat(scans)


def generated(centring):
    """A back end whose covariances know nothing of the nuisance."""
    covariances = Covariances.of(people(4000, 2, 3, 0.3)[0].reshape(100, 40, 2, 40))
    return BackEnd.neutral(40, centring, covariances)


def fitted_rule(centring, embeddings, subjects):
    hard = people(400, 1, seed=1)[0].reshape(10, 40, 40)
    rule = DistanceRule(generated(centring), (), 0.1, hard, 0.5)
    return refit(rule, [Template(vector, 0.6, "") for vector in embeddings], subjects)


def false_match_rate(rule, embeddings):
    templates = [Template(vector, 0.6, "") for vector in rule.back_end.apply(embeddings)]
    match = Decision(rule, "", 0.001).compare_all(templates, templates).match
    return match[np.triu_indices(len(match), 1)].mean()


def gain_along(back_end, direction):
    return np.linalg.norm(back_end.directions @ unit(direction) * back_end.gains)


def test_covariances_part_people_from_their_scans_and_from_their_group():
    rng = np.random.default_rng(0)
    shapes = (2000, 1, 1, 3), (2000, 4, 1, 3), (2000, 4, 2, 3)
    sizes = 9, (2, 1, 0), (1, 1, 3)
    found = Covariances.of(sum(map(rng.normal, (0, 0, 0), sizes, shapes)))
    np.testing.assert_allclose(found.between, np.diag([4, 1, 0]), atol=0.25)
    np.testing.assert_allclose(found.within, np.diag([1, 1, 9]), atol=0.25)
    assert np.linalg.eigvalsh(found.between).min() > -1e-6


def test_whitening_shrinks_a_planted_nuisance_as_far_as_the_evidence_goes():
    nuisance, other = np.eye(40)[0] - 1 / 40, np.eye(40)[1] - np.eye(40)[2]
    few, many = (generated(1.0).fitted(*people(n, 2)) for n in (3, 400))
    assert gain_along(many, nuisance) < 0.2 < 0.4 < gain_along(few, nuisance)
    assert gain_along(many, other) == pytest.approx(1, abs=0.2)
    np.testing.assert_allclose(many.offset, 40**-0.5, atol=0.03)


def test_whitening_shrinks_what_does_not_tell_people_apart():
    between = np.diag(np.r_[0, np.full(39, 1e-3)])
    prior = replace(generated(1.0), covariances=Covariances(between, 1e-4 * np.eye(40)))
    back_end = prior.fitted(*people(3, 1))
    assert gain_along(back_end, np.eye(40)[0] - 1 / 40) < 0.25
    assert gain_along(back_end, np.eye(40)[1] - np.eye(40)[2]) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("centring", [0.0, 0.85, 1.0])
def test_a_vector_gives_back_the_length_that_was_divided_away(centring):
    embeddings, subjects = people(20, 4)
    back_end = generated(centring).fitted(embeddings, subjects)
    anywhere = np.vstack([embeddings, unit(np.random.default_rng(1).normal(size=(20, 40)))])
    whitening = np.eye(40) - back_end.directions.T * (1 - back_end.gains) @ back_end.directions
    expected = np.square((anywhere - back_end.offset) @ whitening).sum(axis=1)
    np.testing.assert_allclose(back_end.spans(back_end.apply(anywhere)), expected, rtol=1e-3)


@pytest.mark.parametrize("shift", [0.0, 1.0, 3.0])
def test_the_threshold_holds_on_people_far_from_those_it_was_centred_on(shift):
    rng = np.random.default_rng(2)
    turn = np.linalg.qr(np.eye(40) + 0.04 * shift * rng.normal(size=(40, 40)))[0]
    strangers = people(600, 1, seed=2)[0] @ (turn * np.sign(turn.diagonal()))
    assert false_match_rate(fitted_rule(0.85, *people(30, 6)), strangers) < 0.002


def test_an_impostor_distribution_is_normal():
    distribution = ImpostorDistribution("", 2, 1, mean=-2.0, deviation=0.5)
    assert distribution.quantile(0.001) == pytest.approx(-3.545, 1e-3)


def test_each_impostor_distribution_holds_on_new_people():
    rule = fitted_rule(0.0, *people(30, 6))
    for one in rule.impostors:
        alone = replace(rule, impostors=(one,))
        assert 0.0003 < false_match_rate(alone, people(600, 1, seed=2)[0]) < 0.003


def test_the_distribution_of_a_few_real_people_alone_holds_on_average():
    rules = (fitted_rule(0.7, *people(4, 10, seed)) for seed in range(10, 50))
    strangers = people(300, 1, seed=2)[0]
    rates = [false_match_rate(replace(r, impostors=r.impostors[1:]), strangers) for r in rules]
    assert 0.0002 < np.mean(rates) < 0.002


def test_a_back_end_without_covariances_only_centres():
    embeddings, subjects = people(20, 3)
    back_end = BackEnd.neutral(40, 0.5, None)
    np.testing.assert_allclose(back_end.apply(embeddings), embeddings)
    centred = unit(embeddings - 0.5 * embeddings.mean(axis=0))
    np.testing.assert_allclose(
        back_end.fitted(embeddings, subjects).apply(embeddings), centred, atol=1e-6
    )


def test_too_few_people_are_refused():
    with pytest.raises(NasionError, match="the dataset has 2"):
        check_people(list("aabbc"))
