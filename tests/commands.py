"""Run the `nasion` command in this process or, to see what it loads, in a new one."""

import io
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest import mock

import pytest

from nasion.cli import main


class Run(NamedTuple):
    status: int
    out: str
    err: str


def run(*words):
    with (
        mock.patch.object(sys, "argv", ["nasion", *map(str, words)]),
        redirect_stdout(io.StringIO()) as out,
        redirect_stderr(io.StringIO()) as err,
        pytest.raises(SystemExit) as stop,
    ):
        main()
    return Run(stop.value.code or 0, out.getvalue(), err.getvalue())


def run_apart(*words, first="pass"):
    """`run` in a new Python, after the statements `first`."""
    code = f"import sys; {first}; from nasion.cli import main; main()"
    command = [sys.executable, "-c", code, *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True)
    return Run(done.returncode, done.stdout, done.stderr)
