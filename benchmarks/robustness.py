"""Other cameras, occlusions and spoiled scans, simulated on the real frames; and mixtures."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from benchmarks import spoiling
from benchmarks.kinect_six import FRONTAL, HEAD_TURN, left_out_in_turn
from benchmarks.matchers import Count, Models, embed
from benchmarks.pages import table
from nasion import MixtureError, Recognizer, Template
from nasion.synthesis.face_models.builtin import builtin_model
from nasion.synthesis.population import Population

ONE_SIDE = {
    "Unchanged": spoiling.unspoiled,
    **{f"Focal length × {k}": spoiling.focal_length(k) for k in (0.9, 0.93, 0.98, 1.02, 1.07, 1.1)},
    **{f"Stereo blotches of {mm} mm": spoiling.blotches(mm) for mm in (1, 2)},
    "Smoothed over 2 px": spoiling.smoothing(2),
    "Depth in steps of 15 mm": spoiling.depth_steps(15),
    "Glasses with empty lenses": spoiling.glasses,
    "A cloth mask": spoiling.mask,
}
BOTH_SIDES = {
    **{f"Focal length × {k}": spoiling.focal_length(k) for k in (0.7, 0.8, 0.9, 1.15, 1.3, 1.45)},
    **{f"Depth × {k}": spoiling.depth_scale(k) for k in (0.8, 0.9, 1.1, 1.25)},
    **{f"Smoothed over {px} px": spoiling.smoothing(px) for px in (1, 2, 3, 4)},
}


def other_cameras(models: Models, icp: bool) -> Iterator[str]:
    """Spoiled probes against an unspoiled frontal frame, and frames that are spoiled alike."""

    def true_matches(shipped: Recognizer, spoil: spoiling.Spoiler) -> str:
        missed, refused = [], 0
        turns = zip(left_out_in_turn(shipped), left_out_in_turn(shipped, spoil), strict=True)
        for (person, model, plain), (*_, spoiled) in turns:
            probes = [t for row, t in enumerate(spoiled[person]) if row != FRONTAL]
            missed += [*~model.decision.compare_all(probes, [plain[person][FRONTAL]]).match.ravel()]
            refused += probes.count(None)
        return f"{1 - np.mean(missed):.1%} ({refused} refused)"

    def false_matches(shipped: Recognizer, spoil: spoiling.Spoiler) -> str:
        matched = []
        for person, model, frames in left_out_in_turn(shipped, spoil):
            others = [*chain(*frames[:person], *frames[person + 1 :])]
            results = model.decision.compare_all(frames[person], others)
            matched += [*results.match[np.isfinite(results.score)]]
        refused = [*chain(*frames)].count(None)
        return f"{np.mean(matched or 0):.2%} ({refused} refused)"

    for title, faults, measure in (
        ("true matches of 318 spoiled probes", ONE_SIDE, true_matches),
        ("FMR among the usable of 324 frames that are spoiled alike", BOTH_SIDES, false_matches),
    ):
        rows = ([name, *(measure(m, f) for m in models.values())] for name, f in faults.items())
        yield table(f"kinect-six, real, with simulated faults: {title}", ["Fault", *models], rows)


def _refused(model: Recognizer, templates: list[Template | None]) -> bool:
    try:
        model.fuse([template for template in templates if template])
    except MixtureError:
        return True
    return False


def mixtures(models: Models, icp: bool) -> Iterator[str]:
    """How often two people's frames pass for one person's, and one person's for a mixture."""
    rng, generated = np.random.default_rng(0), builtin_model()
    stereo = Population(1, 4, 0.0, (1.0, 1.0), sensors=(0, 1, 0, 0), other_sensor=0.0, yaw_deg=45.0)
    poses = [face for _ in range(300) for face in list(stereo.faces(generated, rng, rng))[1:]]
    rows = []
    for name, shipped in models.items():
        threes, ones, pairs, turns = [], [], [], []
        for person, model, frames in left_out_in_turn(shipped):
            own = frames[person]
            for other in frames[:person] + frames[person + 1 :]:
                for _ in range(10):
                    a, b = (rng.choice(side, 3, replace=False).tolist() for side in (own, other))
                    threes.append(not _refused(model, a + b))
                    ones.append(not _refused(model, a[:1] + b[:1]))
                    pairs.append(_refused(model, a[:2]))
            turns.append(_refused(model, [own[row] for row in HEAD_TURN]))
        templates = embed(shipped, poses)
        people = [_refused(shipped, templates[k : k + 3]) for k in range(0, len(templates), 3)]
        counts = (Count.of(np.array(each)) for each in (threes, ones, pairs, turns, people))
        rows.append([name, *map(Count.as_errors, counts)])
    header = ["Model", "Real: 3 + 3 frames pass", "1 + 1 pass", "One person's two frames refused"]
    header += ["Head turns refused", "Generated stereo: three poses refused"]
    yield table("Mixtures, of six real people and 300 generated ones", header, rows)
