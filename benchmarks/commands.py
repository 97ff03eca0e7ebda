"""Time the command line and the generator, each beside its floor or its peer.

python -m benchmarks.commands
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import open3d as o3d

from benchmarks.identify import CAMERA, generate
from nasion.geometry.rotations import head_rotation
from nasion.synthesis import render_depth
from nasion.synthesis.builtin import builtin_model
from nasion.synthesis.props import Mesh
from nasion.synthesis.scenes import FACING_CAMERA

CORES = sorted(os.sched_getaffinity(0))[:2]


def best_s(job: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def python(*words: object, cores: list[int] = CORES) -> None:
    done = subprocess.run(
        [sys.executable, *map(str, words)],
        capture_output=True,
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
    )
    # A batch may refuse a frame or two, but a command that gave no result measures nothing.
    if done.returncode and not done.stdout:
        raise RuntimeError(done.stderr.decode())


def row(what: str, seconds: float, beside: str, other: float) -> None:
    times = f"{1000 * seconds:,.1f} ms | {beside} | {1000 * other:,.1f} ms"
    print(f"| {what} | {times} | {other / seconds:.2f} |")


def commands(folder: Path) -> None:
    frames = generate(folder / "people", 200, 1, (240, 320))
    camera = "--camera", folder / "people" / "camera.json"
    gallery = "--gallery", folder / "people.db"

    def enroll(cores: list[int]) -> None:
        (folder / "people.db").unlink(missing_ok=True)
        python(
            "-m", "nasion", "enroll", "--folder", folder / "people", *camera, *gallery, cores=cores
        )

    def embed(cores: list[int]) -> None:
        python(
            "-m", "nasion", "embed", *frames * 5, *camera, "--out", folder / "v.npz", cores=cores
        )

    enroll(CORES)
    for name, job in (("`enroll --folder`, 200 frames", enroll), ("`embed`, 1,000 frames", embed)):
        two, one = (best_s(lambda c=c, job=job: job(c), 1) for c in (CORES, CORES[:1]))
        row(f"{name}, two cores", two, "One core", one)
    floor = "import numpy, numba, onnxruntime, PIL.Image, typer, rich.console, sqlite3"
    warm = best_s(lambda: python("-m", "nasion", "identify", frames[0], *camera, *gallery), 3)
    row(
        "`identify`, one frame, warm",
        warm,
        "Importing its libraries",
        best_s(lambda: python("-c", floor), 3),
    )


def rendering() -> None:
    model, shape = builtin_model(), (480, 640)
    head = Mesh(model.mean_mm, model.triangles).moved(
        FACING_CAMERA @ head_rotation(20, 5, 0), (0, 0, 400)
    )
    intrinsics = np.array([[CAMERA.fx, 0, 320], [0, CAMERA.fy, 240], [0, 0, 1]])
    rays = o3d.t.geometry.RaycastingScene.create_rays_pinhole(intrinsics, np.eye(4), *shape[::-1])

    def cast() -> None:
        scene = o3d.t.geometry.RaycastingScene(nthreads=1)
        scene.add_triangles(head.vertices_mm, head.triangles.astype(np.uint32))
        scene.cast_rays(rays, nthreads=1)

    ours = best_s(lambda: render_depth(*head, CAMERA, shape), 10)
    row("Rendering a head at 640×480, one thread", ours, "Open3D's ray caster", best_s(cast, 10))


if __name__ == "__main__":
    print(
        "| Job | Time | Beside | Its time | Its time over ours |\n| --- | --- | --- | --- | --- |"
    )
    with tempfile.TemporaryDirectory() as scratch:
        commands(Path(scratch))
    rendering()
