import numpy as np
import pytest
from people import shot

from nasion.faces.foreground import foreground
from nasion.synthesis import props


@pytest.mark.parametrize("distance_mm", [400.0, 700.0, 1500.0])
@pytest.mark.parametrize("gap_mm", [200, 900])
def test_the_face_stays_and_the_wall_goes(distance_mm, gap_mm):
    wall = props.wall(distance_mm + gap_mm, np.random.default_rng(0))
    taken = shot(
        distance_mm=distance_mm, pixel_mm=distance_mm / 400, shape=(480, 640), around=[wall]
    )
    points = taken.scan().points
    kept = foreground(points, 5000.0)
    before, after = (
        np.sum(np.linalg.norm(p - taken.nose_tip_mm, axis=1) < 90) for p in (points, kept)
    )
    assert after == before > 500
    assert len(kept) < len(points) / 3
