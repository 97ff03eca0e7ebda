"""Time all-pairs scoring and metrics against embedding, at FRGC's size and at ten times it."""

import argparse
import resource
import sys
import time
from pathlib import Path

import numpy as np

from nasion import Recognizer, Template, find_face, read_scan
from nasion.demo import CAMERA, demo_scans
from nasion.evaluation.datasets import Record
from nasion.evaluation.embedding import Sample
from nasion.evaluation.figures import measure
from nasion.evaluation.scoring import Trial
from nasion.parallel import map_in_order

SCANS, PEOPLE = 4007, 466


def seconds_to_embed(model: Recognizer, count: int) -> tuple[float, float]:
    """For `count` small depth frames on all cores: from files, and from faces already found."""
    paths = [path for own in demo_scans().values() for path in own] * 20
    faces = [find_face(read_scan(path, CAMERA)) for path in paths]
    model.embed(faces[0])
    seconds = []
    for job, items in ((lambda p: model.embed(read_scan(p, CAMERA)), paths), (model.embed, faces)):
        start = time.perf_counter()
        list(map_in_order(job, items))
        seconds.append((time.perf_counter() - start) * count / len(items))
    return seconds[0], seconds[1]


def seconds_to_score(model: Recognizer, scans: int, people: int) -> float:
    """For every figure and interval of random templates, each against every other."""
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(people, model.dimension))
    samples = []
    for i in range(scans):
        vector = (centres[i % people] + rng.normal(size=model.dimension)).astype(np.float32)
        template = Template(vector / np.linalg.norm(vector), rng.random(), model.model_id)
        samples.append(Sample(Record(Path(str(i)), str(i % people)), 0, template))
    start = time.perf_counter()
    measure(Trial(model, samples, samples, all_pairs=True))
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="default")
    parser.add_argument("--times", type=int, nargs="+", default=[1, 10], help="multiples of 4,007")
    args = parser.parse_args()
    model = Recognizer(args.model)
    seconds_to_score(model, 50, 5)  # Compiles the kernels.
    whole, network = seconds_to_embed(model, SCANS)
    print("| Scans | Read, find and embed | Embed alone | Score and measure | Peak memory |")
    print("| --- | --- | --- | --- | --- |")
    for n in args.times:
        scoring = seconds_to_score(model, n * SCANS, n * PEOPLE)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        peak_gb = peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
        times = " | ".join(f"{seconds:.1f} s" for seconds in (n * whole, n * network, scoring))
        print(f"| {n * SCANS:,} | {times} | {peak_gb:.2f} GB |", flush=True)


if __name__ == "__main__":
    main()
