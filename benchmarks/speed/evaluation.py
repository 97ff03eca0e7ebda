"""Every figure and interval for all pairs of FRGC's number of scans, from random templates."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.speed.measuring import cost, row
from nasion import Recognizer, find_face, read_scan
from nasion.demo import CAMERA, demo_scans
from nasion.evaluation.datasets import Record
from nasion.evaluation.embedding import Attempt
from nasion.evaluation.rates import measure
from nasion.evaluation.scoring import Trial
from nasion.parallel import map_in_order

SCANS, PEOPLE = 4007, 466


def trial(model, scans, people):
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(people, model.dimension))
    attempts, donor = [], model.embed(read_scan(demo_scans()["Ada"][0], CAMERA))
    for i in range(scans):
        vector = (centres[i % people] + rng.normal(size=model.dimension)).astype(np.float32)
        template = replace(donor, vector=vector / np.linalg.norm(vector), quality=rng.random())
        attempts.append(Attempt(Record(Path(str(i)), str(i % people)), 0, template))
    return Trial(model, attempts, attempts, all_pairs=True)


def rows(folder):
    model = Recognizer()
    faces = [find_face(read_scan(own[0], CAMERA)) for own in demo_scans().values()]
    faces = (faces * SCANS)[:SCANS]
    embedding = cost(lambda: list(map_in_order(model.embed, faces)), warm=False)
    usual = cost(partial(measure, trial(model, SCANS, PEOPLE)))
    large = cost(partial(measure, trial(model, 10 * SCANS, 10 * PEOPLE)), warm=False)
    yield row(f"{SCANS:,} scans", usual, "Embedding their found faces", embedding, large)
