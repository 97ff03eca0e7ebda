"""The streamed figures, against the same ones from a whole score matrix."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics as sk

from benchmarks.stand_in import StandInRule
from nasion import Template
from nasion.evaluation import scoring
from nasion.evaluation.datasets import Record
from nasion.evaluation.embedding import Attempt
from nasion.evaluation.intervals import Bootstrap, Rate
from nasion.evaluation.metrics import Roc, rank1
from nasion.evaluation.rates import measure, vote
from nasion.evaluation.scoring import Trial, tally
from nasion.recognition import Decision
from nasion.recognition.decision import SHORTLIST


class Model:
    def __init__(self, dimension=16):
        self.dimension, self.decision = dimension, Decision(StandInRule(dimension), "test", 0.1)


def needed(quality, comparisons=1):
    """A pair's threshold, from its poorer quality."""
    return 0.6 + 0.2 * (1 - quality) + 0.01 * np.log(comparisons / 100)


def attempt(name, subject, vector, quality=1.0, video="", **columns):
    template = None
    if vector is not None:
        template = Template(np.float32(vector / np.linalg.norm(vector)), quality, "test")
    return Attempt(Record(Path(str(name)), str(subject), video=video, columns=columns), 0, template)


def draw(people, scans, seed=0, spread=0.8):
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(people, 16))
    return [
        attempt(f"{p}-{k}", p, centres[p] + rng.normal(0, spread, 16), rng.random(), odd=str(k % 2))
        for k in range(scans)
        for p in range(people)
    ]


def matrix(probes, gallery):
    (p, p_quality), (g, g_quality) = (
        (np.stack([s.template.vector for s in side]), [s.template.quality for s in side])
        for side in (probes, gallery)
    )
    genuine = np.equal.outer(*([s.record.subject for s in side] for side in (probes, gallery)))
    return p @ g.T, genuine, np.minimum.outer(p_quality, g_quality)


def values(rates):
    return {name: rate and rate.value for name, rate in rates.items()}


@pytest.fixture(autouse=True)
def several_blocks(monkeypatch):
    monkeypatch.setattr(scoring, "_PAIRS_AT_ONCE", 1)


def test_figures_agree_with_scikit_learn_and_plain_counting():
    attempts = draw(30, 8)
    gallery, probes = attempts[:30], attempts[30:]
    figures = measure(Trial(Model(), probes, gallery), ["odd"])
    got = values(figures.rates)
    scores, genuine, quality = matrix(probes, gallery)
    rounded = scores.astype(float).round(scoring.DECIMALS)
    false, true, cuts = sk.roc_curve(genuine.ravel(), rounded.ravel(), drop_intermediate=False)
    match = scores >= needed(quality)
    first = scores.argmax(1) == genuine.argmax(1)
    rival = np.where(genuine, -2, scores)
    expected = {
        "rank1": first.mean(),
        "rank5": sk.top_k_accuracy_score(genuine.argmax(1), scores, k=5),
        "auc": sk.roc_auc_score(genuine.ravel(), rounded.ravel()),
        "tmr_at_fmr_0.01": true[false <= 0.01].max(),
        "tmr_at_fmr_0.001": true[false <= 0.001].max(),
        "tmr_at_fmr_0.0001": None,  # 6,090 impostor pairs cannot show it.
        "tmr": match[genuine].mean(),
        "fmr": match[~genuine].mean(),
        "fnir_at_fpir_0.1": 1 - np.mean(first & (scores[genuine] > np.sort(rival.max(1))[-22])),
    }
    assert {name: got[name] for name in expected} == pytest.approx(expected)
    assert all(r.low < r.value < r.high for r in figures.rates.values() if r and 0 < r.value < 1)

    odd = np.array([s.record.columns["odd"] == "1" for s in probes])
    assert values(figures.groups["odd"]["1"]) == pytest.approx(
        {
            "rank1": first[odd].mean(),
            "tmr_at_fmr_0.001": np.mean(rounded[genuine][odd] >= cuts[false <= 0.001].min()),
            "tmr": match[genuine][odd].mean(),
            "fmr": match[odd][~genuine[odd]].mean(),
        }
    )


class Crowded(StandInRule):
    calibrated_throughout = True


@pytest.mark.parametrize("rule", [StandInRule, Crowded])
@pytest.mark.parametrize("all_pairs", [False, True])
def test_searches_are_the_decisions_own_among_everybody(rule, all_pairs):
    model, attempts = Model(), draw(30, 5)
    model.decision = Decision(rule(16), "test", 0.1)
    probes, gallery = (attempts, attempts) if all_pairs else (attempts[30:], attempts[:30])

    def named(probe, entries):
        entries = sorted(entries, key=lambda entry: -entry.template.vector @ probe.template.vector)
        best = {}
        for entry in entries:
            best.setdefault(entry.record.subject, entry.template)
        search = model.decision.search(probe.template, [*best.values()][:SHORTLIST], len(best))
        return None if search.named is None else [*best][search.named]

    found = [named(p, [g for g in gallery if g is not p]) == p.record.subject for p in probes]
    others = [
        named(p, [g for g in gallery if g.record.subject != p.record.subject]) for p in probes
    ]
    rates = values(measure(Trial(model, probes, gallery, all_pairs)).rates)
    assert 0 < rates["fnir"] == pytest.approx(1 - np.mean(found))
    assert 0 < rates["fpir"] == pytest.approx(np.mean([name is not None for name in others]))


