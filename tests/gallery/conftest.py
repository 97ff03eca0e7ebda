import itertools
import os
import shutil
import sqlite3
import subprocess
import tempfile
from pathlib import Path

import pytest

from benchmarks.stand_in import StandInRecognizer
from nasion.gallery import Gallery


@pytest.fixture(scope="session")
def new_postgres_url():
    """Makes empty schemas, on a server of the tests' own that has only a private socket."""
    psycopg = pytest.importorskip("psycopg", reason="needs the postgres extra")
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"))
    pg_ctl = debian[-1] if debian else shutil.which("pg_ctl")
    if not pg_ctl:
        pytest.skip("needs a PostgreSQL server (Debian: postgresql)")
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    numbers = itertools.count()

    with tempfile.TemporaryDirectory(prefix="nasion-pg-", dir="/tmp") as folder:
        if user:
            shutil.chown(folder, user)

        def control(*arguments):
            command = [pg_ctl, "--silent", "-D", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, user=user, cwd=folder)

        def new_schema():
            url, name = f"postgresql://tests:hunter2@/postgres?host={folder}", f"g{next(numbers)}"
            with psycopg.connect(url, autocommit=True) as connection:
                connection.execute(f"CREATE SCHEMA {name}")
            return f"{url}&options=-csearch_path%3D{name}"

        control("init", "-o", "--no-sync --no-locale -E UTF8 -A trust -U tests")
        control("start", "-l", "log", "-o", f"-c listen_addresses='' -c fsync=off -k {folder}")
        yield new_schema
        control("stop", "-m", "immediate")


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
