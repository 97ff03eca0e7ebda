"""Print the tables of docs/accuracy.md: each model beside ICP, on real and on unseen people."""

import argparse
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import combinations, compress, permutations
from pathlib import Path

import numpy as np

from benchmarks import population
from benchmarks.matchers import (
    Count,
    Faces,
    Models,
    Scores,
    embed,
    icp_scores,
    model_scores,
    stacked,
)
from benchmarks.pages import rewrite_tables, table
from benchmarks.population import DATA, Shot, found_faces
from benchmarks.robustness import mixtures, other_cameras
from benchmarks.searches import among_a_thousand, unseen_searches
from nasion import Camera, Face, NasionError, Recognizer, Template, find_face, read_scan
from nasion.arrays import Array
from nasion.evaluation.datasets import Record, load_dataset
from nasion.evaluation.datasets.protocols import NOISE_VARIANCES_MM2
from nasion.parallel import try_each
from nasion.recognition import shipped_models
from nasion.recognition.adaptation import adapted
from nasion.recognition.templates import fuse

FUSED_FRAMES, SHUFFLES = 5, 20
Matchers = dict[str, Scores]


def main_table(title: str, matchers: Matchers) -> str:
    """Rank-1, true matches at 0.1% false matches, and the rates at each model's own threshold."""
    header = ["Matcher", "Rank-1", "True matches at an FMR of 0.1%"]
    header += ["True matches, own threshold", "FMR, own threshold"]
    rows = []
    for name, scores in matchers.items():
        own = ["–", "–"]
        if scores.match is not None:
            own = [scores.own_misses().as_successes(), scores.own_false_matches().as_errors()]
        verified = scores.misses_at(scores.threshold())
        rows.append([name, scores.rank1().as_successes(), verified.as_successes(), *own])
    failed = np.isnan(scores.values[scores.genuine]).sum()
    counts = (
        f"{len(scores.mate):,} probes, {failed} failed; {scores.impostor.sum():,} impostor pairs"
    )
    return table(f"{title} ({counts})", header, rows)


