import json
from dataclasses import asdict

import pytest
import typer
from typer.testing import CliRunner

from nasion.cli import evaluate as command
from nasion.scans import read_depth


@pytest.fixture(scope="session")
def frames():
    """Two depth frames of each of two generated people."""
    from nasion.demo import demo_scans

    people = [paths for paths in demo_scans().values() if len(paths) > 1]
    return [[read_depth(path) for path in paths[:2]] for paths in people[:2]]


@pytest.fixture(scope="session")
def camera(frames):
    from nasion.demo import CAMERA

    return CAMERA.for_frame(*frames[0][0].shape)


@pytest.fixture
def evaluate(camera, tmp_path_factory):
    """Runs the command with the frames' camera, and returns what it printed."""
    path = tmp_path_factory.mktemp("camera") / "camera.json"
    fields = ("fx", "fy", "cx", "cy", "mirrored", "width", "height")
    path.write_text(json.dumps({k: asdict(camera)[k] for k in fields} | {"depth_unit_mm": 1}))
    command.register(app := typer.Typer())

    def run(*arguments):
        arguments = [*map(str, arguments), "--camera", str(path)]
        output = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
        return json.loads(output) if "--json" in arguments else output

    return run
