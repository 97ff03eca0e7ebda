"""Put a head in a scene, and take its picture with a sensor."""

from dataclasses import dataclass, replace

import numpy as np

from nasion.arrays import Array
from nasion.geometry.rotations import head_rotation, random_rotation
from nasion.scans import Camera, Scan
from nasion.synthesis import props
from nasion.synthesis.props import Mesh
from nasion.synthesis.render import render_depth
from nasion.synthesis.sensor import Sensor, measure

FACING_CAMERA = np.diag([1.0, -1.0, -1.0])


@dataclass(frozen=True, eq=False)
class Shot:
    """A generated depth frame and its truth.

    Attributes:
        depth_mm: float32, with 0 for no reading.
        camera: The intrinsics that the sensor claims, errors included.
        nose_tip_mm: Where the head's zero lies among the frame's points.
        rotation: Columns are the head's axes in the camera's.
        sensor: What took the frame.
    """

    depth_mm: Array
    camera: Camera
    nose_tip_mm: Array
    rotation: Array
    sensor: Sensor

    def scan(self) -> Scan:
        """The frame's points."""
        return Scan.from_depth(self.depth_mm, self.camera)


def dress(head: Mesh, rng: np.random.Generator, *, occlusion: float = 0.0) -> Mesh:
    """Give a head hair and, with probability `occlusion`, something in front of the face."""
    parts = [Mesh(props.grow_hair(head.vertices_mm, rng), head.triangles)]
    if rng.random() < 0.25:
        parts.append(props.long_hair(rng))
    if rng.random() < occlusion:
        occluders = [props.held_object] * 5 + [props.glasses, props.hand] * 2 + [props.mask]
        parts.append(occluders[rng.integers(len(occluders))](rng))
    return props.join(parts) if len(parts) > 1 else parts[0]


def random_pose(rng: np.random.Generator, *, yaw_deg: float = 60.0) -> Array:
    """A head's rotation from facing the camera: mostly moderate, at times up to `yaw_deg`."""
    yaw = rng.uniform(-1, 1) * yaw_deg * (1.0 if rng.random() < 0.25 else 0.6)
    return head_rotation(yaw, np.clip(rng.normal(2, 15), -38, 38), rng.normal(0, 7))


def surroundings(
    distance_mm: float, rng: np.random.Generator, *, with_body: bool = True
) -> list[Mesh]:
    """A body, clutter and a wall in the camera's axes, for a face straight ahead."""
    things = [props.wall(distance_mm + rng.uniform(280, 1200), rng)]
    if with_body:
        stance = FACING_CAMERA @ head_rotation(rng.normal(0, 12), rng.normal(-4, 5), 0)
        things.append(props.body(rng).moved(stance, (0, 0, distance_mm)))
    for _ in range(rng.integers(0, 4)):
        side = rng.choice([-1, 1]) * rng.uniform(290, 500)
        place = (side, rng.uniform(-250, 300), distance_mm + rng.uniform(-50, 400))
        things.append(props.clutter(rng).moved(np.eye(3), place))
    return things


def shoot(
    subject: Mesh,
    pose: Array,
    sensor: Sensor,
    rng: np.random.Generator,
    *,
    distance_mm: float,
    shape: tuple[int, int] | None = None,
    around: list[Mesh] | None = None,
    lenses: Mesh | None = None,
) -> Shot:
    """Take a frame of a subject whose zero lies straight ahead of the camera.

    Args:
        subject: In the canonical frame.
        pose: Its rotation from facing the camera.
        sensor: Its `pixel_mm` and the distance set the focal length.
        rng: The source of the sensor's errors.
        distance_mm: How far away the subject's zero is.
        shape: The frame's rows and columns; by default just enough for the face.
        around: Other things, in the camera's axes.
        lenses: A part of the subject that gives no reading, in the canonical frame.
    """
    rotation = FACING_CAMERA @ pose
    place = np.array([0.0, 0.0, distance_mm])
    focal = distance_mm / sensor.pixel_mm
    per_mm = sensor.depth_factor / sensor.pixel_mm
    rows, columns = shape or (int(230 * per_mm), int(200 * per_mm))
    middle = rotation @ (0.0, 0.0, -50.0) / sensor.pixel_mm + rng.uniform(-0.5, 0.5, 3)
    camera = Camera(focal, focal, columns / 2 - middle[0], rows / 2 - middle[1], 1.0, is_crop=True)
    scene = Mesh(subject.vertices_mm * np.float32(sensor.depth_factor), subject.triangles)
    scene = scene.moved(rotation, place)
    exact = render_depth(
        *(props.join([scene, *around]) if around else scene), camera, (rows, columns)
    )
    if lenses:
        glass = render_depth(*lenses.moved(rotation, place), camera, (rows, columns))
        exact[(glass > 0) & (glass < exact)] = 0

    shear = rng.normal(sensor.shear, sensor.shear_error)
    claimed_focal = focal * sensor.focal_factor * (1 + rng.normal(0, sensor.scale_error))
    claimed = replace(
        camera,
        fx=claimed_focal,
        fy=claimed_focal,
        cx=columns / 2 - middle[0] - shear[0] * claimed_focal,
        cy=rows / 2 - middle[1] - shear[1] * claimed_focal,
    )
    place[:2] = shear * distance_mm
    return Shot(measure(exact, distance_mm, sensor, rng), claimed, place, rotation, sensor)


def faceless_subject(head: Mesh, rng: np.random.Generator) -> tuple[Mesh, Array]:
    """Something that is no face, and its pose: a head from behind, a body, paper or clutter."""
    kind = rng.integers(5)
    if kind == 0:
        behind = head_rotation(180 + rng.uniform(-55, 55), rng.normal(0, 15), 0)
        return dress(head, rng).moved(behind, behind @ (0.0, 0.0, 110.0) - (0, 0, 110)), np.eye(3)
    if kind == 1:
        return props.body(rng).moved(np.eye(3), (0, 280, 0)), random_pose(rng)
    if kind == 2:
        return props.photograph(rng), random_pose(rng)
    return props.clutter(rng).moved(random_rotation(rng), (0, 0, -90)), np.eye(3)
