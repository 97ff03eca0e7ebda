"""The tracker's accuracy and cost: `python -m benchmarks.live [--model FILE] [--write]`."""

import argparse
import itertools
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.matchers import Count
from benchmarks.pages import rewrite_tables, table
from benchmarks.population import DATA, ROOT, Heads, cached
from benchmarks.speed.measuring import memory_mb
from nasion import (
    Camera,
    Face,
    Gallery,
    GuidedEnrolment,
    NoFaceError,
    Recognizer,
    Scan,
    Tracker,
    find_face,
    read_scan,
    read_scans,
)
from nasion.arrays import Array
from nasion.demo.walkups import CAMERA, Walker, frame_at
from nasion.faces.detection.search import reach_mm
from nasion.gallery import Sample
from nasion.geometry.rotations import head_rotation
from nasion.scans import read_depth
from nasion.synthesis import props
from nasion.synthesis.props import Mesh
from nasion.synthesis.sensor import Sensor

PEOPLE, FPS = 1000, 30
KINECT = Camera(365.0, 365.0, depth_unit_mm=1.0).for_frame(424, 512)
# The middle of the ranges that real Kinect v2 frames show.
TIME_OF_FLIGHT = Sensor(
    blur_px=0.9,
    flattening=0.2,
    slope_bias_mm=10,
    bounce_mm=2.5,
    warp_mm=0.55,
    blotch_mm=1.15,
    noise_mm=0.5,
    slope_noise=0.9,
)
_SEED = 2121
_FRONTAL, _HEAD_TURN = [26], list(range(2, 54, 6))


class Visitors(Heads):
    """The unseen MakeHuman population, as whole meshes with hair."""

    def walker(self, person: int, rng: np.random.Generator, calm: bool = False, **path) -> Walker:
        neutral = self.neutral(person)
        parts = [Mesh(self._loop(neutral), self._triangles)]
        parts += [Mesh(eye, self._sphere.faces) for eye in self._eyeballs(neutral)]
        vertices, triangles = props.join(parts)
        tip = neutral[np.where(abs(neutral[:, 0]) < 10, neutral[:, 2], -np.inf).argmax()]
        expression = np.zeros(vertices.shape, np.float32)
        expression[: len(parts[0].vertices_mm)] = 0 if calm else self._loop(self._expression(rng))
        own = np.random.default_rng([_SEED, person, 2])
        head = Mesh(
            props.grow_hair((vertices - tip).astype(np.float32), own), triangles.astype(np.int32)
        )
        return Walker(head, rng, expression_mm=expression, sensor=TIME_OF_FLIGHT, **path)


visitors = cache(Visitors)


@cache
def _enrolled(model: Recognizer) -> list[list[Sample]]:
    """Each of the thousand from three frames: frontal, and 25° to either side."""

    def find() -> dict[str, Array]:
        faces = []
        for person in range(PEOPLE):
            rng, path = np.random.default_rng([_SEED, person]), {"from_mm": 650.0, "to_mm": 650.0}
            turn = {"stay_s": 3.0, "turn_deg": lambda time_s: (25 * (time_s - 1), 0, 0)}
            walker = visitors().walker(person, rng, calm=True, **path, **turn)
            for time_s in range(3):
                with suppress(NoFaceError):
                    faces.append((person, find_face(frame_at(time_s, [walker], rng, KINECT))))
        return {
            "people": np.array([person for person, _ in faces]),
            "sizes": np.array([len(face.points_mm) for _, face in faces]),
            "points": np.concatenate([face.points_mm for _, face in faces]).astype(np.float16),
        }

    sources = ["demo/walkups.py", "synthesis/sensor.py", "faces/detection/finder.py"]
    contents = [(ROOT / "src/nasion" / source).read_bytes() for source in sources]
    stored = cached("live-enrolled", [*contents, repr((_SEED, TIME_OF_FLIGHT)).encode()], find)
    samples: list[list[Sample]] = [[] for _ in range(PEOPLE)]
    faces = np.split(stored["points"], np.cumsum(stored["sizes"])[:-1])
    for number, (person, points) in enumerate(zip(stored["people"], faces, strict=True)):
        with suppress(NoFaceError):  # Never re-embedded, so a number can stand for the face.
            template = model.embed(Face.from_aligned(points))
            samples[person].append(Sample(np.full((1, 3), number, np.float32), template))
    return samples


