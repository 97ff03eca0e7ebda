"""The two unseen populations, as depth frames: MakeHuman heads in close-knit groups, and FLAME's.

Nothing is trained on them, and they share only the exact renderer with the training generator.
A person is the same however many are drawn; MakeHuman's person i belongs to group i mod 12.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from trimesh.creation import icosphere

import nasion
from nasion import Camera, Face, Scan, find_face
from nasion.arrays import Array
from nasion.evaluation.datasets.protocols import NOISE_VARIANCES_MM2
from nasion.faces.face import crop_face
from nasion.geometry.rotations import head_rotation
from nasion.parallel import try_each
from nasion.synthesis import render_depth

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("NASION_DATA", ROOT.parent / "shared" / "data"))
CACHE = ROOT / "runs" / "benchmark-cache"

# Read on import, as the code is, so that an edit during a run cannot relabel the old code's faces.
_SOURCES = [Path(__file__).read_bytes()] + [
    path.read_bytes()
    for pattern in (
        "faces/**/*",
        "geometry/*",
        "synthesis/render.py",
        "scans/scan.py",
        "scans/cameras/backprojection.py",
    )
    for path in sorted(Path(nasion.__file__).parent.glob(pattern))
    if path.suffix in (".py", ".npy", ".npz", ".onnx")
]

GROUPS = [
    "-".join(parts)
    for parts in product(["african", "asian", "caucasian"], ["female", "male"], ["young", "old"])
]
CONDITIONS = ("expression", "pose", "occlusion", "all three")
POPULATIONS = ("MakeHuman", "FLAME")
CAMERA, FRAME = Camera(365.0, 365.0, depth_unit_mm=1.0), (256, 224)

# The deviation of each slider about the group's head. It sets how alike a group is; see
# `python -m benchmarks.accuracy --only likeness`.
SLIDER_DEVIATION = 0.3
_SEED = 20_260_101
_NOT_IDENTITY = re.compile(r"neck/|trunk|head-trans|head-angle")
_OPPOSITES = "decr|incr|down|up|in|out|backward|forward|concave|convex|compress|uncompress|l|r"
_EMOTIONS = [
    {"mouthSmile": 1, "cheekSquint": 0.7, "eyeSquint": 0.4, "mouthUpperUp": 0.3, "jawOpen": 0.15},
    {"jawOpen": 0.8, "browInnerUp": 1, "browOuterUp": 1, "eyeWide": 0.8},
    {"browDown": 1, "mouthPress": 0.8, "eyeSquint": 0.6, "noseSneer": 0.4, "jawForward": 0.3},
    {"noseSneer": 1, "mouthUpperUp": 0.8, "browDown": 0.7, "cheekSquint": 0.6, "mouthFrown": 0.4},
    {"mouthStretch": 0.9, "jawOpen": 0.35, "browInnerUp": 0.9, "eyeWide": 0.8},
    {"mouthFrown": 1, "browInnerUp": 0.8, "mouthShrugLower": 0.7, "eyeBlink": 0.3},
]
# Ellipsoids as (centre, semi-axes) in mm from the nose tip.
_OCCLUDERS = [
    ((10, -40, -8), (55, 26, 14)),  # A hand over the mouth,
    ((42, 38, -22), (28, 36, 12)),  # over one eye,
    ((55, -20, -45), (24, 50, 28)),  # and on a cheek.
    ((15, 88, -42), (70, 36, 30)),  # A fringe.
]
_SHOULDERS = ((0, -230, -140), (200, 130, 90))
_NECK_MM = np.array([0.0, -60.0, -110.0])  # The head turns about this point.
_NOSE_TIP, _SOCKET_MM, _EYEBALL_RADIUS_MM = 297, np.array([30.8, 728.0, 124.8]), 14.5


@dataclass(frozen=True)
class Shot:
    """One depth frame: the person's gallery scan, or their scene number `scene` with noise."""

    person: int
    scene: int | None = None
    variance_mm2: float = 0.0
    population: str = "MakeHuman"
    focal_factor: float = 1.0

    @property
    def group(self) -> str:
        return GROUPS[self.person % len(GROUPS)]

    @property
    def condition(self) -> str:
        return "gallery" if self.scene is None else CONDITIONS[self.scene % len(CONDITIONS)]


def gallery_shots(people: int = 200) -> list[Shot]:
    """A clean, neutral, frontal frame of each person."""
    return [Shot(person) for person in range(people)]


def probe_shots(people: int = 200) -> list[Shot]:
    """Two scenes of each condition for each person, taking the noise variances in turn."""
    scenes = product(range(people), range(2 * len(CONDITIONS)))
    return [Shot(p, scene, NOISE_VARIANCES_MM2[(p + scene) % 5]) for p, scene in scenes]


def noise_shots(people: int = 100) -> list[Shot]:
    """One scene of each condition at every variance, so that only the noise differs."""
    return [Shot(*s) for s in product(range(people), range(len(CONDITIONS)), NOISE_VARIANCES_MM2)]


