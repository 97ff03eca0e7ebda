"""The manual's examples run, and its links lead somewhere."""

import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import trimesh
import typer
from commands import run
from PIL import Image

import nasion
from nasion.cli import app
from nasion.demo import CAMERA, PEOPLE, demo_scans
from nasion.scans import read_depth

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

# These commands need a network, a licensed dataset, your own method, another program or many
# minutes, or they never end. Their options are checked, and other tests run them at a
# small scale.
ONLY_PARSED = re.compile(r"nasion (serve|train|download-ict)|Lock3DFace|--with-|postgresql:")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def command_lines(page):
    """The page's lines that run Nasion or set a variable, as words."""
    lines = "".join(blocks(page, "sh")).splitlines()
    lines = [re.sub("^torchrun .* -m ", "", line) for line in lines]
    return [shlex.split(line, comments=True) for line in lines if re.match("nasion |export ", line)]


@pytest.fixture
def desk(tmp_path, monkeypatch):
    """A working folder with the files that the examples name, and the variables that they use."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    ada = demo_scans()["Ada"]
    shutil.copytree(PEOPLE, tmp_path, dirs_exist_ok=True)
    shutil.copytree(PEOPLE, "people")
    for name, paths in demo_scans().items():
        (own := Path("staff", name)).mkdir(parents=True)
        for path in paths[:2]:
            shutil.copy(path, own)
    # One frame, moved a little, so that every model matches them by a wide margin.
    for step, name in enumerate(["ada-1", "ada-2", "a", "b", "frame"]):
        Image.fromarray(np.roll(read_depth(ada[0]), step, axis=1)).save(f"{name}.png")
    shutil.copy("camera.json", "intrinsics.json")
    scan = nasion.read_scan(ada[0], CAMERA)
    for name in ("ada.ply", "head.ply", "visitor.ply", "visitor.obj"):
        trimesh.PointCloud(scan.points).export(name)
    for path in Path("staff").glob("*/*.png"):
        np.save(path.with_suffix(".npy"), nasion.read_scan(path, CAMERA).points)
        path.unlink()
    return {
        "nasion": nasion,
        "scan": scan,
        "scans": [scan],
        "xyz": scan.points,
        "depth": read_depth(ada[0]),
    }


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_examples_run(page, desk, capsys):
    exec("\n".join(blocks(page, "python")), desk)
    if promised := re.search(r"print\(error\)  # (.*\n)", page.read_text("utf-8")):
        assert capsys.readouterr().out == promised[1]


def test_the_released_python_page_still_runs(desk):
    exec("\n".join(blocks(ROOT / "tests/released/python.md", "python")), {})


@pytest.mark.parametrize("page", [p for p in PAGES if command_lines(p)], ids=lambda p: p.name)
def test_commands_run(page, desk):
    for program, *words in command_lines(page):
        if program == "export":
            os.environ.update(word.split("=") for word in words)
        elif ONLY_PARSED.search(shlex.join([program, *words])):
            command = typer.main.get_command(app)
            while words[0] in getattr(command, "commands", ()):
                command = command.commands[words.pop(0)]
            command.make_context(program, words)
        else:
            done = run(*words)
            assert done.status == 0, (words, done.out, done.err)


def test_the_readme_shows_what_the_demo_prints(desk):
    def rounded(text):
        return re.sub(r"\d\.\d{4}", "#", text), np.array(re.findall(r"\d\.\d{4}", text), float)

    (shown, numbers), (printed, measured) = map(
        rounded, (blocks(PAGES[0], "text")[0], run("demo").out)
    )
    assert shown == printed
    np.testing.assert_allclose(numbers, measured, atol=0.005)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