def quality_table(title: str, matchers: Matchers) -> str:
    """Misses with all probes and without the poorest fifth, at unchanged thresholds."""
    rows = []
    for name, scores in matchers.items():
        if scores.quality is not None:
            best = scores.rows(np.argsort(scores.quality, kind="stable")[len(scores.mate) // 5 :])
            threshold = scores.threshold()
            counts = [(s.rank1(), s.misses_at(threshold), s.own_misses()) for s in (scores, best)]
            rows.append([name, *(f"{a.errors} → {b.errors}" for a, b in zip(*counts, strict=True))])
    header = ["Model", "Rank-1 errors", "Misses at an FMR of 0.1%", "Misses, own threshold"]
    return table(f"{title}: dropping the lowest-quality fifth of probes", header, rows)


def _faces(paths: Iterable, camera: Camera) -> list[Face | None]:
    found = try_each(lambda path: find_face(read_scan(path, camera)), paths)
    return [None if isinstance(face, NasionError) else face for face in found]


@cache
def kinect_faces() -> tuple[list[Record], Faces]:
    records = load_dataset(DATA / "kinect-six" / "scans.csv").records
    return records, _faces((record.path for record in records), Camera(365, 365, mirrored=True))


def kinect(models: Models, icp: bool) -> Iterator[str]:
    """Six real people, each scored by a model whose back end was fitted on the other five."""
    records, faces = kinect_faces()
    people, person = np.unique([record.subject for record in records], return_inverse=True)
    enrolled = np.array([record.role == "gallery" for record in records])
    gallery = [faces[i] for i in np.flatnonzero(enrolled)[np.argsort(person[enrolled])]]
    single: Matchers = {}
    fused: Matchers = {}
    twice: Matchers = {}
    pairs: dict[str, list[str]] = {}
    if icp:
        probes = [faces[i] for i in np.flatnonzero(~enrolled)]
        everyone = np.ones((len(probes), len(gallery)), bool)
        single["ICP"] = icp_scores("kinect-six", probes, gallery, person[~enrolled], everyone)
        values, mate = single["ICP"].values, single["ICP"].mate
        pairs["ICP"] = _pair_figures(lambda pair: values[np.isin(mate, pair)][:, pair], mate)
    for name, shipped in models.items():
        frames, videos, both = [], [], []
        raw = [shipped.run_network(face) for face in faces]
        embeddings = np.array([template.vector for template in raw])
        pairs[name] = _held_out_pairs(shipped, embeddings, person, enrolled)
        for p in range(len(people)):
            others = person != p
            model = adapted(shipped, [*compress(raw, others)], person[others].tolist())
            entries = embed(model, gallery)
            own = embed(model, [faces[i] for i in np.flatnonzero(~enrolled & (person == p))])
            sums = [_fusion(model, (own[i] for i in rows)) for rows in _sets_of_frames(len(own), p)]
            frames.append(model_scores(model, own, entries, [p] * len(own)))
            videos.append(model_scores(model, sums, entries, [p] * len(sums)))
            both.append(_fused_against_fused(model, faces, person, p))
        twice[name] = stacked(both)
        single[name], fused[name] = stacked(frames), stacked(videos)
    yield main_table("kinect-six, real", single)
    yield main_table("kinect-six, real, five frames fused", fused)
    yield main_table("kinect-six, real, five frames fused on both sides", twice)
    yield quality_table("kinect-six, real", single)
    rows = [[name, *figures] for name, figures in pairs.items()]
    title = "kinect-six, real: each two people under a back end fitted on the other four"
    yield table(title, ["Matcher", "Right of the two", "True matches at an FMR of 0.1%"], rows)


def _fused_against_fused(model: Recognizer, faces: Faces, person: Array, probed: int) -> Scores:
    """One person's sets of five frames, against five other frames of everybody."""
    templates, parts = np.array(embed(model, faces)), []
    sets = [
        templates[person == p][_sets_of_frames(np.sum(person == p), p)] for p in np.unique(person)
    ]
    for shuffle in np.split(np.array(sets), SHUFFLES, axis=1):
        entries = [_fusion(model, own[0]) for own in shuffle]
        probes = [_fusion(model, frames) for frames in shuffle[probed, 1:]]
        parts.append(model_scores(model, probes, entries, [probed] * len(probes)))
    return stacked(parts)


def _fusion(model: Recognizer, templates: Iterable[Template | None]) -> Template | None:
    usable = [template for template in templates if template]
    return fuse(usable) if usable else None


def _held_out_pairs(
    model: Recognizer, embeddings: Array, person: Array, enrolled: Array
) -> list[str]:
    """Stricter than leaving out one person, whose impostors would then all be in the fit."""

    def scores(pair: list[int]) -> Array:
        held = np.isin(person, pair)
        vectors = model.rule.back_end.fitted(embeddings[~held], person[~held]).apply(embeddings)
        return vectors[held & ~enrolled] @ vectors[held & enrolled].T

    return _pair_figures(scores, person[~enrolled])


def _pair_figures(scores: Callable[[list[int]], Array], mate: Array) -> list[str]:
    """From the (P, 2) scores of each two people's probes against their two gallery scans."""
    pairs = map(list, combinations(np.unique(mate), 2))
    pooled = stacked(
        [Scores(scores(p), (mate[np.isin(mate, p)] == p[1]).astype(int)) for p in pairs]
    )
    return [pooled.rank1().as_successes(), pooled.misses_at(pooled.threshold()).as_successes()]


def _sets_of_frames(count: int, seed: int) -> Array:
    rng, whole = np.random.default_rng(seed), count - count % FUSED_FRAMES
    return np.reshape([rng.permutation(count)[:whole] for _ in range(SHUFFLES)], (-1, FUSED_FRAMES))


def truedepth(models: Models, icp: bool) -> Iterator[str]:
    """One real person on another sensor: single frames against a fused cloud."""
    folder, numbers = DATA / "truedepth", ["030", "045", "055", "065", "080"]
    paths = [folder / "fused.ply", *(folder / f"frame-{number}.npy" for number in numbers)]
    faces = _faces(paths, Camera.load(folder / "camera.json"))
    rows = []
    for name, model in models.items():
        cloud, *frames = embed(model, faces)
        results = [cloud and frame and model.compare(frame, cloud) for frame in frames]
        cells = [
            f"{r.score:.4f} {'≥' if r.match else '<'} {r.threshold:.4f}" if r else "failed"
            for r in results
        ]
        rows.append(
            [name, f"{sum(bool(r and r.match) for r in results)} of {len(results)}", *cells]
        )
    title = "TrueDepth, real: each frame's score against the fused cloud, and its threshold"
    yield table(title, ["Model", "Matches", *numbers], rows)


def _scores(model: Recognizer, probes: Sequence[Shot], people: int, searched: int = 1) -> Scores:
    """Some probes against the first so many people, for a search of `searched` of them."""
    mate = [shot.person for shot in probes]
    gallery = _templates(model, tuple(population.gallery_shots(people)))
    return model_scores(model, _templates(model, tuple(probes)), gallery, mate, searched)


@cache
def _templates(model: Recognizer, shots: tuple[Shot, ...]) -> list:
    return embed(model, found_faces(shots))


def _halves(model: Recognizer, probes: Sequence[Shot]) -> Scores:
    """Each person's first four probes, one of each condition, fused against their other four."""
    halves = np.reshape(_templates(model, tuple(probes)), (-1, 2, len(population.CONDITIONS)))
    first, second = ([_fusion(model, own) for own in halves[:, half]] for half in (0, 1))
    return model_scores(model, first, second, range(len(first)))


def unseen(models: Models, icp: bool) -> Iterator[str]:
    """200 generated people, within their close-knit groups and all together."""
    gallery, probes = population.gallery_shots(), population.probe_shots()
    group, condition = (np.array([getattr(s, a) for s in probes]) for a in ("group", "condition"))
    close = group[:, None] == [shot.group for shot in gallery]
    everyone = {name: _scores(model, probes, len(gallery)) for name, model in models.items()}
    within = {name: scores.among(close) for name, scores in everyone.items()}
    if icp:
        faces = found_faces(probes, raw=True), found_faces(gallery, raw=True)
        mate = [shot.person for shot in probes]
        within = {"ICP": icp_scores("population", *faces, mate, close), **within}
    yield main_table("MakeHuman, generated, within each group", within)
    yield main_table("MakeHuman, generated, against all 200 people", everyone)
    yield main_table(
        "MakeHuman, within each group, four frames fused on both sides",
        {name: _halves(model, probes).among(close[::8]) for name, model in models.items()},
    )
    yield quality_table("MakeHuman, within each group", within)
    yield table(
        "MakeHuman: rank-1 within each group, by condition",
        ["Matcher", *population.CONDITIONS],
        (
            [name, *(s.rows(condition == c).rank1().as_successes() for c in population.CONDITIONS)]
            for name, s in within.items()
        ),
    )

    def errors(scores: Scores) -> str:
        counts = scores.rank1(), scores.own_misses(), scores.own_false_matches()
        return " / ".join(f"{count.errors / max(count.trials, 1):.2%}" for count in counts)

    rows = []
    for name in population.GROUPS:
        own = [within[model].rows(group == name) for model in models]
        rows.append([name, len(own[0].mate), f"{own[0].impostor.sum():,}", *map(errors, own)])
    title = "MakeHuman, by group: rank-1 errors / misses / false matches, own threshold"
    yield table(title, ["Group", "Probes", "Impostor pairs", *models], rows)


def noise(models: Models, icp: bool) -> Iterator[str]:
    """The same scenes of 100 people at each variance, against a clean gallery."""
    probes = population.noise_shots()
    variance = np.array([shot.variance_mm2 for shot in probes])
    frontal = np.array([shot.condition == "expression" for shot in probes])
    rows = []
    for name, model in models.items():
        scores = _scores(model, probes, 100)
        for label, chosen in (("all conditions", np.ones_like(frontal)), ("expression", frontal)):
            counts = [scores.rows(chosen & (variance == v)).rank1() for v in NOISE_VARIANCES_MM2]
            rows.append([name, f"{counts[0].trials}, {label}", *map(Count.as_successes, counts)])
    header = ["Model", "Probes", *(f"{v:g} mm²" for v in NOISE_VARIANCES_MM2)]
    yield table("MakeHuman: rank-1 among 100 people, by noise variance", header, rows)


def likeness(models: Models, icp: bool) -> Iterator[str]:
    """How far apart the people's surfaces are, which is what sets the population's difficulty."""
    if not icp:
        return
    from benchmarks.icp import IcpFace

    def squared_mm2(a: IcpFace, b: IcpFace) -> float:
        return float(np.mean(a.register(b)[0] ** 2))

    # Two frontal, neutral frames of each person. Their own difference is the sensor's noise.
    first, second = (
        [
            IcpFace(f.points_mm)
            for r, f in zip(*kinect_faces(), strict=True)
            if r.path.stem == n and f
        ]
        for n in ("26", "28")
    )
    noise_mm2 = np.mean([squared_mm2(a, b) for a, b in zip(first, second, strict=True)])
    pairs = permutations(range(len(first)), 2)
    real = [squared_mm2(first[a], second[b]) - noise_mm2 for a, b in pairs]
    shots = population.gallery_shots()
    faces = [
        (s.group, IcpFace(f.points_mm))
        for s, f in zip(shots[:60], found_faces(shots), strict=False)
        if f
    ]
    close = [squared_mm2(a, b) for (g, a), (h, b) in combinations(faces, 2) if g == h]
    rows = [
        [name, len(values), *(f"{v:.1f} mm" for v in np.sqrt(np.percentile(values, [10, 50, 90])))]
        for name, values in (("kinect-six, real", real), ("Within a generated group", close))
    ]
    title = "RMS distance between two people's faces, after ICP"
    yield table(title, ["People", "Pairs", "10th percentile", "Median", "90th percentile"], rows)


_ONE_TO_ONE = kinect, truedepth, unseen, noise
_PARTS = among_a_thousand, unseen_searches, other_cameras, mixtures, *_ONE_TO_ONE, likeness
PARTS = {part.__name__: part for part in _PARTS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    several = {"nargs": "+", "action": "extend"}
    parser.add_argument("--model", **several, help="names or files; by default all that ship")
    parser.add_argument("--only", **several, choices=PARTS, help="print only these tables")
    parser.add_argument("--no-icp", action="store_true", help="leave out ICP, which needs Open3D")
    parser.add_argument("--write", action="store_true", help="put the tables in docs/accuracy.md")
    args = parser.parse_args()
    if args.write and (args.only or args.no_icp):
        parser.error("--write replaces every table, so it takes neither --only nor --no-icp")
    if not DATA.is_dir():
        sys.exit(
            f"No data in {DATA}; set NASION_DATA to the folder that docs/accuracy.md describes."
        )
    models = {Path(name).stem: Recognizer(name) for name in args.model or shipped_models()}
    tables = []
    for part in args.only or PARTS:
        for text in PARTS[part](models, not args.no_icp):
            print(text, flush=True)
            tables.append(text)
    if args.write:
        rewrite_tables("accuracy.md", tables)


if __name__ == "__main__":
    main()
