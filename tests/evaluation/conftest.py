import json
from dataclasses import asdict

import pytest
from commands import run

from nasion import NasionError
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

    def printed(*arguments):
        done = run("evaluate", *arguments, "--camera", path)
        if done.status:
            raise NasionError(done.err)
        return json.loads(done.out) if "--json" in arguments else done.out

    return printed
