"""Grouping, with a rule whose impostor distribution is known exactly."""

from itertools import combinations

import numpy as np
import pytest
from scipy.special import ndtri

from nasion import NasionError, Template
from nasion.archive import Suspect, check_labels, duplicates, group_templates, pairs
from nasion.arrays import unit
from nasion.recognition import Decision, Stack

SIZE = 256


class RandomDirections:
    """Strangers' scores are normal, with a variance of 1 / SIZE."""

    def __init__(self, slack=0.0):
        self.slack = slack

    def stack(self, templates):
        vectors = np.array([t.vector for t in templates], np.float32).reshape(-1, SIZE)
        return Stack(vectors, np.zeros((len(vectors), 1)))

    def judge(self, scores, first, second, rate):
        return np.full(scores.shape, -ndtri(rate) / SIZE**0.5), -scores * SIZE**0.5

    def least_scores(self, stack, rate):
        return np.full(len(stack), -ndtri(rate) / SIZE**0.5 - self.slack)


def decision(rate=1e-3, slack=0.0):
    return Decision(RandomDirections(slack), "known", rate)


def template(vector):
    return Template(unit(vector).astype(np.float32), 0.5, "known")


def archive(people, scans, noise=0.5, seed=0):
    rng = np.random.default_rng(seed)
    centres = np.repeat(rng.normal(size=(people, SIZE)), scans, axis=0)
    return [template(v) for v in centres + noise * rng.normal(size=centres.shape)]


@pytest.mark.parametrize(("people", "scans"), [(0, 1), (1, 1), (1, 2), (40, 1), (30, 3), (3, 200)])
def test_clear_people_are_grouped(people, scans):
    grouping = group_templates(archive(people, scans), decision())
    assert grouping.groups == np.arange(people * scans).reshape(people, scans).tolist()
    assert not grouping.doubtful


@pytest.mark.parametrize(("people", "scans", "noise"), [(12, 20, 1.6), (250, 2, 1.15)])
def test_it_joins_people_whom_one_threshold_splits(people, scans, noise):
    templates, count = archive(people, scans, noise), people * scans
    plain = decision().compare_all(templates, templates, count * (count - 1) // 2).match
    unmatched = np.sum(plain.sum(axis=1) == 1)
    groups = group_templates(templates, decision()).groups
    assert sum(len(group) == 1 for group in groups) < unmatched / 2
    assert all(group[0] // scans == group[-1] // scans for group in groups)


@pytest.mark.parametrize("scans", [1, 2, (1, 3) * 10])
def test_the_rate_holds_for_the_whole_archive(scans):
    person, wrong = np.repeat(np.arange(20), scans), 0
    for seed in range(300):
        groups = group_templates(archive(20, scans, seed=seed), decision(0.1)).groups
        wrong += any(len(set(person[group])) > 1 for group in groups)
    assert 0 < wrong <= 42  # 30 are allowed on average, with a deviation of 5.


@pytest.mark.parametrize("scans", [1, 2, 6])
def test_a_scan_between_two_people_does_not_chain_them(scans):
    templates = archive(2, scans, noise=1.0)
    templates.append(template(templates[0].vector + templates[-1].vector))
    assert decision().compare_all(templates[-1:], templates).match[0, [0, -2]].all()
    numbers = group_templates([*templates, templates[-1]], decision()).numbers()
    assert numbers[0] != numbers[2 * scans - 1]
    assert numbers[2 * scans] == numbers[2 * scans + 1]


def test_weak_evidence_is_a_doubtful_link():
    axes = np.eye(SIZE)
    templates = [*map(template, axes[:200]), template(0.3 * axes[7] + 0.954 * axes[-1])]
    grouping = group_templates(templates, decision())
    assert len(grouping.groups) == 201
    assert [{link.first, link.second} for link in grouping.doubtful] == [{7, 200}]

    sure, doubtful = duplicates([*templates, templates[3]], decision())
    assert [(link.first, link.second) for link in sure + doubtful] == [(3, 201), (7, 200)]
    assert len(sure) == 1
    assert duplicates([], decision()) == duplicates(templates[:1], decision()) == ([], [])


def test_failed_scans_join_no_group_and_other_models_are_refused():
    a, b = archive(1, 2)
    assert group_templates([None, a, None, b], decision()).groups == [[1, 3]]
    with pytest.raises(NasionError, match="another model"):
        group_templates([a, Template(a.vector, 0.5, "other")], decision())


@pytest.mark.parametrize("slack", [0.0, 2.0])
def test_the_shortlist_gives_the_pairs_of_an_exact_search(slack, monkeypatch):
    monkeypatch.setattr(pairs, "_ROWS", 37)
    monkeypatch.setattr(pairs, "_COLUMNS", 50)
    templates, own = archive(61, [3] * 60 + [40], noise=1.3), decision(slack=slack)
    templates = [templates[k] for k in np.random.default_rng(0).permutation(len(templates))]
    results, exact = own.compare_all(templates, templates, 100), set()
    for row in range(20, len(templates)):
        columns = sorted(np.flatnonzero(results.match[row, :row]), key=results.deviate[row].item)
        exact |= {(row, column) for column in columns[: pairs.MOST_PER_TEMPLATE]}
    assert set(map(tuple, pairs.matching_pairs(own, own.stack(templates), 100, 20))) == exact


def checked(labels, templates):
    return check_labels(labels, templates, group_templates(templates, decision()), decision())


def test_every_wrong_label_is_listed_and_no_right_one():
    templates = archive(3, 5)
    for wrong in combinations(range(0, 15, 3), 2):
        labels = ["abc"[(scan // 5 + (scan in wrong)) % 3] for scan in range(15)]
        check = checked(labels, templates)
        assert check.mislabelled == [Suspect(s, labels[s], "abc"[s // 5]) for s in wrong]
        assert check.unconfirmed == check.same_people == []


def test_two_labels_for_one_person_and_a_stranger_in_a_folder():
    check = checked([*"aaabb", *"ccc", "c"], archive(3, [5, 3, 1]))
    assert check.same_people == [["a", "b"]]
    assert check.unconfirmed == [Suspect(8, "c", None)]
    assert check.mislabelled == []


def test_of_two_scans_the_one_in_another_group_is_the_wrong_one():
    assert checked([*"abba"], archive(2, [3, 1])).mislabelled == [Suspect(0, "a", "b")]
    assert checked([*"aabbbb"], archive(3, [1, 2, 3])).mislabelled == [Suspect(2, "b", "a")]
