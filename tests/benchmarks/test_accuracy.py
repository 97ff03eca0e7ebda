"""The yardstick itself: the unseen population, its cache, and the ICP baseline."""

import numpy as np
import pytest

from benchmarks import population
from benchmarks.matchers import Count, Scores
from benchmarks.population import Shot
from nasion.geometry.rotations import head_rotation


@pytest.fixture
def heads(shared_data, monkeypatch, tmp_path):
    monkeypatch.setattr(population, "CACHE", tmp_path)
    return population.heads()


def test_a_scene_is_fixed_and_only_its_noise_varies(heads):
    clean, noisy = heads.depth(Shot(3, 7)), heads.depth(Shot(3, 7, 64))
    np.testing.assert_array_equal(noisy, population.Heads().depth(Shot(3, 7, 64)))
    assert np.var((noisy - clean)[clean > 0]) == pytest.approx(64, rel=0.05)


def test_the_eye_sockets_are_closed(heads):
    for person in range(12):
        depth = heads.depth(Shot(person))
        eyes = depth[95:115, 85:140]  # An empty socket is 30 mm deep.
        assert abs(np.diff(eyes, axis=0)).max() < 15


def test_the_cache_is_used_until_its_inputs_change(heads, tmp_path):
    counter = iter(range(9))
    seen = [
        population.cached("a", [source], lambda: {"n": np.array(next(counter))})["n"]
        for source in (b"old", b"old", b"new")
    ]
    assert (seen, len(list(tmp_path.iterdir()))) == ([0, 0, 1], 1)


def test_icp_undoes_a_small_misalignment_and_tells_neighbours_apart(heads):
    from benchmarks.icp import IcpFace

    one, neighbour = (face.points_mm for face in population.found_faces([Shot(0), Shot(12)]))
    moved = IcpFace(one @ head_rotation(4, -3, 2).T + [2, -1, 2])
    assert np.median(abs(moved.register(IcpFace(one))[0])) < 0.2
    assert moved.score(IcpFace(one)) > moved.score(IcpFace(neighbour)) + 0.5


def test_scores_within_a_group_leave_other_pairs_out():
    values = np.array([[0.5, 0.4, 0.9], [np.nan] * 3, [0.1, 0.1, 0.8]])
    everyone = Scores(values, np.arange(3), values >= 0.4)
    within = everyone.among(np.equal.outer([0, 0, 1], [0, 0, 1]))
    assert (everyone.rank1(), within.rank1()) == (Count(2, 3), Count(1, 3))
    assert (everyone.own_false_matches(), within.own_false_matches()) == (Count(2, 4), Count(1, 1))
    assert within.own_misses() == within.misses_at(0.5) == Count(1, 3)
