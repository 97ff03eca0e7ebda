import numpy as np
import pytest
from people import shot

from nasion import Face, NoFaceError, find_face
from nasion.faces.difference import difference_map, difference_picture


@pytest.fixture(scope="module")
def face():
    return find_face(shot(noise_mm=0, pixel_mm=1.0).scan())


def test_a_swelling_is_measured_where_it_is(face):
    points = face.points_mm.copy()
    points[:, 2] += 4 * np.exp(-np.sum((points[:, :2] - (20, 65)) ** 2, axis=1) / 12**2)
    swollen = Face.from_aligned(points)
    difference = difference_map(swollen, face)
    distances = np.where(difference.skin, difference.distance_mm, 0)
    assert 2.5 < distances.max() <= 4  # The forehead slopes, and the grid smooths.
    place = difference.points_mm.reshape(-1, 3)[distances.argmax()]
    assert np.linalg.norm(place[:2] - (20, 65)) < 8
    assert difference.figures()["mean_mm"] < 0.3
    np.testing.assert_allclose(difference_map(face, swollen).distance_mm, -difference.distance_mm)

    red, _, blue = np.asarray(difference_picture(swollen, face), int)[50:384, 768:].T
    assert (red - blue).max() > 60 > (blue - red).max()


def test_faces_with_nothing_in_common_have_no_figures(face):
    left, right = (Face(face.points_mm[side * face.points_mm[:, 0] > 20]) for side in (1, -1))
    with pytest.raises(NoFaceError, match="in common"):
        difference_map(left, right).figures()
