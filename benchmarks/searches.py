"""Open-set identification: real people among generated ones, and the unseen populations."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks import kinect_six, population
from benchmarks.matchers import Count, Models, raw_templates, with_back_end
from benchmarks.pages import DOCS, table
from benchmarks.population import POPULATIONS, Shot, found_faces
from nasion import Gallery, MixtureError, Recognizer, Template
from nasion.arrays import Array
from nasion.gallery import Sample
from nasion.recognition.decision import SHORTLIST
from nasion.recognition.templates import fuse

PEOPLE = 1000
_SIZES = (10, 1000, 10_000)
_SCENARIOS = ("One frame, one frame", "Head turn, one frame", "Head turn, five frames")


@cache
def _raw(model: Recognizer, shots: tuple[Shot, ...]) -> list[Template | None]:
    lots = (shots[start : start + PEOPLE] for start in range(0, len(shots), PEOPLE))
    return [template for lot in lots for template in raw_templates(model, found_faces(lot))]


def templates_of(model: Recognizer, shots: Sequence[Shot], name: str) -> list[Template | None]:
    """The templates of a population's shots, with None for a failed one."""
    return with_back_end(model, _raw(model, tuple(replace(s, population=name) for s in shots)))


def _samples(templates: Sequence[Template | None]) -> list[Sample]:
    """What `enroll` stores. Nobody is re-embedded, so a number stands for the face."""
    return [Sample(np.full((1, 3), k, np.float32), t) for k, t in enumerate(templates) if t]


def among_a_thousand(models: Models, icp: bool) -> Iterator[str]:
    """Six real people among 994 generated ones, through `Gallery.identify` at its defaults."""
    rows, shots = [], tuple(population.gallery_shots(PEOPLE))
    for name, shipped in models.items():
        named, alone, strangers = ({scenario: [] for scenario in _SCENARIOS} for _ in range(3))
        for person, model, frames in kinect_six.left_out_in_turn(shipped):
            others = with_back_end(model, _raw(shipped, shots))[: PEOPLE - len(frames)]
            with (
                tempfile.TemporaryDirectory() as folder,
                Gallery(Path(folder, "people.db"), model) as gallery,
            ):
                for number, template in enumerate(others):
                    gallery.enroll(f"generated {number}", _samples([template]), force=True)
                for scenario, enrolled, shown in zip(_SCENARIOS, *_frames(), strict=True):
                    for number, own in enumerate(frames):
                        scans = _samples([own[row] for row in enrolled])
                        gallery.enroll(str(number), scans, replace=True, force=True)
                    probes = [
                        _probe(model, [frames[person][row] for row in rows]) for rows in shown
                    ]
                    names = [probe and gallery.identify(probe).name for probe in probes]
                    named[scenario] += [found != str(person) for found in names]
                    mate = [fuse([frames[person][row] for row in enrolled])] * len(probes)
                    alone[scenario] += [*~model.decision.compare_pairs(probes, mate, PEOPLE).match]
                    gallery.remove(str(person))
                    strangers[scenario] += [bool(p and gallery.identify(p).name) for p in probes]
        for scenario in _SCENARIOS:
            counts = [Count.of(np.array(each[scenario])) for each in (named, alone, strangers)]
            successes = map(Count.as_successes, counts[:2])
            rows.append([name, scenario, *successes, counts[2].as_errors()])
    header = ["Model", "Enrolled, shown", "Named", "Were all 1,000 hard impostors", "FPIR"]
    yield table("kinect-six, real, among 994 generated people", header, rows)


def _frames() -> tuple[list, list]:
    """For each scenario, the frames that are enrolled, and the sets of frames that are shown."""
    first, turn = [kinect_six.FRONTAL], kinect_six.HEAD_TURN
    rest = [np.setdiff1d(np.arange(kinect_six.FRAMES), enrolled) for enrolled in (first, turn)]
    return [first, turn, turn], [rest[0][:, None], rest[1][:, None], rest[1].reshape(-1, 5)]


def _probe(model: Recognizer, frames: Sequence[Template]) -> Template | None:
    try:
        return model.fuse(frames)
    except MixtureError:
        return None


def search_all(
    model: Recognizer, probes: Sequence[Template | None], gallery: Sequence[Template | None]
) -> tuple[Array, Array]:
    """As a `Gallery` would: the row named or −1, and the best one's false match probability."""
    rows = [row for row, template in enumerate(gallery) if template]
    vectors, outcomes = np.array([gallery[row].vector for row in rows]), []
    for probe in probes:
        if probe is None:
            outcomes.append((-1, np.nan))
            continue
        best = [rows[k] for k in np.argsort(-(vectors @ probe.vector))[:SHORTLIST]]
        search = model.decision.search(probe, [gallery[row] for row in best], len(rows))
        chance = min(result.false_match_probability for result in search.comparisons)
        outcomes.append((-1 if search.named is None else best[search.named], chance))
    return tuple(map(np.array, zip(*outcomes, strict=True)))