def test_a_probe_between_twins_is_missed_although_it_ranks_first():
    a, b, _ = np.eye(3)
    gallery = [attempt(0, "ada", a), attempt(1, "twin", a + 0.02 * b)]
    figures = measure(Trial(Model(3), [attempt(2, "ada", a - 0.5 * b)], gallery))
    got = values(figures.rates)
    assert (got["rank1"], got["tmr"], got["fnir"], got["fpir"]) == (1, 1, 1, 1)
    assert figures.answers.ambiguous.tolist() == [True]


def test_all_pairs_counts_each_pair_once_and_no_scan_with_itself():
    attempts = draw(20, 5)
    figures = measure(Trial(Model(), attempts, attempts, all_pairs=True))
    scores, genuine, _ = matrix(attempts, attempts)
    upper = np.triu_indices(100, 1)
    assert (figures.rates["tmr"].trials, figures.rates["fmr"].trials) == (200, 4750)
    expected = Roc.from_scores(scores[upper][genuine[upper]], scores[upper][~genuine[upper]])
    assert figures.rates["auc"].value == pytest.approx(expected.auc(), abs=1e-5)
    np.fill_diagonal(scores, np.nan)
    subjects = [s.record.subject for s in attempts]
    assert figures.rates["rank1"].value == rank1(scores, subjects, subjects) < 1


def test_failed_scans_are_errors_and_strangers_are_only_impostors():
    a, b, c = np.eye(3)
    gallery = [attempt(0, "a", a), attempt(1, "b", b), attempt(2, "c", None)]
    probes = [
        attempt(3, "a", a),
        attempt(4, "b", None),
        attempt(5, "c", c),
        attempt(6, "stranger", a),
    ]
    rates = measure(Trial(Model(3), probes, gallery)).rates
    counts = {name: (rates[name].value, rates[name].trials) for name in ("rank1", "tmr", "fmr")}
    assert counts == {"rank1": (1 / 3, 3), "tmr": (1 / 3, 3), "fmr": (1 / 5, 5)}
    assert (rates["fpir"].value, rates["fnir"].value) == (1 / 3, 2 / 3)
    assert rates["tmr_at_fmr_0.01"] is None


def test_one_person_gives_no_false_match_rate():
    attempts = draw(1, 3)
    got = values(measure(Trial(Model(), attempts[1:], attempts[:1])).rates)
    assert (got["rank1"], got["fmr"], got["auc"], got["fpir"]) == (1, None, None, None)


def test_a_video_goes_to_most_votes_and_a_tie_is_an_error():
    a, b, c = np.eye(3)
    gallery = [attempt(name, name, vector) for name, vector in zip("abc", (a, b, c), strict=True)]
    videos = {"won": [a, a, b, c], "tied": [a, b], "lost": [b, b, a], "gaps": [None, None, a]}
    probes = [
        attempt(f"{video}{i}", "a", frame, video=video)
        for video, frames in {**videos, "blank": [None]}.items()
        for i, frame in enumerate(frames)
    ]
    trial = Trial(Model(3), probes, gallery)
    groups = vote(trial, tally(trial), ["video"]).groups["video"]
    right = {video: rates["rank1"].value for video, rates in groups.items()}
    assert right == {"won": 1, "tied": 0, "lost": 0, "gaps": 1, "blank": 0}


def test_errors_that_come_from_one_person_widen_the_interval():
    person, trials = np.arange(1000) // 100, np.ones(1000)
    together = Bootstrap(10).rate(person > 0, trials, person)
    apart = Bootstrap(10).rate(np.arange(1000) % 10 > 0, trials, person)
    assert together.value == apart.value == 0.9
    assert (together.low, together.high) == (0.7, 1)  # Binomial(10, 0.1) exceeds 3 in 1.3%.
    assert (apart.low, apart.high) == pytest.approx((0.8798, 0.9171), abs=1e-4)  # Wilson's.


def test_no_errors_is_not_certainty():
    assert Rate.around(1.0, 100, np.ones(1000)).low == pytest.approx(0.963, abs=1e-3)


def test_the_false_match_interval_is_that_of_weighing_both_people_of_a_pair():
    attempts = draw(60, 12, spread=0.3)
    trial = Trial(Model(), attempts[60:], attempts[:60])
    scores, genuine, quality = matrix(trial.probes, trial.gallery)
    weights = Bootstrap(60).weights
    by_probe, by_entry = weights[:, trial.probe_person], weights[:, trial.gallery_person]
    false = (scores >= needed(quality)) & ~genuine
    exact = (by_probe @ false * by_entry).sum(1) / (by_probe @ ~genuine * by_entry).sum(1)
    rate = measure(trial).rates["fmr"]
    assert (rate.low, rate.high) == pytest.approx(np.percentile(exact, [2.5, 97.5]), rel=0.25)


def test_memory_does_not_grow_with_the_pairs():
    attempts = draw(50, 60)
    trial = Trial(Model(), attempts, attempts, all_pairs=True)
    measure(Trial(Model(), attempts[:99], attempts[:99]))  # Compiles the kernels.
    tracemalloc.start()
    measure(trial)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 3000**2  # One score matrix.
