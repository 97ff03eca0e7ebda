"""Time identifying one frame among 100 people, beside Open3D ICP against each of the 100.

    python -m benchmarks.identify [--model NAME ...]

Both sides run warm, on one core, from the file to the best name. Nasion runs first, so that its
peak memory is read before Open3D is imported.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import nasion

DATA = Path(os.environ.get("NASION_DATA", Path(__file__).parents[2] / "shared" / "data"))
CAMERA = nasion.Camera(365.0, 365.0)
PEOPLE, PROBES, ICP_PROBES = 100, 30, 6
SHAPES = ((480, 640), (720, 1280))

_GENERATE = """
import sys
from pathlib import Path
from nasion.synthesis.builtin import builtin_model
from nasion.synthesis.dataset import write_dataset
from nasion.synthesis.population import Population
folder, people, scans, rows, columns = sys.argv[1], *map(int, sys.argv[2:])
population = Population(people=people, scans=scans, yaw_deg=45.0, occlusion=0.0)
list(write_dataset(Path(folder), builtin_model(), population, shape=(rows, columns), seed=7))
"""


def generate(folder: Path, people: int, scans: int, shape: tuple[int, int]) -> list[Path]:
    """Each person's last frame. Another process makes them, to keep its memory out of ours."""
    numbers = map(str, (people, scans, *shape))
    subprocess.run([sys.executable, "-c", _GENERATE, folder, *numbers], check=True)
    return sorted(folder.glob(f"*/{scans - 1:02}.png"))


def median_ms(job: Callable[[Path], object], paths: Sequence[Path]) -> float:
    job(paths[0])
    times = []
    for path in paths:
        start = time.perf_counter()
        job(path)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def face_in(path: Path) -> nasion.Face:
    return nasion.find_face(nasion.read_scan(path, CAMERA))


def main(folder: Path, models: list[str]) -> None:
    enrolled = generate(folder / "gallery", PEOPLE, 1, (240, 320))
    inputs = {
        f"{shape[1]}×{shape[0]} scene, generated": generate(folder / str(shape), PROBES, 2, shape)
        for shape in SHAPES
    }
    if real := sorted(DATA.glob("kinect-six/*/*.png"))[::11]:
        inputs = {"Kinect head crop, real": real} | inputs
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    faces = [face_in(path) for path in enrolled]

    ours = {}
    for model in models:
        with nasion.Gallery(folder / f"{Path(model).stem}.db", nasion.Recognizer(model)) as gallery:
            for path, face in zip(enrolled, faces, strict=True):
                gallery.enroll(path.parent.name, face)
            for label, paths in inputs.items():
                ours[label, model] = median_ms(lambda p: gallery.identify(face_in(p)), paths)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

    os.environ["OMP_NUM_THREADS"] = "1"
    from benchmarks.icp import IcpFace

    prepared = [IcpFace(face.points_mm) for face in faces]

    def by_icp(path: Path) -> IcpFace:
        return max(prepared, key=IcpFace(face_in(path).points_mm).score)

    print("| Frame | Model | Nasion | Frames a second | Open3D ICP | Ratio |")
    print("| --- | --- | --- | --- | --- | --- |")
    for label, paths in inputs.items():
        icp_ms = median_ms(by_icp, paths[:: len(paths) // ICP_PROBES])
        for model in models:
            ms = ours[label, model]
            cells = f"{ms:.1f} ms | {1000 / ms:.0f} | {icp_ms:.0f} ms | {icp_ms / ms:.0f}×"
            print(f"| {label} | {model} | {cells} |")
    print(f"\nNasion's peak memory: {peak_mb:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", nargs="+", default=["default"])
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args().model)
