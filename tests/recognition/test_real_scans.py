"""The default model on the six people of kinect-six, with faults simulated on their frames."""

import numpy as np
import pytest

from benchmarks import spoiling
from nasion import Camera, NoFaceError, Recognizer
from nasion.scans import read_depth

FRAMES = range(2, 54, 2)  # The thirteenth is frontal and neutral.


@pytest.fixture(scope="module")
def recognizer():
    return Recognizer()


@pytest.fixture(scope="module")
def spoiled(shared_data, recognizer):
    """Gives everybody's templates under a fault, person after person, with None for a refusal."""
    folders = sorted((shared_data / "kinect-six").glob("person-*"))
    depths = [read_depth(folder / f"{k:02}.png") * 1.0 for folder in folders for k in FRAMES]

    def template(spoil, depth, rng):
        try:
            return recognizer.embed(spoil(depth, Camera(365.0, 365.0), rng))
        except NoFaceError:
            return None

    def templates(spoil):
        rng = np.random.default_rng(0)
        return [template(spoil, depth, rng) for depth in depths]

    return templates


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(spoiling.focal_length(0.7), id="short focal length"),
        pytest.param(spoiling.focal_length(1.44), id="kinect-v1 preset"),
        pytest.param(spoiling.depth_scale(0.8), id="depth unit"),
        pytest.param(spoiling.smoothing(3), id="smoothed by 3"),
        pytest.param(spoiling.smoothing(4), id="smoothed by 4"),
    ],
)
def test_strangers_who_are_spoiled_alike_do_not_match(recognizer, spoiled, spoil):
    templates, person = spoiled(spoil), np.arange(6).repeat(len(FRAMES))
    results = recognizer.decision.compare_all(templates, templates)
    compared = (person[:, None] != person) & np.isfinite(results.score)
    assert results.match[compared].sum() <= 0.003 * compared.sum()


def test_most_frames_match_across_a_focal_length_that_is_7_percent_off(recognizer, spoiled):
    enrolled = spoiled(spoiling.unspoiled)[FRAMES.index(26) :: len(FRAMES)]
    own = np.eye(6, dtype=bool).repeat(len(FRAMES), axis=0)
    for factor in (0.93, 1.07):
        match = recognizer.decision.compare_all(
            spoiled(spoiling.focal_length(factor)), enrolled
        ).match
        assert match[own].mean() > 0.55 and match[~own].mean() <= 0.002
