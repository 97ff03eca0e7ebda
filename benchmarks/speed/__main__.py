"""Print the tables of docs/speed.md. Needs Linux, two quiet cores and the benchmark extra."""

import argparse
import platform
import re
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.pages import rewrite_tables, table
from benchmarks.speed.measuring import CORES, HEADER

PARTS = (
    *("identify", "reading", "finding", "commands"),
    *("galleries", "service", "evaluation", "training"),
)


def run_part(name: str, folder: Path) -> None:
    part = import_module(f"benchmarks.speed.{name}")
    print(table(part.__doc__.splitlines()[0].rstrip("."), HEADER, part.rows(folder)))


def hardware() -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    name = processor[1] if processor else platform.machine()
    return f"{len(CORES)} cores of an {name}, Python {platform.python_version()}.\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, help="print only these tables")
    parser.add_argument("--write", action="store_true", help="put the tables in docs/speed.md")
    parser.add_argument("--inputs", type=Path, help="keep the generated inputs in this folder")
    parser.add_argument("--part", choices=PARTS, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.part:
        return run_part(args.part, args.inputs)
    if args.write and args.only:
        parser.error("--write replaces every table, so it does not take --only")
    print(*(texts := [hardware()]))
    with tempfile.TemporaryDirectory() as scratch:
        (folder := args.inputs or Path(scratch)).mkdir(parents=True, exist_ok=True)
        for name in args.only or PARTS:  # Each in a new process, free of the others' leavings.
            command = [sys.executable, "-m", __package__, "--part", name, "--inputs", folder]
            texts.append(subprocess.check_output(command, text=True).rstrip() + "\n")
            print(texts[-1], flush=True)
    if args.write:
        rewrite_tables("speed.md", texts)


if __name__ == "__main__":
    main()