def unseen_searches(models: Models, icp: bool) -> Iterator[str]:
    """Members and strangers of each unseen population. Only the first model meets 10,000."""
    rows, chances, probes = [], {}, population.probe_shots()
    mates = np.array([shot.person for shot in probes])
    for number, (name, model) in enumerate(models.items()):
        for source in POPULATIONS:
            shots = population.gallery_shots(PEOPLE if number else _SIZES[-1])
            everyone, members = (templates_of(model, s, source) for s in (shots, probes))
            strangers = templates_of(model, population.stranger_shots(_SIZES[-1], 2000), source)
            for size in (size for size in _SIZES if size <= len(everyone)):
                named, _ = search_all(model, members[: 8 * size], everyone[:size])
                mistaken, chance = search_all(model, strangers, everyone[:size])
                wrong = Count.of((named >= 0) & (named != mates[: len(named)])).as_errors()
                right = Count.of(named != mates[: len(named)]).as_successes()
                fpir = Count.of(mistaken[np.isfinite(chance)] >= 0).as_errors()
                rows.append([name, source, f"{size:,}", right, wrong, fpir])
                if not number:
                    chances[f"{source}, searches of {size:,}"] = chance
    header = ["Model", "Population", "People", "Members named", "Named wrongly", "FPIR"]
    yield table("Unseen populations, generated: searches", header, rows)
    yield from _pairs(next(iter(models.values())), chances)


def _pairs(model: Recognizer, of_searches: dict[str, Array]) -> Iterator[str]:
    """FMR for each kind of scan, within MakeHuman's groups and among all of FLAME's people."""
    rows, chances = [], {}
    for source in POPULATIONS:
        shots, probes = population.gallery_shots(PEOPLE), population.probe_shots()
        clean, noisy = (templates_of(model, s, source) for s in (shots, probes))
        halves = [fuse([t for t in noisy[k : k + 4] if t]) for k in range(0, len(noisy), 4)]
        refocused = templates_of(model, [replace(s, focal_factor=1.07) for s in shots], source)
        kinds = {
            "single": (noisy, clean, 8),
            "clean": (clean, clean, 1),
            "fused": (halves[::2], halves[1::2], 1),
            "across cameras": (refocused, clean, 1),
        }
        groups, counts = len(population.GROUPS) if source == "MakeHuman" else 1, []
        for kind, (first, second, each) in kinds.items():
            results = model.decision.compare_all(first, second)
            apart = np.subtract.outer(np.arange(len(first)) // each, np.arange(len(second)))
            pairs = (apart % groups == 0) & (apart != 0) & np.isfinite(results.score)
            counts.append(Count.of(results.match[pairs]).as_errors())
            chances[f"{source}, {kind}"] = results.false_match_probability[pairs]
        rows.append([source, *counts])
    chances["kinect-six, real"] = np.concatenate(
        [
            own.decision.compare_all(frames[k], other).false_match_probability.ravel()
            for k, own, frames in kinect_six.left_out_in_turn(model)
            for other in frames[:k] + frames[k + 1 :]
        ]
    )
    _plot({"Pairs: FMR": chances, "Searches: FPIR": of_searches})
    header = ["Population", "Noisy and clean", "Both clean", "Both fused", "Focal length 7% apart"]
    yield table(f"Unseen populations, generated: FMR of `{model.name}`", header, rows)


def _plot(panels: dict[str, dict[str, Array]]) -> None:
    figure, promised = Figure(figsize=(10, 4.6), layout="constrained"), np.logspace(-5, -1, 41)
    for axes, (title, curves) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        axes.fill_between(promised, promised, 1, color="#fdecea", label="More than promised")
        for label, chances in curves.items():
            ordered = np.sort(chances[np.isfinite(chances)])
            observed = np.searchsorted(ordered, promised, "right") / len(ordered)
            style = "--" if label.startswith("FLAME") else "-"
            axes.loglog(promised[observed > 0], observed[observed > 0], style, label=label)
        axes.set(title=title, xlabel="Promised rate", ylabel="Observed rate", ylim=(1e-6, 0.3))
        axes.legend(fontsize=7, loc="upper left")
    figure.savefig(DOCS / "images" / "promised-rates.png", dpi=100)
