"""Grouping, label checks and landmarks: `python -m benchmarks.archive [--only NAME...]`.

Found faces are cached, so a run with another model only embeds them again.
"""

import argparse
import resource
import time
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

import nasion
from benchmarks.population import DATA, cached
from nasion import Camera, Face, Recognizer, find_face, read_scan, read_scans
from nasion.archive import check_labels, group_templates
from nasion.archive.pairs import MOST_PER_TEMPLATE, matching_pairs
from nasion.arrays import unit
from nasion.faces.landmarks import NAMES, find_landmarks, landmark_model
from nasion.parallel import try_each
from nasion.synthesis.dataset import CAMERA, write_dataset
from nasion.synthesis.face_models.loading import load_face_model
from nasion.synthesis.population import Population
from nasion.training.finder.landmarks import (
    LABELLED,
    LABELLED_ROWS,
    labelled_frames,
    marked_shots,
    with_shift,
)

KINECT, KINECT_CAMERA = DATA / "kinect-six", Camera(365.0, 365.0)


def faces_of(name, scans):
    """Each scan's face or None, kept until the finder changes."""

    def find():
        empty = Face(np.zeros((0, 3), np.float32))
        faces = [
            f if isinstance(f, Face) else empty for f in try_each(find_face, scans(), workers=1)
        ]
        return {
            "points": np.concatenate([face.points_mm for face in faces]),
            "sizes": np.array([len(face.points_mm) for face in faces]),
            "tips": np.array([face.nose_tip_mm for face in faces]),
            "rotations": np.array([face.rotation for face in faces]),
        }

    finder = sorted(Path(nasion.__file__).parent.glob("faces/detection/*.py"))
    stored = cached(f"archive-{name}", [path.read_bytes() for path in finder], find)
    pieces = np.split(stored["points"], np.cumsum(stored["sizes"])[:-1])
    rows = zip(pieces, stored["tips"], stored["rotations"], strict=True)
    return [Face(*row) if len(row[0]) else None for row in rows]


def kinect_faces():
    paths = sorted(KINECT.glob("*/*.png"))
    faces = faces_of("kinect", lambda: (read_scan(path, KINECT_CAMERA) for path in paths))
    return faces, np.unique([path.parent.name for path in paths], return_inverse=True)[1]


def laser_faces():
    """What `nasion synth --people 250 --scans 2 --sensor laser` writes."""

    def scans():
        with TemporaryDirectory() as folder:
            population = Population(people=250, scans=2, yaw_deg=45.0)
            names = write_dataset(Path(folder), load_face_model(), population, sensor_kind="laser")
            for name in names:
                yield from read_scans(Path(folder, name), CAMERA)

    return faces_of("laser-builtin", scans)


def embedded(recognizer, faces):
    templates = try_each(lambda face: face and recognizer.embed(face), faces, workers=1)
    return [None if isinstance(template, Exception) else template for template in templates]