def stranger_shots(enrolled: int = 1000, strangers: int = 1000) -> list[Shot]:
    """One probe each of further people from the same groups."""
    people = range(enrolled, enrolled + strangers)
    return [Shot(p, p // len(GROUPS) % len(CONDITIONS), NOISE_VARIANCES_MM2[p % 5]) for p in people]


class Heads:
    """Builds and photographs the MakeHuman population."""

    nose_tip = _NOSE_TIP

    def __init__(self) -> None:
        with np.load(DATA / "makehuman" / "head_mm.npz") as file:
            self._mesh = dict(file)
        self._sphere = icosphere(3)
        self._loop, self._triangles = _loop_subdivision(self._mesh["triangles"])

        # Opposite sliders are the two signs of one axis, which moves both sides of the face.
        axes: dict[str, dict[str, list[int]]] = {}
        for slider, name in enumerate(self._mesh["shape_names"]):
            if not _NOT_IDENTITY.search(name):
                parts = re.fullmatch(rf"(.*?)(-(?:{_OPPOSITES}))?", re.sub("/[lr]-", "/", name))
                ends = axes.setdefault(parts[1] + _direction(parts[2]), {})
                ends.setdefault(parts[2], []).append(slider)
        self._signs = np.zeros((len(axes), len(self._mesh["shape"])), np.float32)
        for row, ends in zip(self._signs, axes.values(), strict=True):
            for sign, sliders in zip((1, -1), ends.values(), strict=False):
                row[sliders] = sign

    def neutral(self, person: int) -> Array:
        """(V, 3) vertices of the coarse mesh, in mm."""
        rng = np.random.default_rng([_SEED, person])
        axes = rng.normal(0, SLIDER_DEVIATION, len(self._signs)).astype(np.float32)
        sliders = np.clip(axes @ self._signs, 0, 1)
        macro = list(self._mesh["macro_names"]).index(f"macrodetails/{Shot(person).group}")
        centre = self._mesh["base"] + self._mesh["macro"][macro]
        return centre + np.tensordot(sliders, self._mesh["shape"], 1)

    def depth(self, shot: Shot) -> Array:
        """The frame that `CAMERA` takes, in mm, with 0 for no reading."""
        probe = shot.scene is not None
        rng = np.random.default_rng([_SEED, shot.person, 1 + shot.scene if probe else 0, 1])
        neutral = self.neutral(shot.person)
        head, tip = neutral, neutral[self.nose_tip]
        angles_deg = rng.uniform(-8, 8, 3) * probe
        props = []
        if shot.condition in ("expression", "all three"):
            head = neutral + self._expression(rng)
        if shot.condition in ("pose", "all three"):
            yaw = rng.choice([-1, 1]) * rng.uniform(15, 45)
            angles_deg = yaw, rng.uniform(-20, 20), rng.uniform(-10, 10)
        if shot.condition in ("occlusion", "all three"):
            centre, radii = _OCCLUDERS[rng.integers(len(_OCCLUDERS))]
            centre = np.multiply(centre, [rng.choice([-1, 1]), 1, 1]) + rng.uniform(-4, 4, 3)
            props.append(self._sphere.vertices * radii + centre)

        turn = head_rotation(*angles_deg)
        parts = [self._loop(head) - tip, *(eye - tip for eye in self._eyeballs(neutral)), *props]
        parts = [(part - _NECK_MM) @ turn.T + _NECK_MM for part in parts]
        parts.append(self._sphere.vertices * _SHOULDERS[1] + _SHOULDERS[0])
        starts = np.cumsum([len(part) for part in parts])[:-1]
        triangles = np.vstack([self._triangles, *(self._sphere.faces + n for n in starts)])
        distance_mm = rng.uniform(600, 800) if probe else 500
        vertices = np.vstack(parts) * [1, -1, -1] + [*rng.uniform(-10, 10, 2), distance_mm]
        depth = render_depth(vertices, triangles, CAMERA, FRAME)
        seen = depth > 0
        depth[seen] += rng.normal(0, shot.variance_mm2**0.5, seen.sum()).astype(np.float32)
        return depth

    def _expression(self, rng: np.random.Generator) -> Array:
        """One of six emotions at 25% to 100%, each of its muscles varying by a fifth."""
        emotion, strength = _EMOTIONS[rng.integers(len(_EMOTIONS))], rng.uniform(0.25, 1)
        names = [re.sub("(Left|Right)$", "", name) for name in self._mesh["expression_names"]]
        weights = np.array([emotion.get(name, 0) for name in names]) * strength
        weights = np.clip(weights * rng.normal(1, 0.2, len(names)), 0, 1).astype(np.float32)
        return np.tensordot(weights, self._mesh["expression"], 1)

    def _eyeballs(self, head: Array) -> Iterable[Array]:
        """A ball in each empty socket, carried along by the socket's affine change of shape."""
        for centre in (_SOCKET_MM, _SOCKET_MM * [-1, 1, 1]):
            offsets = self._mesh["base"] - centre
            socket = np.linalg.norm(offsets, axis=1) < 18
            before = np.c_[offsets[socket], np.ones(socket.sum())]
            affine = np.linalg.lstsq(before, head[socket])[0]
            yield _EYEBALL_RADIUS_MM * self._sphere.vertices @ affine[:3] + affine[3]


class FlameHeads(Heads):
    """People drawn from FLAME's 60 modes of real heads. They have eyeballs, and no expressions."""

    def __init__(self) -> None:
        with np.load(DATA / "flame-open" / "head_mm.npz") as file:
            self._mean, self._modes = file["mean"], file["modes"].astype(np.float32)
            self._loop, self._triangles = _loop_subdivision(file["triangles"].astype(int))
        self._sphere, self.nose_tip = icosphere(3), int(self._mean[:, 2].argmax())

    def neutral(self, person: int) -> Array:
        weights = np.random.default_rng([_SEED + 1, person]).standard_normal(len(self._modes))
        return self._mean + np.tensordot(weights.astype(np.float32), self._modes, 1)

    def _expression(self, rng: np.random.Generator) -> Array:
        return np.zeros(3)

    def _eyeballs(self, head: Array) -> Iterable[Array]:
        return ()


def _direction(end: str | None) -> str:
    """Which pair of opposites a slider's last word is from, since "trans" has three."""
    return str(_OPPOSITES.split("|").index(end[1:]) // 2) if end else ""


def _loop_subdivision(triangles: Array) -> tuple[Callable[[Array], Array], Array]:
    """One step of Loop's scheme: the linear map of vertices, and the new triangles."""
    a, b, opposite = (np.roll(triangles, -k, axis=1).ravel() for k in range(3))
    count = triangles.max() + 1
    edge = count + np.unique(np.minimum(a, b) * count + np.maximum(a, b), return_inverse=True)[1]
    rows, columns = np.r_[edge, edge, edge, a, a], np.r_[a, b, opposite, a, b]
    weights = np.repeat([3.0, 3.0, 2.0, 5.0, 3.0], len(a))
    weights /= np.bincount(rows, weights)[rows]

    def subdivide(vertices: Array) -> Array:
        return np.stack([np.bincount(rows, weights * axis[columns]) for axis in vertices.T], axis=1)

    middles = edge.reshape(-1, 3)
    corners = np.c_[a, edge, np.roll(middles, 1, axis=1).ravel()]
    return subdivide, np.vstack([middles, corners])


@cache
def heads(population: str = "MakeHuman") -> Heads:
    return FlameHeads() if population == "FLAME" else Heads()


def scan_of(shot: Shot) -> Scan:
    stated = replace(CAMERA, fx=CAMERA.fx * shot.focal_factor, fy=CAMERA.fy * shot.focal_factor)
    return Scan.from_depth(heads(shot.population).depth(shot), stated)


def found_faces(shots: Sequence[Shot], *, raw: bool = False) -> list[Face | None]:
    """Each shot's face, or None where none was found; the shots carry the labels.

    Cached until this file, the renderer or the face finder changes. With `raw`, a face holds the
    frame's own points, not the cleaned ones. ICP does better on those here.
    """

    def face_of(shot: Shot) -> Face:
        face = find_face(scan := scan_of(shot))
        return Face(crop_face(scan.points, face.rotation, face.nose_tip_mm)) if raw else face

    def find() -> dict[str, Array]:
        heads(shots[0].population)
        faces = try_each(face_of, shots)
        points = [getattr(face, "points_mm", np.empty((0, 3))).astype(np.float16) for face in faces]
        return {"points": np.concatenate(points), "sizes": np.array([len(p) for p in points])}

    name = f"faces-{digest([repr((list(shots), raw)).encode()])}"
    stored = cached(name, _SOURCES, find)
    pieces = np.split(stored["points"], np.cumsum(stored["sizes"])[:-1])
    return [Face.from_aligned(points) if len(points) else None for points in pieces]


def digest(contents: Iterable[bytes]) -> str:
    hashed = hashlib.sha256()
    for content in contents:
        hashed.update(content)
    return hashed.hexdigest()[:12]


def cached(
    name: str, depends_on: Iterable[bytes], compute: Callable[[], dict[str, Array]]
) -> dict[str, Array]:
    """Arrays kept on disk under a name, and computed anew when what they depend on changes."""
    path = CACHE / f"{name}.{digest(depends_on)}.npz"
    if not path.exists():
        arrays = compute()
        CACHE.mkdir(parents=True, exist_ok=True)
        for stale in CACHE.glob(f"{name}.*.npz"):
            stale.unlink()
        np.savez(draft := CACHE / f"draft-{os.getpid()}.npz", **arrays)
        draft.replace(path)
    with np.load(path) as file:
        return dict(file)
