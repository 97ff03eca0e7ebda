import numpy as np
import pytest

from nasion import Face, NasionError, NoFaceError
from nasion.encodings.point_hierarchy import PointHierarchy, pca_normals, sampling_weights
from nasion.training.recipe import load_recipe

PAPER, REDUCED = (load_recipe(name).parts().encoding for name in ("sur3d-paper", "sur3d"))


def test_normals_and_eigenvalues_equal_a_plain_weighted_pca(dense_faces):
    points = dense_faces[0].points_mm
    normals, eigenvalues = pca_normals(points, 4.0)
    for row in np.argsort(np.linalg.norm(points, axis=1))[:8000:400]:
        weights = np.maximum(1 - ((points - points[row]) ** 2).sum(1) / 16, 0)
        values, axes = np.linalg.eigh(np.cov(points.T, aweights=weights, bias=True))
        assert abs(normals[row] @ axes[:, 0]) == pytest.approx(1, abs=1e-3)
        assert eigenvalues[row] == pytest.approx(values[0], rel=1e-2)


def test_normals_point_out_of_the_head():
    outward = np.random.default_rng(0).normal(size=(20_000, 3))
    outward /= np.linalg.norm(outward, axis=1, keepdims=True)
    normals, _ = pca_normals((60 * outward - (0, 0, 110)).astype(np.float32), 6.0)
    assert (normals * outward).sum(1).min() > 0.99


def test_weights_follow_equation_4():
    points = np.array([[0, 0, 0], [65, 0, 0], [0, 65.1, 0]])
    weights = sampling_weights(points, np.array([32.0, 1 / 32, 1.0]), 65, 0.2)
    np.testing.assert_allclose(weights, [2, 0.5, 0])


def test_the_paper_preset_has_the_stages_of_table_1(dense_faces):
    inputs = PAPER.encode(dense_faces[0])
    shapes = [array.shape for array in inputs.values()]
    assert shapes == [(4096, 24, 6), (4096, 6), (1024, 32), (256, 48), (64, 64)]
    centres = inputs["centres"][:, :3]
    assert len(np.unique(centres, axis=0)) == 4096
    assert 64 < np.linalg.norm(centres, axis=1).max() <= 65
    assert 3.9 < np.linalg.norm(inputs["patches"][..., :3], axis=2).max() <= 4.001
    for stage, (before, radius) in enumerate([(4096, 8), (1024, 16), (256, 32)], 2):
        balls = inputs[f"balls_{stage}"]
        reach = np.linalg.norm(centres[balls] - centres[: len(balls), None], axis=2).max()
        assert 0.95 * radius < reach <= radius + 1e-3
        assert 0 <= balls.min() <= balls.max() < before


@pytest.mark.parametrize("encoding", [PAPER, REDUCED])
@pytest.mark.parametrize("count", [1, 40, 3000, None])
def test_any_number_of_points_in_any_order_gives_one_result(dense_faces, encoding, count):
    rng = np.random.default_rng(0)
    points = rng.permutation(dense_faces[0].points_mm)[:count]
    points[0] = 0
    first, second = (encoding.encode(Face(rng.permutation(points))) for _ in range(2))
    for name, whole in encoding.encode(dense_faces[0]).items():
        assert first[name].shape == whole.shape
        assert np.isfinite(first[name]).all()
        np.testing.assert_array_equal(first[name], second[name])


def test_a_batch_shares_its_dither_and_batches_span_the_ranges(dense_faces):
    assert PAPER.dither(None) == (65, 0)
    reach, power = np.transpose([PAPER.dither(np.random.default_rng([0, i])) for i in range(300)])
    assert 50 <= reach.min() < 51 and 79 < reach.max() <= 80
    assert -0.2 <= power.min() < -0.19 and 0.19 < power.max() <= 0.2
    rng = np.random.default_rng([0, reach.argmin()])
    for face in dense_faces[:2]:
        centres = PAPER.encode(face, rng)["centres"][:, :3]
        assert np.linalg.norm(centres, axis=1).max() == pytest.approx(reach.min(), abs=0.1)


def test_only_training_thins_the_points(dense_faces):
    encoding = PointHierarchy(training_points=500)
    for rng, most in ((np.random.default_rng(0), range(501)), (None, [4096])):
        assert len(np.unique(encoding.encode(dense_faces[0], rng)["centres"], axis=0)) in most


@pytest.mark.parametrize("encoding", [PAPER, REDUCED])
def test_a_face_with_nothing_near_its_nose_is_refused(encoding):
    with pytest.raises(NoFaceError, match="nose tip"):
        encoding.encode(Face.from_aligned([[200, 0, 0]]))


@pytest.mark.parametrize(
    "change", ["centres=[64,64]", "centres=[8,16,4,2]", "neighbours=[0,1,1,1]", "reach_mm=10"]
)
def test_impossible_settings_are_refused(change):
    with pytest.raises(NasionError):
        load_recipe("sur3d-paper", [f"encoding.{change}"])
