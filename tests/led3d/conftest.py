import pytest

from nasion import find_face, read_scan
from nasion.demo import CAMERA, demo_scans


@pytest.fixture(scope="session")
def faces():
    """Two faces of each of five generated people, a person's two side by side."""
    paths = [path for own in demo_scans().values() for path in own[:2]]
    return [find_face(read_scan(path, CAMERA)) for path in paths]