@contextmanager
def _gallery(model: Recognizer, people: int) -> Iterator[Gallery]:
    with tempfile.TemporaryDirectory() as folder, Gallery(Path(folder, "a.db"), model) as gallery:
        for person, samples in enumerate(_enrolled(model)[:people] if people else []):
            if samples:
                gallery.enroll(f"generated {person}", samples, force=True)
        yield gallery


@cache
def _crop(person: int, frame: int) -> Array:
    return read_depth(DATA / "kinect-six" / f"person-{person}" / f"{frame:02}.png") * 1.0


@cache
def _lookup(shape: tuple[int, int], aside_deg: float) -> tuple[Array, ...]:
    """For a crop so far off the axis: the frame's pixels, the crop's, and the depth's factor."""
    rows, columns = np.mgrid[: KINECT.height, : KINECT.width].reshape(2, -1)
    rays = np.c_[columns - KINECT.cx, rows - KINECT.cy, np.full(len(rows), KINECT.fx)]
    x, y, z = (rays @ head_rotation(aside_deg, 0, 0)).T
    v, u = (
        np.floor(KINECT.fx * a / z + n / 2).astype(int) for a, n in zip((y, x), shape, strict=True)
    )
    inside = (v >= 0) & (v < shape[0]) & (u >= 0) & (u < shape[1])
    return tuple(a[inside] for a in (rows, columns, v, u, KINECT.fx / z))


def composed(heads: Iterable[tuple[Array, float]]) -> Scan:
    """A whole frame with each head crop turned about the camera by its angle, before a wall."""
    frame = np.full((KINECT.height, KINECT.width), 3000, np.float32)
    for crop, aside_deg in heads:
        rows, columns, v, u, factor = _lookup(crop.shape, aside_deg)
        frame[rows, columns] = crop[v, u] * factor
    return Scan.from_depth(frame, KINECT)


def _pair_of_visits(
    gallery: Gallery, pair: Sequence[int], frames: list[int], together: bool
) -> Counter:
    """Ten frames of each. The second begins in the pose and expression in which the first ends."""
    if together:
        steps = [[(pair[0], k, -12.0), (pair[1], k, 12.0)] for k in frames[:10]]
    else:
        steps = [[(pair[0], k, 0.0)] for k in frames[:10]] + [
            [(pair[1], k, 0.0)] for k in frames[9:19]
        ]
    tracker, named, wrong, arrivals = Tracker(gallery), set(), set(), 0
    for number, step in enumerate(steps):
        scan = composed((_crop(person, k), aside) for person, k, aside in step)
        arrivals += sum(event.kind == "arrived" for event in tracker.update(scan, number / FPS))
        for track in tracker.tracks:
            person = step[together and track.nose_tip_mm[0] > 0][0]
            if track.name:
                (named if track.name == str(person) else wrong).add(person)
    members = {person for person in pair if str(person) in gallery.names()}
    counts = {"members": len(members), "missed": len(members - named), "wrong": len(wrong)}
    return Counter(counts, visits=2, extra=max(arrivals - 2, 0), swallowed=max(2 - arrivals, 0))


def kinect_six(model: Recognizer, visits: int) -> str:
    rows, people = [], range(1, 7)
    for label, enrolled, others in (
        ("Head turn, among 6", _HEAD_TURN, 0),
        ("One frame, among 6", _FRONTAL, 0),
        ("Head turn, among 1,000", _HEAD_TURN, PEOPLE - 6),
    ):
        shown, counts = [k for k in range(54) if k not in enrolled], {}
        with _gallery(model, others) as gallery:

            def enrol(person: int, frames: list[int] = enrolled) -> None:
                faces = [find_face(composed([(_crop(person, k), 0.0)])) for k in frames]
                samples = [Sample(face.points_mm, model.embed(face)) for face in faces]
                gallery.enroll(str(person), samples, force=True)

            for person in people:
                enrol(person)
            for layout, together in (("side by side", True), ("one after another", False)):
                counts[layout] = Counter()
                for number, pair in enumerate(itertools.permutations(people, 2)):
                    frames = np.roll(shown, -7 * number).tolist()
                    counts[layout] += _pair_of_visits(gallery, pair, frames, together)
            counts["a stranger after a member"] = Counter()
            for stranger in people:
                gallery.remove(str(stranger))
                for member in set(people) - {stranger}:
                    frames = np.roll(shown, -7 * member - 11 * stranger).tolist()
                    pair = member, stranger
                    counts["a stranger after a member"] += _pair_of_visits(
                        gallery, pair, frames, False
                    )
                enrol(stranger)
        for layout, n in counts.items():
            named = Count(n["missed"], n["members"]).as_successes()
            rows.append([label, layout, n["visits"], named, n["wrong"], n["extra"], n["swallowed"]])
    header = ["Enrolled", "Pairs come", "Visits", "Members named", "Wrong names"]
    title = "kinect-six, real: heads composed into whole frames, ten frames a visit"
    return table(title, [*header, "Extra tracks", "Missing tracks"], rows)


