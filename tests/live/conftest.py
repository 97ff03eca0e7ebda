import pytest

from nasion import Gallery, Recognizer


@pytest.fixture(scope="session")
def recognizer():
    return Recognizer()


@pytest.fixture
def empty(tmp_path, recognizer):
    with Gallery(tmp_path / "people.db", recognizer) as gallery:
        yield gallery


@pytest.fixture
def gallery(empty, turns):
    """Ada is head 0 and Ben is head 1; head 2 is a stranger."""
    for name, turn in zip(("Ada", "Ben"), turns, strict=False):
        empty.enroll(name, turn[:20:4])
    return empty
