"""A model file that release 0.1.0 trained and adapted, in format 3."""

from pathlib import Path

import numpy as np
import pytest

from nasion import Recognizer, read_scan
from nasion.demo import CAMERA, demo_scans
from nasion.recognition.adaptation import adapted
from nasion.recognition.templates import fuse
from nasion.training.data.groups import encode_all
from nasion.training.finetuning import Start
from nasion.training.pipeline import build_network, embed

FORMAT_3 = Path(__file__).parents[1] / "released" / "model-format-3.onnx"


def test_it_decides_as_it_did():
    """The numbers are those of the code that wrote the file."""
    model = Recognizer(FORMAT_3)
    ada, ben = (
        [model.embed(read_scan(path, CAMERA)) for path in demo_scans()[name]]
        for name in ("Ada", "Ben")
    )
    pairs = (ada[0], ada[1]), (ada[0], ben[0]), (fuse(ben[:2]), fuse(ben[2:]))
    results = [(r.score, r.threshold) for r in (model.compare(*pair) for pair in pairs)]
    expected = [(0.96114, 0.93652), (0.39137, 0.94260), (0.96582, 0.95867)]
    np.testing.assert_allclose(results, expected, atol=1e-3)


def test_it_adapts_and_is_written_in_the_current_format(faces):
    model = Recognizer(FORMAT_3)
    again = adapted(model, [*map(model.run_network, faces[:8])], list("aabbccdd"))
    assert [each.people for each in again.rule.impostors] == [72, 4]
    assert again.embed(faces[0]).vector @ model.embed(faces[0]).vector > 0.9


def test_training_can_start_from_it(faces):
    start = Start.of(FORMAT_3)
    inputs = encode_all(start.recipe.parts().encoding, faces[:2])
    start.load_into(network := build_network(start.recipe, inputs))
    expected = Recognizer(FORMAT_3).run_network(faces[0]).vector
    assert embed(network, inputs)[0][0] == pytest.approx(expected, abs=1e-5)
