import csv
import io
import os
import subprocess
import sys

import pytest

from nasion import NasionError, files


def test_nothing_is_replaced_unless_it_is_ours_or_the_user_says_so(tmp_path):
    (path := tmp_path / "out").write_bytes(b"holiday")
    for mark in (None, b"ours"):
        with pytest.raises(NasionError, match="--overwrite"):
            files.write_output(path, b"ours 1", mark=mark)
    assert path.read_bytes() == b"holiday"
    files.write_output(path, b"ours 1", overwrite=True)
    files.write_output(path, b"ours 2", mark=b"ours")
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (b"ours 2", [path])


def test_a_place_that_cannot_be_written_is_refused_beforehand(tmp_path):
    for path in (tmp_path, tmp_path / "absent" / "out"):
        with pytest.raises(NasionError, match=path.name):
            files.check_output(path, overwrite=True)


@pytest.mark.parametrize("unnamed", [True, False])
def test_a_file_is_private_and_appears_whole_or_not_at_all(tmp_path, monkeypatch, unnamed):
    if not unnamed:
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    files.write_atomically(path := tmp_path / "out", b"old")
    with pytest.raises(KeyboardInterrupt), files.writing(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (b"old", [path])
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has unnamed files.")
def test_a_killed_writer_leaves_nothing(tmp_path):
    code = """
import os, pathlib, nasion.files
with nasion.files.writing(pathlib.Path("out")) as file:
    file.write(bytes(100_000))
    os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == -9
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("text", ["=1+1", " @SUM(A1)", "a;-1", "a\t+1", "a\n=1"])
def test_no_cell_starts_a_formula(text):
    for separator in ",;\t":
        rows = csv.reader(io.StringIO(files.spreadsheet_text(text)), delimiter=separator)
        assert not [cell for row in rows for cell in row if cell.lstrip()[:1] in "=+-@"]
    assert files.spreadsheet_text("Anne-Marie") == "Anne-Marie"
