"""The likelihood ratio rule and the decision, on Gaussian people whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest

from nasion import MixtureError, Template
from nasion.arrays import unit
from nasion.recognition import Decision
from nasion.recognition.back_end import BackEnd
from nasion.recognition.decision import SHORTLIST
from nasion.recognition.rules.likelihood_ratio import LikelihoodRatioRule, pack
from nasion.recognition.templates import fuse

SIZE, BETWEEN, NOISE = 32, 4e-4, 2e-5
CENTRE, AXIS = np.eye(SIZE, dtype=np.float32)[[0, 1]]
LEFT = np.arange(SIZE) < SIZE // 2


def people(count, rng, spread=1.0):
    return CENTRE + rng.normal(0, spread * BETWEEN**0.5, (count, SIZE))


def scan(person, rng, hidden=False):
    """A scan whose variances are true. What is hidden is all noise."""
    variances = np.where(hidden, 10 * BETWEEN, np.full(SIZE, NOISE)).astype(np.float32)
    vector = unit(person + rng.normal(0, variances**0.5) * (1 - CENTRE)).astype(np.float32)
    return Template(vector, 0.7, "", variances=variances, impostor_variance=BETWEEN + NOISE)


def scans(everyone, rng):
    return [scan(person, rng) for person in everyone]


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture(scope="module")
def decision():
    rng = np.random.default_rng(0)
    hard = np.array([[*map(pack, scans(people(100, rng), rng))] for _ in range(20)])
    back_end = BackEnd.neutral(SIZE, 0.0, None)
    rule = LikelihoodRatioRule(back_end, (), 0.3, hard, 2 * AXIS, BETWEEN + NOISE)
    return Decision(rule.refitted(back_end, ()), "", 1e-3)


def named(decision, probes, gallery):
    vectors, names = np.array([template.vector for template in gallery]), []
    for probe in probes:
        best = np.argsort(-vectors @ probe.vector)[:SHORTLIST]
        found = decision.search(probe, [gallery[row] for row in best], len(gallery)).named
        names.append(-1 if found is None else best[found])
    return np.array(names)


def test_the_statistic_is_the_weighted_distance_of_its_equation(decision, rng):
    first, second = scan(people(1, rng)[0], rng, LEFT), scan(people(1, rng)[0], rng)
    rule = replace(decision.rule, size_axis=1e3 * CENTRE)
    s, t = first.variances + second.variances, 2 * (BETWEEN + NOISE)
    mean = np.average(np.square(first.vector - second.vector), weights=1 / s - 1 / (s + t))
    assert rule.of_raw([first], [second])[0, 0] == pytest.approx(np.log(mean / t), abs=1e-4)


@pytest.mark.parametrize("rate", [1e-2, 1e-3])
def test_strangers_match_at_the_promised_rate(decision, rng, rate):
    first, second = (scans(people(400, rng), rng) for _ in range(2))
    results = replace(decision, false_match_rate=rate).compare_all(first, second)
    assert rate / 2 < results.match.mean() < 1.5 * rate
    np.testing.assert_array_equal(results.match, results.false_match_probability <= rate)


def test_no_threshold_is_below_the_floor_and_a_failed_scan_matches_nothing(decision, rng):
    everyone = people(40, rng)
    seen = [scan(person, rng, rng.random(SIZE) < 0.4) for person in everyone.repeat(2, axis=0)]
    results = decision.compare_all([*seen, None], seen)
    assert (results.threshold[:-1] >= decision.least_scores(seen) - 1e-6).all()
    assert not results.match[-1].any()
    assert results[3, 8].threshold == pytest.approx(decision.compare(seen[3], seen[8]).threshold)


def test_what_one_scan_could_not_see_does_not_count_against_it(decision, rng):
    everyone = people(200, rng)
    clear, partly = scans(everyone, rng), [scan(p, rng, np.arange(SIZE) > 28) for p in everyone]
    unaware = [replace(template, variances=clear[0].variances) for template in partly]
    assert decision.compare_pairs(clear, partly).match.mean() > 0.9
    assert decision.compare_pairs(clear, unaware).match.mean() < 0.5


def test_a_change_of_size_is_forgiven_up_to_its_limit(decision, rng):
    everyone = people(100, rng)
    gallery, resized = scans(everyone, rng), scans(everyone + 0.11 * AXIS, rng)
    assert decision.compare_pairs(gallery, resized).match.mean() > 0.9
    assert not decision.compare_pairs(gallery, scans(everyone + 0.11 * AXIS[::-1], rng)).match.all()
    assert not decision.compare_pairs(gallery, scans(everyone + 0.5 * AXIS, rng)).match.any()


def test_fusion_takes_each_side_from_the_frame_that_saw_it(rng):
    [person] = people(1, rng)
    halves = [scan(person, rng, LEFT), scan(person, rng, ~LEFT)]
    fused = fuse(halves)
    assert np.mean(np.square(fused.vector - unit(person))) < 2 * NOISE
    np.testing.assert_allclose(fused.variances, NOISE, rtol=1)
    stored = Template.from_bytes(fused.to_bytes(), "")
    assert (stored.frames, stored.impostor_variance) == (2, pytest.approx(BETWEEN + NOISE))
    np.testing.assert_array_equal(stored.variances, fused.variances)


@pytest.mark.parametrize("spread", [1.0, 0.75])
def test_a_search_keeps_its_rate_even_where_the_gallery_is_close_knit(decision, rng, spread):
    lenient = replace(decision, false_match_rate=0.02)
    gallery, strangers = (scans(people(500, rng, spread), rng) for _ in range(2))
    assert np.mean(named(lenient, strangers, gallery) >= 0) <= 0.03


def test_people_who_resemble_nobody_do_not_raise_the_threshold(decision, rng):
    own, far = people(1, rng), scans(people(SHORTLIST, rng, 3.0), rng)
    probe, mate = scans(own.repeat(2, axis=0), rng)
    search = decision.search(probe, [mate, *far], 100_000)
    assert search.named == 0
    assert search.comparisons[0].threshold == pytest.approx(
        decision.compare(probe, mate, 7).threshold, abs=1e-3
    )


def test_two_people_who_match_about_equally_are_not_named(decision, rng):
    probe, twin = scans(people(1, rng).repeat(2, axis=0), rng)
    search = decision.search(probe, [twin, twin], 2)
    assert (search.named, search.ambiguous) == (None, True)


@pytest.mark.parametrize("counts", [(1, 1), (3, 3), (3, 2), (1, 1, 1), (2, 1, 1)])
def test_a_mixture_is_refused_with_its_groups(decision, rng, counts):
    with pytest.raises(MixtureError) as refusal:
        decision.fuse(scans(people(len(counts), rng, 1.3).repeat(counts, axis=0), rng))
    assert tuple(map(len, refusal.value.groups)) == counts


def test_a_stray_or_a_hopeless_frame_is_left_out(decision, rng):
    frames = scans(people(2, rng).repeat((1, 5), axis=0), rng)
    assert decision.fuse(frames).left_out == (0,)
    assert decision.fuse(frames[1:]).left_out == ()
    assert decision.fuse([replace(frames[0], quality=0.1), frames[1]]).left_out == (0,)


def test_of_three_scans_that_nearly_match_only_the_central_one_is_kept(decision, rng):
    steps = np.eye(4)[[1, 2, 3]].repeat(SIZE // 4, axis=1) * [[0.034], [0.034], [0.02]]
    blurred = scans(CENTRE + steps, rng)
    deviates = decision.compare_all(blurred, blurred).deviate[np.triu_indices(3, 1)]
    assert deviates.min() > -3 and deviates.mean() < -1
    assert decision.fuse(blurred).left_out == (0, 1)
