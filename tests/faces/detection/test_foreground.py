import numpy as np
import pytest
from people import shot

from nasion import Camera, Scan
from nasion.faces.detection.foreground import around, foreground, thinned
from nasion.synthesis import props


@pytest.mark.parametrize("distance_mm", [400.0, 700.0, 1500.0])
@pytest.mark.parametrize("gap_mm", [200, 900])
def test_the_face_stays_and_the_wall_goes(distance_mm, gap_mm):
    wall = props.wall(distance_mm + gap_mm, np.random.default_rng(0))
    taken = shot(
        distance_mm=distance_mm, pixel_mm=distance_mm / 400, shape=(480, 640), around=[wall]
    )
    scan = taken.scan()
    points, kept = scan.points, foreground(scan.values, scan.camera, 5000.0)
    before, after = (
        np.sum(np.linalg.norm(p - taken.nose_tip_mm, axis=1) < 90) for p in (points, kept)
    )
    assert after == before > 500
    assert len(kept) < len(points) / 3


@pytest.mark.parametrize("seed", range(12))
def test_a_ball_holds_the_same_points_as_a_search_of_the_whole_frame_finds(seed):
    rng = np.random.default_rng(seed)
    depth = rng.uniform(100, 700, (120, 160)) * (rng.random((120, 160)) < 0.8)
    scan = Scan.from_depth(depth, Camera(90.0, 80.0, depth_unit_mm=1.0, mirrored=seed % 2 == 0))
    centre = rng.choice(scan.points).astype(float)
    expected = scan.points[np.linalg.norm(scan.points - centre, axis=1) <= 150]
    np.testing.assert_array_equal(around(scan.values, scan.camera, centre, 150.0), expected)


@pytest.mark.parametrize("distance_mm", [250.0, 500.0, 1000.0, 2500.0])
def test_thinning_leaves_every_patch_its_share(distance_mm):
    points = Scan.from_depth(np.full((240, 320), distance_mm), Camera(600.0, 600.0)).points
    kept, counts = thinned(points, 600.0, 600.0)
    assert len(kept) == pytest.approx(len(points) * min((distance_mm / 600) ** 2 / 18, 1), rel=0.05)
    patches = np.histogram2d(*kept[:, :2].T, bins=(4, 3), weights=counts)[0]
    np.testing.assert_allclose(patches, 80 * 80, rtol=0.1)
