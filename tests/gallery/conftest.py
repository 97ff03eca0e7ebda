import sqlite3
from pathlib import Path

import pytest

from benchmarks.stand_in import StandInRecognizer
from nasion.gallery import Gallery


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    if request.param == "sqlite":
        return tmp_path / "people.db"
    return request.getfixturevalue("new_postgres_url")()


@pytest.fixture
def gallery(location):
    with Gallery(location, StandInRecognizer()) as gallery:
        yield gallery


@pytest.fixture
def read_only(monkeypatch):
    """Gives a location that cannot be written, even by root, whom permissions do not stop."""

    def restricted(location):
        if not isinstance(location, Path):
            return f"{location}%20-cdefault_transaction_read_only%3Don"
        connect = sqlite3.connect

        def connect_read_only(path, **options):
            if path != location:
                return connect(path, **options)
            return connect(f"{path.as_uri()}?mode=ro", uri=True, **options)

        monkeypatch.setattr(sqlite3, "connect", connect_read_only)
        return location

    return restricted
