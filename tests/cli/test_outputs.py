"""No command replaces a file that is not its own earlier picture, unless told to."""

from types import SimpleNamespace

import pytest
from commands import run
from PIL import Image

from nasion.demo import PEOPLE, demo_scans

FRAME, CAMERA = demo_scans()["Ada"][0], ("--camera", PEOPLE / "camera.json")


@pytest.mark.parametrize(
    ("words", "name"),
    [
        (["demo", "--picture"], "holiday.png"),
        (["inspect", FRAME, *CAMERA, "--picture"], "holiday.png"),
        (["draw", "embeddings", PEOPLE, *CAMERA, "--out"], "holiday.png"),
        (["embed", FRAME, *CAMERA, "--out"], "thesis.npz"),
        (["adapt", PEOPLE, *CAMERA, "--out"], "in-use.onnx"),
    ],
    ids=["demo", "inspect", "draw", "embed", "adapt"],
)
def test_an_unrelated_file_is_kept(tmp_path, words, name):
    Image.new("RGB", (4, 4)).save(path := tmp_path / name, "PNG")
    before = path.read_bytes()
    done = run(*words, path)
    assert (done.status, "--overwrite" in done.err, path.read_bytes()) == (2, True, before)


def test_overwrite_replaces_and_our_own_picture_needs_none(tmp_path):
    Image.new("RGB", (4, 4)).save(path := tmp_path / "a.png")
    for options in (["--overwrite"], []):
        assert run("inspect", FRAME, *CAMERA, "--picture", path, *options).status == 0
    with Image.open(path) as picture:
        assert picture.width > 4


def test_adapt_keeps_the_model_that_it_says_to_keep(tmp_path, monkeypatch):
    from nasion.evaluation import adapting

    real = adapting.adapt

    def no_better(*arguments):
        return SimpleNamespace(**vars(real(*arguments)) | {"helped": False})

    monkeypatch.setattr(adapting, "adapt", no_better)
    (path := tmp_path / "in-use.onnx").write_bytes(b"in use")
    done = run("adapt", PEOPLE, *CAMERA, "--out", path, "--overwrite")
    assert ("left as it is" in done.out, path.read_bytes()) == (True, b"in use")