def describe(groups, person):
    """A failed scan counts as a group of its own."""
    group = np.arange(len(person)) + len(groups)
    for number, own in enumerate(groups):
        group[own] = number

    def pairs(*keys):
        counts = np.unique(np.stack(keys), axis=1, return_counts=True)[1]
        return int(np.sum(counts * (counts - 1) // 2))

    right = pairs(group, person)
    return (
        f"{len(np.unique(group)):,} groups ({len(person) - sum(map(len, groups))} are failed "
        f"scans), {right:,} of {pairs(person):,} true pairs joined ({right / pairs(person):.1%}), "
        f"{pairs(group) - right} false"
    )


def compare_with_one_threshold(templates, person, decision):
    grouping = group_templates(templates, decision)
    print(f"  Grouped: {describe(grouping.groups, person)}; {len(grouping.doubtful)} doubtful")
    pairs = len(person) * (len(person) - 1) // 2
    match = decision.compare_all(templates, templates, pairs).match
    count, group = connected_components(coo_array(match))
    groups = [own for k in range(count) if templates[(own := np.flatnonzero(group == k))[0]]]
    print(f"  One threshold: {describe(groups, person)}")
    return grouping


def kinect(recognizer, _):
    print("kinect-six, real")
    faces, person = kinect_faces()
    templates = embedded(recognizer, faces)
    grouping = compare_with_one_threshold(templates, person, recognizer.decision)
    rng, named, listed, wrongly = np.random.default_rng(0), 0, 0, 0
    for _ in range(20):
        planted, labels = rng.choice(len(person), 10, replace=False), person.copy()
        labels[planted] = (labels[planted] + rng.integers(1, 6, 10)) % 6
        check = check_labels([*map(str, labels)], templates, grouping, recognizer.decision)
        found = {suspect.position for suspect in check.mislabelled + check.unconfirmed}
        named += sum(s.seems == str(person[s.position]) for s in check.mislabelled)
        listed += len(found & set(planted))
        wrongly += len(found - set(planted))
    print(
        f"  20 × 10 wrong labels: {listed} listed, {named} put right; {wrongly} right ones listed"
    )


def laser(recognizer, _):
    print("500 laser scans of 250 people, generated")
    templates = embedded(recognizer, laser_faces())
    compare_with_one_threshold(templates, np.arange(500) // 2, recognizer.decision)


def large(recognizer, _, people=25_000, scans=4):
    """Stand-ins: normal fits to the laser templates' variation between and within people.

    Each person's own variation is scaled by 0.1 to 0.6, so that the time includes making links.
    """
    print(f"{people * scans:,} stand-in templates of {people:,} people")
    real, decision = embedded(recognizer, laser_faces()), recognizer.decision
    pairs = [(a, b) for a, b in zip(real[::2], real[1::2], strict=True) if a and b]
    a, b = (np.array([template.vector for template in side]) for side in zip(*pairs, strict=True))
    rng, middle = np.random.default_rng(0), (a + b) / 2

    def drawn(samples, count):
        mixes = rng.standard_normal((count, len(samples)), np.float32)
        return mixes @ samples / np.float32(len(samples) ** 0.5)

    person = rng.permutation(people * scans) // scans
    vectors = (middle.mean(axis=0) + drawn(middle - middle.mean(axis=0), people))[person]
    scales = rng.uniform(0.1, 0.6, (people, 1)).astype(np.float32)[person]
    vectors = unit(vectors + scales * drawn((a - b) / np.float32(2**0.5), len(person)))
    donors = [template for pair in pairs for template in pair]
    templates = [replace(donors[k % len(donors)], vector=v) for k, v in enumerate(vectors)]
    started = time.process_time()
    grouping = group_templates(templates, decision)
    seconds, peak = (
        time.process_time() - started,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
    )
    print(f"  {seconds:.0f} s of CPU time, {peak / 2**20:.2f} GB at most, for the whole process")
    print(f"  {describe(grouping.groups, person)}")

    stack, first, searched = decision.stack(templates), len(person) - 1000, len(person) // 2
    found, exact = set(map(tuple, matching_pairs(decision, stack, searched, first).tolist())), set()
    for row in range(first, len(person)):
        results = decision.compare_all(stack[row : row + 1], stack[:row], searched)
        columns = np.flatnonzero(results.match[0])
        strongest = columns[np.argsort(results.deviate[0, columns])][:MOST_PER_TEMPLATE]
        exact |= {(row, column) for column in strongest.tolist()}
    print(f"  Last 1,000 against all: {len(exact):,} exact matches, {len(found ^ exact)} differ")


def rigid_average():
    return replace(model := landmark_model(), steps=[], centres=[], shift_mm=0 * model.shift_mm)


def in_scan(face, landmarks):
    return landmarks.points_mm @ face.rotation.T + face.nose_tip_mm


def real_landmarks(*_):
    print("Landmarks on kinect-six, real, across the line of sight")
    people, faces, rays = zip(*labelled_frames(KINECT), strict=True)
    model, frames = landmark_model(), list(zip(people, faces, rays, strict=True))
    without = {p: with_shift(model, [f[1:] for f in frames if f[0] != p]) for p in set(people)}
    methods = {
        "Fitted, with the other five people's mean offset": without,
        "Fitted, with no offset": dict.fromkeys(
            people, replace(model, shift_mm=0 * model.shift_mm)
        ),
        "Rigid average": dict.fromkeys(people, rigid_average()),
    }
    for title, models in methods.items():
        found = [find_landmarks(face, models[person]) for person, face, _ in frames]
        points = np.array([in_scan(*both) for both in zip(faces, found, strict=True)])
        gaps = np.linalg.norm(np.cross(points[:, LABELLED_ROWS], rays), axis=2)
        unseen = sum(int(np.sum(~landmarks.seen[LABELLED_ROWS])) for landmarks in found)
        print(f"  {title}: {gaps.mean():.2f} mm over all {gaps.size:,}, of which {unseen} unseen")
        print("   ", *(f"{n} {x:.1f}" for n, x in zip(LABELLED, gaps.mean(axis=0), strict=True)))


def generated_landmarks(_, ict):
    if ict is None:
        print("Landmarks on generated faces need --ict.")
        return
    print("Landmarks on laser frames of new people, generated, in 3D")
    marked = list(marked_shots(load_face_model(ict), 12, np.random.default_rng(1), "laser"))
    faces = list(try_each(lambda both: find_face(both[0].scan()), marked, workers=1))
    for title, start in (("Near frontal and neutral", 0), ("Pose, expression, occlusion", 1)):
        own = list(islice(zip(faces, marked, strict=True), start, None, 2))
        usable = [(face, truth[: len(NAMES)]) for face, (_, truth) in own if isinstance(face, Face)]
        for name, model in (("fitted", None), ("rigid average", rigid_average())):
            found = [find_landmarks(face, model) for face, _ in usable]
            moves = [in_scan(f, x) - truth for x, (f, truth) in zip(found, usable, strict=True)]
            gaps, seen = np.linalg.norm(moves, axis=2), np.array([x.seen for x in found])
            print(
                f"  {title}, {name}: {gaps.mean():.2f} mm over all, {gaps[seen].mean():.2f} mm "
                f"over the {seen.mean():.1%} seen; {len(usable)} of {len(own)} faces found"
            )


def main():
    parts = {f.__name__: f for f in (kinect, laser, real_landmarks, generated_landmarks, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts)[:-1])
    parser.add_argument("--model", default="default")
    parser.add_argument("--ict", type=Path, help="ICT-FaceKit's folder, for landmarks.")
    options = parser.parse_args()
    for name in options.only:
        parts[name](Recognizer(options.model), options.ict)


if __name__ == "__main__":
    main()