def truedepth(model: Recognizer, visits: int) -> str:
    folder = DATA / "truedepth"
    fused = read_scan(folder / "fused.ply")
    video = list(read_scans(folder / "video", Camera.load(folder / "video-camera.json")))
    with _gallery(model, PEOPLE) as gallery:
        gallery.enroll("real", fused)
        tracker = Tracker(gallery)
        events = [e for k, scan in enumerate(video) for e in tracker.update(scan, k / FPS)]
        gallery.remove("real")
        guided = GuidedEnrolment(gallery)
        any(guided.update(scan).done for scan in video)
        stored, found = guided.enroll("real").added, gallery.identify(fused).name
    first = next(k for k, scan in enumerate(video) if _is_usable(model, scan))
    named = [round(e.time_s * FPS) for e in events if e.name == "real"]
    row = [len({e.track for e in events}), first, named[0] if named else "never", stored]
    header = ["Tracks", "First usable frame", "Named in frame", "Guided: frames stored"]
    return table(
        "truedepth/video, real, against `fused.ply` among 1,000 generated people",
        [*header, "Guided: `fused.ply` is named"],
        [[*row, "yes" if found == "real" else "no"]],
    )


def _is_usable(model: Recognizer, scan: Scan) -> bool:
    with suppress(NoFaceError):
        return bool(model.embed(scan))
    return False


def walk_ups(model: Recognizer, visits: int) -> str:
    """A member's frames come at 30 a second. A stranger's thin out to the pace of the searches."""

    def first_name(
        gallery: Gallery, person: int, times_s: Callable, calm: bool = False
    ) -> str | None:
        rng = np.random.default_rng([_SEED, person, 1])
        length_s = float(np.exp(rng.uniform(np.log(2), np.log(60))))
        path = {"to_mm": rng.uniform(600, 900), "aside_mm": rng.uniform(-150, 150)}
        walker, tracker = (
            visitors().walker(person, rng, calm, stay_s=length_s, **path),
            Tracker(gallery),
        )
        steps = (k / FPS for k in itertools.count())
        in_range_s = next(t for t in steps if walker.nose_tip_mm(t)[2] <= reach_mm(KINECT))
        for time_s in times_s(in_range_s, length_s):
            for event in tracker.update(frame_at(time_s, [walker], rng, KINECT), time_s):
                if event.name:
                    return event.name
        return None

    def first_second(start_s: float, _: float) -> Iterable[float]:
        return start_s + np.arange(-2, FPS + 1) / FPS

    def whole_visit(start_s: float, length_s: float) -> Iterable[float]:
        age_s = 0.0
        while age_s <= length_s:
            yield start_s + age_s
            age_s += min(max(age_s / 4, 2 / FPS), 1)

    rows, lenient = [], Recognizer(model.model_bytes, false_match_rate=0.1)
    with _gallery(model, PEOPLE) as gallery, Gallery(gallery.label, lenient) as lax:
        for label, calm in (("Members with a neutral face", True), ("With an expression", False)):
            names = [first_name(gallery, k, first_second, calm) for k in range(min(visits, PEOPLE))]
            missed = np.array([name != f"generated {k}" for k, name in enumerate(names)])
            wrong = Count.of(np.array(names, bool) & missed).as_errors()
            rows.append([label, Count.of(missed).as_successes(), wrong])
        # The searches are the same at both rates, so only these can be named at the lower.
        passed = [k for k in range(PEOPLE, PEOPLE + visits) if first_name(lax, k, whole_visit)]
        named = sum(bool(first_name(gallery, person, whole_visit)) for person in passed)
    for label, count in (("Strangers", named), ("Strangers, at a rate of 10%", len(passed))):
        rows.append([label, "", Count(count, visits).as_errors()])
    header = ["Visitors", "Named within a second of coming in range", "Named wrongly"]
    return table("Generated walk-ups of 2 to 60 s, among 1,000 enrolled", header, rows)


