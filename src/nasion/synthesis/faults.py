"""What goes wrong between a good sensor and a scan: calibration, filters, steps and merging."""

from dataclasses import dataclass, replace

import numpy as np

from nasion.synthesis.sensor import Sensor


@dataclass(frozen=True)
class Faults:
    """The chance of each fault. The defaults make none.

    Attributes:
        focal_length: A scan's stated focal length is off by up to 12%.
        blotches: A scan has up to 2.2 mm of stereo blotches on top of its sensor's noise.
        filtered: A scan went through an edge-preserving filter of up to 2.5 pixels.
        damaged: A scan's depth comes in steps of up to 16 mm, or it merges two views badly.
        spoiled_group: All of a group's scans share one gross fault, which makes strangers alike.
    """

    focal_length: float = 0.0
    blotches: float = 0.0
    filtered: float = 0.0
    damaged: float = 0.0
    spoiled_group: float = 0.0

    def of_scan(self, sensor: Sensor, rng: np.random.Generator) -> Sensor:
        """The sensor with the faults of one scan."""
        u = rng.uniform
        if rng.random() < self.focal_length:
            sensor = replace(sensor, focal_factor=sensor.focal_factor * np.exp(u(-0.12, 0.12)))
        if rng.random() < self.blotches:
            sensor = replace(sensor, stereo_mm=u(0.3, 2.2), stereo_px=u(1.2, 3.6))
        if rng.random() < self.filtered:
            sensor = replace(sensor, filter_px=max(sensor.filter_px, u(0.5, 2.5)))
        if rng.random() < self.damaged:
            damage = {"step_mm": u(3, 16)} if rng.random() < 0.5 else {"ghost_mm": u(2, 9)}
            sensor = replace(sensor, **damage)  # type: ignore[arg-type]
        return sensor


def gross_fault(rng: np.random.Generator) -> dict[str, float]:
    """Fields of a `Sensor` for another camera's focal length, a wrong unit or heavy smoothing."""
    side = rng.choice([-1, 1])
    name, value = [
        ("focal_factor", np.exp(side * rng.uniform(0.1, 0.4))),
        ("depth_factor", np.exp(side * rng.uniform(0.08, 0.25))),
        ("filter_px", rng.uniform(1.5, 5)),
    ][rng.integers(3)]
    return {name: float(value)}
