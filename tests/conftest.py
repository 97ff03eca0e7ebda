import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import people
import pytest
from hypothesis import settings

from nasion import find_face, read_scan
from nasion.demo import CAMERA, demo_scans
from nasion.demo.walkups import head_turn
from nasion.synthesis.gpmm import Gpmm

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of other people's scans: $NASION_DATA, or the one beside the checkout."""
    folder = Path(os.environ.get("NASION_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the real scans in $NASION_DATA or ../shared/data")
    return folder


@pytest.fixture(scope="session")
def model():
    """The built-in morphable model."""
    return people.model()


@pytest.fixture(scope="session")
def faces():
    """Two faces of each of five generated people, a person's two side by side."""
    paths = [path for own in demo_scans().values() for path in own[:2]]
    return [find_face(read_scan(path, CAMERA)) for path in paths]


@pytest.fixture(scope="session")
def dense_faces(model):
    """Eight different people, each with more points than Sur3dNet-Face trains on."""
    rng = np.random.default_rng(0)
    return list(Gpmm(people=8, scans=1).faces(model, rng, rng))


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


@pytest.fixture(scope="session")
def turns():
    """The head turns of three generated people."""
    return [list(head_turn(people.head(n), np.random.default_rng(n), 20)) for n in range(3)]
