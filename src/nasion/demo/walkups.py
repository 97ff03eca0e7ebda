"""Generated people who walk up to a depth camera, frame by frame."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from nasion.arrays import Array
from nasion.geometry.fields import random_field
from nasion.geometry.rotations import head_rotation
from nasion.scans import Camera, Scan
from nasion.synthesis import props
from nasion.synthesis.props import Mesh
from nasion.synthesis.render import render_depth
from nasion.synthesis.scenes import FACING_CAMERA
from nasion.synthesis.sensor import Sensor, measure

CAMERA = Camera(400.0, 400.0, depth_unit_mm=1.0).for_frame(480, 640)
SENSOR = Sensor(blur_px=0.7, warp_mm=0.2, blotch_mm=0.6, noise_mm=0.5, slope_noise=1.0)

_WALL_MM = 3500.0
_NEAREST_MM, _HEAD_MM = 550.0, 260.0  # A head's window holds this much of it at that distance.


class Walker:
    """One visit. A soft-tissue change and the sensor's slow errors last for all of it.

    Args:
        head: In the canonical frame.
        rng: Draws the body, the way in which the head moves, and the errors.
        start_s: When they appear, `from_mm` away.
        stay_s: How long they stand `to_mm` away, looking about, before they step aside.
        aside_mm: How far to the right of the camera's axis they stand.
        expression_mm: (V, 3) offsets, which come and go.
        turn_deg: Their head's yaw, pitch and roll at a time, in place of looking about.
    """

    def __init__(
        self,
        head: Mesh,
        rng: np.random.Generator,
        *,
        start_s: float = 0.0,
        stay_s: float = 1.0,
        from_mm: float = 2100.0,
        to_mm: float = 700.0,
        aside_mm: float = 0.0,
        expression_mm: Array | None = None,
        turn_deg: Callable[[float], ArrayLike] | None = None,
        sensor: Sensor = SENSOR,
    ) -> None:
        tissue = np.float32(0.3) * random_field(head.vertices_mm, 40.0, rng)
        self._head = Mesh(head.vertices_mm + tissue, head.triangles)
        self._body, self._expression_mm = props.body(rng), expression_mm
        self._sensor, self._seed = sensor, int(rng.integers(2**63))
        self._from_mm, self._to_mm, self._aside_mm = from_mm, to_mm, aside_mm
        self._height_mm, self._speed_mm_s = rng.uniform(-60, 60), rng.uniform(900, 1300)
        self._rates, self._phases = rng.uniform(0.6, 1.6, 4), rng.uniform(0, 2 * np.pi, 4)
        self._bearing_deg = rng.normal(0, (8, 5, 3))
        self._turn_deg, self.start_s = turn_deg, start_s
        self.leaves_s = start_s + (from_mm - to_mm) / self._speed_mm_s + stay_s
        self.end_s = self.leaves_s + 1.0

    def nose_tip_mm(self, time_s: float) -> Array:
        """In the camera's axes."""
        to_go_mm = self._from_mm - self._to_mm - self._speed_mm_s * (time_s - self.start_s)
        slowing_mm = 80 * np.logaddexp(0, to_go_mm / 80)
        out_mm = np.copysign(1600, self._aside_mm) * max(time_s - self.leaves_s, 0) ** 2
        bob_mm = 12 * np.sin(11 * time_s) * min(slowing_mm / 300, 1)
        sway_mm = 10 * np.sin(self._rates[3] * time_s)
        return np.array(
            [self._aside_mm + out_mm + sway_mm, self._height_mm + bob_mm, self._to_mm + slowing_mm]
        )

    def draw(
        self, frame_mm: Array, time_s: float, camera: Camera, rng: np.random.Generator
    ) -> None:
        """Put the walker into a frame, behind whatever is nearer."""
        *sway, mood = np.sin(self._rates * time_s + self._phases)
        looking_deg = self._bearing_deg + np.multiply(sway, (16, 7, 3))
        angles_deg = np.asarray(self._turn_deg(time_s)) if self._turn_deg else looking_deg
        turn = FACING_CAMERA @ head_rotation(*angles_deg)
        head, tip_mm = self._head, self.nose_tip_mm(time_s)
        if self._expression_mm is not None:
            moved = head.vertices_mm + np.float32((1 + mood) / 2) * self._expression_mm
            head = Mesh(moved, head.triangles)
        whole = props.join([head.moved(turn, tip_mm), self._body.moved(FACING_CAMERA, tip_mm)])
        depth_mm = render_depth(*whole, camera, frame_mm.shape)

        half = int(camera.fx * _HEAD_MM / _NEAREST_MM / 2)
        centre = tip_mm[1::-1] / tip_mm[2] * camera.fx + np.array(frame_mm.shape) / 2
        top, left = np.clip(centre.astype(int) - half, 0, np.array(frame_mm.shape) - 2 * half)
        window = depth_mm[top : top + 2 * half, left : left + 2 * half]
        sensor = replace(self._sensor, pixel_mm=tip_mm[2] / camera.fx)
        lasting = replace(sensor, noise_mm=0.0, blotch_mm=sensor.blotch_mm / 2)
        window[:] = measure(window, tip_mm[2], lasting, np.random.default_rng(self._seed))
        fresh = Sensor(
            noise_mm=sensor.noise_mm, blotch_mm=0.87 * sensor.blotch_mm, blotch_px=sensor.blotch_px
        )
        window[:] = measure(window, tip_mm[2], fresh, rng)
        np.copyto(frame_mm, depth_mm, where=(depth_mm > 0) & (depth_mm < frame_mm))


def frame_at(
    time_s: float, walkers: Sequence[Walker], rng: np.random.Generator, camera: Camera = CAMERA
) -> Scan:
    """What the camera sees of those who are there by then, in front of a wall."""
    assert camera.height and camera.width
    frame_mm = np.full((camera.height, camera.width), _WALL_MM, np.float32)
    for walker in walkers:
        if walker.start_s <= time_s < walker.end_s:
            walker.draw(frame_mm, time_s, camera, rng)
    return replace(Scan.from_depth(frame_mm.round(), camera), time_s=time_s)


def head_turn(
    head: Mesh, rng: np.random.Generator, frames: int = 30, sensor: Sensor = SENSOR
) -> Iterator[Scan]:
    """Three seconds in which somebody turns 30° to their left, and then to their right."""

    def turn_deg(time_s: float) -> ArrayLike:
        return 30 * np.sin(2 * np.pi * time_s / 3), 8 * np.sin(4 * np.pi * time_s / 3), 0

    standing = {"from_mm": 550.0, "to_mm": 550.0, "stay_s": 3.0}
    walker = Walker(head, rng, **standing, expression_mm=None, turn_deg=turn_deg, sensor=sensor)
    return (frame_at(3 * frame / frames, [walker], rng) for frame in range(frames))
