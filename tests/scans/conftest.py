import pytest


@pytest.fixture
def save(tmp_path):
    """Write bytes or text under a name, and give the path."""

    def write(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write
