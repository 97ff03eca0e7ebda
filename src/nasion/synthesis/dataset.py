"""Write generated people as a dataset of depth frames."""

import csv
import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from nasion.errors import NasionError
from nasion.parallel import map_in_order
from nasion.scans import Camera
from nasion.synthesis.face_models.morphable import MorphableModel
from nasion.synthesis.population import Population
from nasion.synthesis.scenes import shoot, surroundings
from nasion.synthesis.sensor import SENSOR_KINDS, random_sensor

CAMERA = Camera(fx=365.0, fy=365.0)


def write_dataset(
    folder: Path,
    model: MorphableModel,
    population: Population,
    *,
    sensor_kind: str = SENSOR_KINDS[0],
    shape: tuple[int, int] = (240, 320),
    seed: int = 0,
) -> Iterator[str]:
    """Write a folder of 16-bit PNG frames for each person, camera.json and scans.csv.

    The people are unrelated to each other. Each depends on the seed and their number alone.

    Yields:
        Each person's name, once their frames are written.
    """
    if sensor_kind not in SENSOR_KINDS:
        raise NasionError(f"The sensor must be one of {', '.join(SENSOR_KINDS)}.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise NasionError(f"{folder} is in use. Name a new or an empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "camera.json").write_text(json.dumps({"fx": CAMERA.fx, "fy": CAMERA.fy}) + "\n")
    sensor = random_sensor(sensor_kind, np.random.default_rng(seed))

    def write_person(number: int) -> list[list[object]]:
        rng = np.random.default_rng([seed, number])
        name = f"person-{number:04}"
        (folder / name).mkdir()
        head_mm = model.mean_mm + model.random_offsets(rng, 1)[0]
        rows: list[list[object]] = []
        for scan, (head, pose) in enumerate(population.poses(model, head_mm, rng)):
            distance_mm = rng.uniform(550, 850)
            shot = shoot(
                head,
                pose,
                replace(sensor, pixel_mm=distance_mm / CAMERA.fx),
                rng,
                distance_mm=distance_mm,
                shape=shape,
                around=surroundings(distance_mm, rng),
            )
            path = f"{name}/{scan:02}.png"
            Image.fromarray(shot.depth_mm.round().astype(np.uint16)).save(folder / path)
            yaw_deg = 15 * round(abs(np.degrees(np.arcsin(shot.rotation[0, 2]))) / 15)
            rows.append([path, name, "probe" if scan else "gallery", yaw_deg])
        return rows

    with (folder / "scans.csv").open("w", newline="") as file:
        manifest = csv.writer(file)
        manifest.writerow(["path", "subject", "role", "yaw_deg"])
        for rows in map_in_order(write_person, range(1, population.people + 1)):
            manifest.writerows(rows)
            yield str(rows[0][1])