def _clip(person: int | None, frames: int = 60) -> list[Array]:
    """16-bit frames of somebody who stands and looks about, to be played to and fro."""
    rng, place = np.random.default_rng(_SEED), {"from_mm": 700.0, "stay_s": 10.0}
    walkers = [] if person is None else [visitors().walker(person, rng, **place)]
    clip = [frame_at(1 + k / FPS, walkers, rng).values.astype(np.uint16) for k in range(frames)]
    return clip + clip[-2:0:-1]


def speed(model: Recognizer, visits: int) -> str:
    """Each starts from a camera's array. The tracker's figure includes the first looks."""

    def cost_ms(clips: list[list[Array]], frames: int, job: Callable) -> float:
        jobs, start = [job() for _ in clips], time.process_time()
        for k in range(frames):
            for clip, take in zip(clips, jobs, strict=True):
                take(Scan.from_depth(clip[k % len(clip)], CAMERA), k / FPS)
        return 1000 * (time.process_time() - start) / frames / len(clips)

    scenes = {
        "A member in each": [_clip(person) for person in range(8)],
        "A stranger in each": [_clip(PEOPLE + person) for person in range(8)],
        "Empty": [_clip(None, 3)] * 8,
    }
    rows = []
    with _gallery(model, PEOPLE) as gallery:
        jobs = (lambda: Tracker(gallery).update), (lambda: lambda scan, _: gallery.identify(scan))
        for label, clips in scenes.items():
            cost_ms(clips[:1], 15, jobs[0])
            tracked = cost_ms(clips, 10 * FPS, jobs[0])
            rows.append([label, f"{tracked:.2f} ms", "", "", f"{1000 / FPS / tracked:.0f}"])
            if label != "Empty":
                whole = cost_ms(clips, 20, jobs[1])
                rows[-1][2:4] = f"{whole:.1f} ms", f"{tracked / whole:.2f}"
    header = ["Scene", "A tracked frame", "`identify`", "Ratio", "Cameras a core, at 30 a second"]
    return table("CPU time: eight 640×480 cameras for 10 s, generated", header, rows)


def memory(model: Recognizer, visits: int) -> str:
    """Members and strangers in turn, two seconds each, with eight empty seconds after each."""
    clips = [_clip(person, 20) for person in (0, None, PEOPLE, None)]
    order, sizes = [0] * 60 + [1] * 240 + [2] * 60 + [3] * 240, {}
    with _gallery(model, PEOPLE) as gallery:
        tracker = Tracker(gallery)
        for k in range(100_000):
            clip = clips[order[k % len(order)]]
            tracker.update(Scan.from_depth(clip[k % len(clip)], CAMERA), k / FPS)
            if k + 1 in (10_000, 50_000, 100_000):
                sizes[f"After {k + 1:,} frames"] = f"{memory_mb('VmRSS'):.1f} MB"
    return table("The process's memory, generated", [*sizes], [sizes.values()])


PARTS = {part.__name__: part for part in (kinect_six, truedepth, walk_ups, speed, memory)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="default")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=[*PARTS])
    parser.add_argument("--visits", type=int, default=100, help="Of members, and of strangers.")
    parser.add_argument("--write", action="store_true", help="Rewrite the tables in docs/live.md.")
    options = parser.parse_args()
    if options.write and options.only != [*PARTS]:
        parser.error("--write needs every part.")
    model, tables = Recognizer(options.model), []
    for name in options.only:
        tables.append(PARTS[name](model, options.visits))
        print(tables[-1], f"({time.process_time():.0f} s of CPU so far)\n", sep="", flush=True)
    if options.write:
        rewrite_tables("live.md", tables)


if __name__ == "__main__":
    main()
