"""`nasion watch`, `enroll --guided`, enrolling from a long video, and `demo --live`."""

import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from commands import run
from PIL import Image

CAMERA = "--camera", "camera.json"
WATCH = sys.executable, "-m", "nasion", "watch", "--gallery", "people.db", *CAMERA


@pytest.fixture(autouse=True)
def videos(tmp_path, monkeypatch, turns):
    monkeypatch.chdir(tmp_path)
    Path("camera.json").write_text('{"fx": 400, "fy": 400}')
    videos = [np.array([scan.values for scan in turn], "<u2") for turn in turns]
    np.save("ada.npy", videos[0])
    return videos


def kinds(lines):
    return [(event["kind"], event["name"]) for event in map(json.loads, lines)]


def test_watching_a_video_prints_timed_events(gallery, videos):
    np.save("two.npy", np.concatenate([videos[0][:10], videos[2][:10]]))
    done = run("watch", "two.npy", "--gallery", "people.db", *CAMERA, "--fps", 10, "--json")
    lines = done.out.splitlines()
    assert done.status == 0
    assert done.err == "Camera: file camera.json (fx 400, fy 400, 1 mm a count)\n"
    assert kinds(lines)[:3] == [("arrived", None), ("identified", "Ada"), ("left", "Ada")]
    assert kinds(lines)[3:] == [("arrived", None), ("unknown", None), ("left", None)]
    assert json.loads(lines[-1]).items() >= {"track": 2, "time_s": 1.9}.items()
    assert "track 1  identified Ada" in run("watch", "ada.npy", "--gallery", "people.db").out


def test_a_damaged_frame_still_ends_the_visits(gallery, videos):
    Path("frames").mkdir()
    Image.fromarray(videos[0][0]).save("frames/1.png")
    Path("frames/2.png").write_bytes(b"\x89PNG")
    done = run("watch", "frames", "--gallery", "people.db", *CAMERA)
    assert done.status == 2 and "2.png" in done.err and "left Ada" in done.out


def test_raw_frames_a_terminal_and_ctrl_c(gallery, videos):
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [*WATCH, "-", "--size", "640x480", "--json"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm", "PYTHONPATH": os.pathsep.join(sys.path)},
    ) as process:
        os.close(terminal)
        process.stdin.write(videos[1][:3].tobytes())
        process.stdin.flush()
        lines = [process.stdout.readline() for _ in range(2)]
        process.send_signal(signal.SIGINT)
        lines += process.stdout.readlines()
    shown = b""
    with suppress(OSError), os.fdopen(screen, "rb", buffering=0) as file:
        while part := file.read(4096):
            shown += part
    assert kinds(lines) == [("arrived", None), ("identified", "Ben"), ("left", "Ben")]
    assert process.returncode == 0 and b"frames/s  1: " in shown


@pytest.mark.parametrize(
    ("words", "cause"),
    [(["missing"], "missing"), (["ada.npy", "--fps", 0], "rate"), (["-", "--size", 9], "640x480")],
)
def test_refusals(empty, words, cause):
    done = run("watch", *words, "--gallery", "people.db", *CAMERA)
    assert done.status == 2 and cause in done.err and "Traceback" not in done.err


def test_guided_enrolment_prompts_and_stores():
    done = run("enroll", "Ada", "--guided", "ada.npy", "--gallery", "new.db", *CAMERA, "--json")
    assert done.status == 0 and json.loads(done.out)["added"] == 9
    assert done.err.count("to your left") == done.err.count("to your right") == 1


@pytest.mark.parametrize("how", [[], ["--guided"]])
def test_a_long_video_of_two_people_stores_nothing(empty, videos, how):
    np.save("two.npy", np.concatenate([videos[1][:5], videos[0], videos[0]]))
    done = run("enroll", "Ada", *how, "two.npy", "--gallery", "people.db", *CAMERA, "--json")
    assert done.status == 2 and json.loads(done.out)["reason"] == "mixture"
    assert not empty.names()


def test_a_long_video_gives_nine_frames_and_a_short_one_all(videos):
    np.save("long.npy", np.concatenate([videos[1], np.roll(videos[1], 3, axis=2)]))
    for name, video, count in (("Ada", "ada.npy", 20), ("Ben", "long.npy", 9)):
        done = run("enroll", name, video, "--gallery", "new.db", *CAMERA, "--json")
        assert json.loads(done.out)["added"] == count


def test_the_live_demo_names_three_of_four():
    done = run("demo", "--live")
    answers = [line.split("  ")[-1] for line in done.out.splitlines() if " left" in line]
    assert answers == ["left Ada", "left Ben", "left", "left Chloe"]
    with Image.open("nasion-demo.gif") as animation:
        assert animation.n_frames > 50 and Path("nasion-demo.gif").stat().st_size < 600_000
    assert run("demo", "--live", "--picture", "camera.json").status == 2


def test_empty_frames_take_their_time_and_end_a_visit(gallery, videos):
    np.save("gap.npy", np.concatenate([videos[0][:3], 0 * videos[0], videos[0][:3]]))
    done = run("watch", "gap.npy", "--gallery", "people.db", *CAMERA, "--fps", 10, "--json")
    events = map(json.loads, done.out.splitlines())
    assert [event["time_s"] for event in events if event["kind"] == "arrived"] == [0, 2.3]


def test_size_also_holds_for_a_raw_file(gallery, videos):
    videos[0][:3, 9:-9, 9:-9].tofile("odd.raw")
    done = run("watch", "odd.raw", "--gallery", "people.db", "--size", "622x462")
    assert done.status == 0 and "track 1  arrived" in done.out


def test_a_wrong_depth_unit_is_named(gallery, videos):
    np.save("tenths.npy", np.concatenate([videos[0][:3], 0 * videos[0][:3] + 900]) * 10)
    watched = run("watch", "tenths.npy", "--gallery", "people.db")
    assert watched.err.count("--depth-unit") == 1 and "No usable face" in watched.err
    guided = run("enroll", "Ada", "--guided", "tenths.npy", "--gallery", "people.db", "--json")
    assert json.loads(guided.out)["reason"] == "wrong_depth_unit" and "--depth-unit" in guided.err
