"""A researcher's own classes: trained when the user names them, and never when a file does."""

import os
import runpy
import sys
from pathlib import Path

import pytest
import torch
from commands import run

from nasion import Gallery, NasionError, Recognizer
from nasion.demo import PEOPLE, demo_scans
from nasion.training.finetuning import Start
from nasion.training.pipeline import build_network
from nasion.training.recipe import load_recipe

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_backbone"
CAMERA = ("--camera", PEOPLE / "camera.json")
SMALL = "steps=2\ngroups=1\ncalibration_groups=1\npopulation.people=3"
NAME = "small_net:SmallNet"

OTHER_PARTS = """
from dataclasses import dataclass
from torch import nn

@dataclass(frozen=True)
class Part:
    width: int = 1

    def build(self, dimension, other):
        return nn.Linear(dimension, self.width)

class Plain:
    def build(self): ...
"""


@pytest.fixture(autouse=True)
def not_imported():
    yield
    for module in ("small_net", "other_parts"):
        sys.modules.pop(module, None)


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """The model that the example trains, and what it prints."""
    out = tmp_path_factory.mktemp("example") / "small.onnx"
    with pytest.MonkeyPatch.context() as patch, out.with_suffix(".txt").open("w") as printed:
        patch.syspath_prepend(EXAMPLE)
        patch.setattr(sys, "argv", ["compare.py", os.fspath(out), "--set", SMALL])
        patch.setattr(sys, "stdout", printed)
        runpy.run_path(str(EXAMPLE / "compare.py"), run_name="__main__")
    del sys.modules["small_net"]
    return out, out.with_suffix(".txt").read_text()


def test_the_example_puts_its_backbone_beside_the_shipped_models(example):
    rows = dict(line.split()[:2] for line in example[1].splitlines()[-4:])
    assert set(rows) == {"small-net", "default", "sur3d", "led3d-flow"}
    assert float(rows["default"].rstrip("%")) > 80
    assert Recognizer(example[0]).dimension == 64


def test_using_a_model_file_imports_nothing_even_where_it_could(example, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    model = ("--model", example[0], *CAMERA)
    with Gallery(tmp_path / "gallery.db", Recognizer(example[0])):
        pass
    assert run("evaluate", PEOPLE, *model)[0] == 0
    assert run("adapt", PEOPLE, *model, "--out", tmp_path / "adapted.onnx")[0] == 0
    for command in (
        ["train", "--start", example[0], "--out", tmp_path / "m.onnx"],
        ["train", "--start", example[0], "--out", tmp_path / "m.onnx", "--trust", "small_net:X"],
        ["draw", "posterior", demo_scans()["Ada"][0], *model, "--out", tmp_path / "p.png"],
    ):
        status, _, messages = run(*command)
        assert status == 2
        assert f"add --trust {NAME}" in " ".join(messages.split())
    assert "small_net" not in sys.modules


def test_start_takes_up_a_class_that_is_named_again(example, tmp_path, monkeypatch):
    monkeypatch.chdir(EXAMPLE)
    out, path = tmp_path / "tuned.onnx", list(sys.path)
    status, _, messages = run(
        "train", "--start", example[0], "--trust", NAME, "--out", out, "--set", SMALL
    )
    assert status == 0, messages
    before, after = (Start.of(m).weights["backbone.project.weight"] for m in (example[0], out))
    assert 0 < (after - before).abs().max() < 1e-3
    assert sys.path == path


def test_a_recipe_of_ones_own_needs_no_trust_in_the_files(example, monkeypatch):
    monkeypatch.chdir(EXAMPLE)
    network = build_network(load_recipe("recipe.toml"), {"surface": torch.zeros(1, 3, 64, 64)})
    (start := Start.of(example[0])).load_into(network)
    assert network.backbone.project.weight.equal(start.weights["backbone.project.weight"])


@pytest.fixture
def other_parts(tmp_path, monkeypatch):
    (tmp_path / "other_parts.py").write_text(OTHER_PARTS)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("part", ["head", "loss"])
def test_a_head_or_loss_has_its_settings_and_is_kept_for_fine_tuning(other_parts, part):
    table = {"kind": "other_parts:Part", "width": 5}
    recipe = load_recipe("led3d-flow", [f'{part}={{kind="other_parts:Part",width=5}}'])
    assert getattr(recipe.parts(), part).build(3, 0).out_features == 5
    stored = Start.of("led3d-flow").table | {part: table}
    assert getattr(Start("", "m", stored, {}, [table["kind"]]).fine_tuning(), part) == table
    with pytest.raises(NasionError, match="--trust other_parts:Part"):
        Start("", "m", stored, {}).fine_tuning()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ('head.kind="absent:Part"', "cannot be imported.*PYTHONPATH"),
        ('head.kind="other_parts:Plain"', "no dataclass Plain"),
        ('head={kind="other_parts:Part",depth=2}', "no setting 'depth'"),
        ('encoding.kind="other_parts:Part"', "must be one of surface"),
    ],
)
def test_mistakes_are_named(other_parts, change, message):
    with pytest.raises(NasionError, match=message):
        load_recipe("led3d-flow", [change])
