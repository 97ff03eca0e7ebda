"""How often the face finder finds faces, and how often it finds one where there is none.

python -m benchmarks.finding [--scenes N] [--turns N]
"""

import argparse
from dataclasses import replace

import numpy as np

import nasion
from benchmarks.population import DATA
from nasion.geometry.rotations import head_rotation, random_rotation
from nasion.parallel import map_in_order, try_each
from nasion.synthesis.face_models.builtin import builtin_model
from nasion.synthesis.face_models.expressions import random_expression
from nasion.synthesis.props import Mesh
from nasion.synthesis.scenes import Shot, dress, faceless_subject, shoot, surroundings
from nasion.synthesis.sensor import SENSOR_KINDS, random_sensor

SEED = 2028  # The detector was trained under another, and on another face model.
MODEL = builtin_model()


def scene(number: int, yaws_deg: tuple[float, float] | None) -> Shot:
    """A 320×320 frame at 0.3 to 1.2 m of a person in a room or, with no yaw, of anything else."""
    rng = np.random.default_rng([SEED, number, int(sum(yaws_deg or ()))])
    vertices = MODEL.mean_mm + MODEL.random_offsets(rng, 1)[0]
    vertices += MODEL.expression(random_expression(MODEL, rng))
    head = Mesh(vertices - vertices[MODEL.nose_tip], MODEL.triangles)
    if yaws_deg:
        yaw = rng.choice([-1, 1]) * rng.uniform(*yaws_deg)
        subject, pose = dress(head, rng), head_rotation(yaw, *rng.uniform(-15, 15, 2))
    else:
        subject, pose = faceless_subject(head, rng)
    distance_mm = rng.uniform(300, 1200)
    sensor = replace(random_sensor(rng.choice(SENSOR_KINDS[:3]), rng), pixel_mm=distance_mm / 365)
    around = surroundings(distance_mm, rng, with_body=bool(yaws_deg))
    return shoot(
        subject, pose, sensor, rng, distance_mm=distance_mm, shape=(320, 320), around=around
    )


def generated(count: int, yaws_deg: tuple[float, float] | None) -> str:
    def find(number: int) -> tuple[bool, bool]:
        shot = scene(number, yaws_deg)
        face = nasion.find_face(shot.scan())
        return np.linalg.norm(face.nose_tip_mm - shot.nose_tip_mm) < 15, face.others > 0

    found = [x for x in try_each(find, range(count)) if not isinstance(x, nasion.NasionError)]
    if not yaws_deg:
        return f"| No face in view, generated | {count:,} | {len(found)} gave a face |"
    right, crowded = np.sum(found, axis=0)
    label = f"Yaw of {yaws_deg[0]}° to {yaws_deg[1]}°, generated"
    return f"| {label} | {count:,} | {right / count:.1%} found; {crowded} with a second face |"


def turned(name: str, turns: int, recognizer: nasion.Recognizer) -> str:
    scan = nasion.read_scan(DATA / name)
    face = nasion.find_face(scan)
    template, points_mm = recognizer.embed(face), scan.points * face.unit_mm

    def matches(attempt: int) -> bool:
        turn, unit_mm = random_rotation(np.random.default_rng(attempt)), (1, 10, 1000)[attempt % 3]
        moved = nasion.Scan.from_points(points_mm @ turn / unit_mm, scan.triangles)
        try:
            return recognizer.compare(moved, template).match
        except nasion.NoFaceError:
            return False

    count = sum(map_in_order(matches, range(3 * turns)))
    return f"| {name}, real, turned | {3 * turns} | {count} found and matched to itself |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=1000)
    parser.add_argument("--turns", type=int, default=50, help="random rotations in each unit")
    options = parser.parse_args()
    print("| Scans | Tries | Outcome |\n| --- | --- | --- |")
    print(generated(options.scenes, (0, 45)))
    print(generated(options.scenes // 2, (45, 60)))
    print(generated(3 * options.scenes, None))
    for path in [*sorted(DATA.glob("scans/*.[os]*")), *DATA.glob("truedepth/*.ply")]:
        print(turned(str(path.relative_to(DATA)), options.turns, nasion.Recognizer()))
