"""Commands, timed whole from the start of Python, on 640×480 frames and two cores."""

import compileall
import shutil
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from benchmarks.speed import inputs
from benchmarks.speed.measuring import CORES, command, in_turn, row

PEOPLE, SCANS = 25, 4
# Only those that `identify` uses. Typer imports pydantic as soon as it parses anything.
LIBRARIES = "import numpy, numba, onnxruntime, PIL.Image, sqlite3, typer, pydantic.main"
nasion = partial(command, "-m", "nasion")


def rows(folder):
    small, large = (inputs.dataset(folder, n, SCANS, inputs.VGA) for n in (PEOPLE, 10 * PEOPLE))
    camera, path = ("--camera", small / "camera.json"), folder / "commands.db"
    gallery, (first, second, *_) = ("--gallery", path), inputs.frames(small)

    # A batch that refuses a frame or two still does the rest, and then exits with 2.
    def enroll(people, cores=CORES):
        path.unlink(missing_ok=True)
        return nasion("enroll", "--folder", people, *camera, *gallery, cores=cores, worst=2)

    def embed(people, cores=CORES):
        out = "--out", folder / "vectors.npz", "--overwrite"
        return nasion("embed", *inputs.frames(people), *camera, *out, cores=cores, worst=2)

    def synth(people):
        shutil.rmtree(folder / "synth", ignore_errors=True)
        return nasion("synth", folder / "synth", "--people", people, "--scans", SCANS)

    compileall.compile_dir(Path(find_spec("nasion").origin).parent, quiet=1)  # As pip does.
    enroll(small)
    ours, floor = in_turn(
        partial(nasion, "--help"), partial(command, "-c", "import typer"), rounds=5
    )
    yield row("`--help`", ours, "Importing Typer", floor)
    single = (
        ("identify", second, *gallery),
        ("verify", first.parent.name, second, *gallery),
        ("compare", first, second),
        ("inspect", first),
    )
    runs = [partial(nasion, *words, *camera, worst=1) for words in single]
    floor, *costs = in_turn(partial(command, "-c", LIBRARIES), *runs, rounds=11)
    for words, ours in zip(single, costs, strict=True):
        yield row(f"`{words[0]}`, warm", ours, "Importing its libraries", floor)

    usual = {}
    for name, job in (("`enroll --folder`", enroll), ("`embed`", embed)):
        runs = [partial(job, small), partial(job, large), partial(job, large, CORES[:1])]
        usual[name], two, one = in_turn(*runs, rounds=5)
        yield row(f"{name}, {PEOPLE * SCANS} frames", usual[name], large=two)
        yield row(f"{name}, {10 * PEOPLE * SCANS:,} frames", two, "On one core", one)
    for words in (("evaluate",), ("adapt", "--out", folder / "adapted.onnx", "--overwrite")):
        ours, grown = (nasion(*words, people, *camera) for people in (small, large))
        yield row(
            f"`{words[0]}`, {PEOPLE * SCANS} frames", ours, "`embed`", usual["`embed`"], grown
        )
    yield row(
        f"`synth`, {PEOPLE * SCANS} frames of 320×240", synth(PEOPLE), large=synth(10 * PEOPLE)
    )
