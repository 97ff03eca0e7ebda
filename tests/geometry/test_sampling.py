import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nasion.geometry.neighbours import ball_query, nearest
from nasion.geometry.sampling import farthest_points, scrambled

SEEDS, SIZES = st.integers(0, 2**32), st.integers(1, 1500)


def lattice_cloud(rng, count):
    """Whole coordinates make the arithmetic exact, and bring ties and repeated points."""
    extent = rng.choice([1, 4, 30], 3)
    return rng.integers(-extent, extent + 1, (count, 3)).astype(np.float32)


def squares(a, b):
    return ((a[:, None].astype(float) - b) ** 2).sum(2)


def brute_sample(points, weights, count):
    heaviest = np.flatnonzero(weights == weights.max())
    sample = [heaviest[np.argmin((points[heaviest] ** 2).sum(1))]]
    least = np.full(len(points), np.inf)
    while len(sample) < count:
        least = np.minimum(least, squares(points[sample[-1:]], points)[0])
        scores = weights * np.sqrt(least)
        if not scores.any():
            break
        sample.append(scores.argmax())
    return np.resize(sample, count)


@given(SEEDS, SIZES, st.integers(1, 120))
def test_sampling_equals_brute_force(seed, size, count):
    rng = np.random.default_rng(seed)
    points, weights = lattice_cloud(rng, size), rng.choice([0, 0.5, 1, 1, 2], size)
    weights[rng.integers(size)] = 1
    expected = brute_sample(points, weights, count)
    np.testing.assert_array_equal(farthest_points(points, weights, count), expected)


@pytest.mark.parametrize("power", [-0.2, 0, 0.2])
def test_sampling_a_noisy_surface_equals_brute_force_and_nests(power):
    rng = np.random.default_rng(0)
    points = (rng.normal(size=(4000, 3)) * (40, 50, 3)).astype(np.float32)
    weights = rng.exponential(size=4000) ** power * (np.linalg.norm(points, axis=1) < 65)
    sample = farthest_points(points, weights, 400)
    np.testing.assert_array_equal(sample, brute_sample(points, weights, 400))
    again = farthest_points(points[sample], weights[sample], 100)
    np.testing.assert_array_equal(again, np.arange(100))


@given(SEEDS, SIZES, st.integers(1, 70), st.sampled_from([1, 2.5, 5, 100]))
def test_ball_query_and_nearest_equal_brute_force(seed, size, k, radius):
    rng = np.random.default_rng(seed)
    points, centres = lattice_cloud(rng, size), lattice_cloud(rng, 20)
    distances = squares(centres, points)
    inside = distances <= radius**2
    for ball, within in zip(ball_query(points, centres, radius, k), inside, strict=True):
        assert set(ball) == (set(np.flatnonzero(within)[:k]) or {-1})
    expected = np.where(inside.any(1), distances.argmin(1), -1)
    np.testing.assert_array_equal(nearest(points, centres, radius), expected)


def test_an_empty_cloud_has_no_neighbours():
    nothing, centres = np.empty((0, 3), np.float32), np.zeros((2, 3), np.float32)
    assert (ball_query(nothing, centres, 5, 3) == -1).all()
    assert (nearest(nothing, centres, 5) == -1).all()


def test_scrambling_forgets_the_order_and_favours_no_side():
    rng = np.random.default_rng(0)
    points = np.mgrid[-20:20, -20:20, 0:2].reshape(3, -1).T.astype(np.float32, order="C") / 8
    shuffled = rng.permutation(points)
    np.testing.assert_array_equal(points[scrambled(points)], shuffled[scrambled(shuffled)])
    assert np.abs(points[scrambled(points)[:800], :2].mean(0)).max() < 0.3
