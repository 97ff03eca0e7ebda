"""Evaluate models on a dataset: split, embed, score, measure."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from nasion.errors import NasionError
from nasion.evaluation.datasets import Dataset, Record, Split, fingerprint
from nasion.evaluation.datasets.records import capture_of, grouped
from nasion.evaluation.embedding import Attempt, Model, embed_record, fuse
from nasion.evaluation.outside import Outside
from nasion.evaluation.rates import Figures, measure, vote
from nasion.evaluation.scoring import Trial
from nasion.parallel import map_in_order

_MOST_GROUPS = 12
Progress = Callable[[Iterable[Any], str, int], Iterable[Any]]


@dataclass(frozen=True)
class Setting:
    """What a result was measured under.

    Attributes:
        protocol: The protocol's name.
        probe_variance_mm2, gallery_variance_mm2: The depth noise added.
        unit: What a probe is: "frame", "video vote" or "video fusion".
    """

    protocol: str
    probe_variance_mm2: float
    gallery_variance_mm2: float
    unit: str

    def __str__(self) -> str:
        quality = "same" if self.gallery_variance_mm2 else "cross"
        noise = f", {quality}-quality noise {self.probe_variance_mm2:g} mm²"
        return f"{self.protocol}{noise if self.probe_variance_mm2 else ''}, by {self.unit}"


@dataclass(frozen=True, eq=False)
class Result:
    """One model's figures in one setting.

    Attributes:
        failures: The frames, and the fusions, that gave no template.
        fitted_scans: How many of the files tested the model was fitted on; None if it does not say.
    """

    model: str
    setting: Setting
    trial: Trial
    figures: Figures
    failures: list[Attempt]
    fitted_scans: int | None = None

    def to_json(self) -> dict[str, Any]:
        """Plain values, with the rates both bare and, under `intervals`, in full."""

        def in_full(rates: dict[str, Any]) -> dict[str, Any]:
            return {name: rate and asdict(rate) for name, rate in rates.items()}

        return {
            "model": self.model,
            "model_id": self.trial.model.model_id,
            "false_match_rate": self.trial.model.false_match_rate,
            **asdict(self.setting),
            "probes": self.figures.probes,
            "gallery": len(self.trial.gallery),
            "people": self.trial.people,
            "failed": len(self.failures),
            "fitted_scans": self.fitted_scans,
            **{name: rate and rate.value for name, rate in self.figures.rates.items()},
            "intervals": in_full(self.figures.rates),
            "groups": {
                column: {label: in_full(rates) for label, rates in groups.items()}
                for column, groups in self.figures.groups.items()
            },
            "failures": [
                {"path": str(attempt.record.path), "frame": attempt.frame, "error": attempt.error}
                for attempt in self.failures
            ],
        }


def evaluate(
    dataset: Dataset,
    models: Sequence[Model],
    protocols: Sequence[str] = (),
    *,
    all_pairs: bool = False,
    noise_variances_mm2: Sequence[float] | None = None,
    by: Sequence[str] = (),
    names: Sequence[str] = (),
    progress: Progress = lambda items, label, total: items,
) -> list[Result]:
    """Measure each model under each protocol. The first result is the first model's, by frame.

    Args:
        dataset: From `load_dataset`.
        models: The recognizers to compare, and any methods of `nasion.evaluation.outside`.
        protocols: By default the dataset's own.
        all_pairs: Compare every test scan with every other, instead of probes with a gallery.
        noise_variances_mm2: Repeat with each depth noise, on the probes alone and on the gallery
            too. By default as the protocol says.
        by: Columns to break results down by. By default those with 2 to 12 values.
        names: What to call the models. By default, what they call themselves.
        progress: Wraps each long loop, given its items, a label and their number.
    """
    splits = {name: _split(dataset, name, all_pairs) for name in protocols or dataset.protocols}
    if not protocols:  # A part of Lock3DFace may be too small for the later divisions.
        splits = {n: s for n, s in splits.items() if s.gallery and s.probes} or splits
    for name, split in splits.items():
        _check_split(name, split)
    if noise_variances_mm2 is None:
        noise_variances_mm2 = [v for split in splits.values() for v in split.noise_variances_mm2]
    if not all(0 < variance <= 10_000 for variance in noise_variances_mm2):
        raise NasionError("A noise variance must be above 0 and at most 10,000 mm².")
    variances = sorted({float(variance) for variance in noise_variances_mm2})
    columns = _columns([r for split in splits.values() for r in split.probes], by)
    embedded: dict[Record, dict[tuple[float, Model], list[Attempt]]] = {}

    def embed(records: Iterable[Record], label: str) -> None:
        new = [record for record in dict.fromkeys(records) if record not in embedded]
        done = map_in_order(lambda r: embed_record(dataset, r, models, variances), new)
        embedded.update(zip(new, progress(done, label, len(new)), strict=True))

    def attempts(records: list[Record], variance: float, model: Model) -> list[Attempt]:
        return [attempt for record in records for attempt in embedded[record][variance, model]]

    for split in splits.values():
        embed(split.gallery, "Reading the gallery")
        for model in models:
            _check_gallery(attempts(split.gallery, 0, model))
    embed((record for split in splits.values() for record in split.probes), "Reading the probes")

    noises = [(0.0, 0.0), *((v, v) for v in variances), *((v, 0.0) for v in variances)]
    named = zip(numbered(names or [model.name for model in models]), models, strict=True)
    runs = [
        (split, noise, (name, model))
        for split, noise, (name, model) in product(splits.items(), noises, named)
        if not (noise[0] and isinstance(model, Outside) and not model.reads_faces)
    ]
    marks = cache(_fingerprint)
    results: list[Result] = []
    for (protocol, split), noise, (name, model) in progress(runs, "Scoring", len(runs)):
        probes = gallery = attempts(split.probes, noise[0], model)
        if not all_pairs or noise[0] != noise[1]:
            gallery = attempts(split.gallery, noise[1], model)
        frames, fitted = gallery + probes, _fitted_scans(model, split, marks)
        if not all_pairs:  # One template a person, as in a `Gallery`.
            gallery = [fuse(model, own) for own in grouped(gallery, lambda s: s.record.subject)]
        for unit, trial, figures in _units(Trial(model, probes, gallery, all_pairs), columns):
            failures = [a for a in dict.fromkeys([*frames, *gallery, *trial.probes]) if a.error]
            setting = Setting(protocol, noise[0], noise[1], unit)
            results.append(Result(name, setting, trial, figures, failures, fitted))
    return results


def _fitted_scans(model: Model, split: Split, marks: Callable[[Path], str]) -> int | None:
    if isinstance(model, Outside) or "fitted_on" not in model.description.provenance:
        return None
    fitted = set(model.description.provenance["fitted_on"])
    return sum(marks(path) in fitted for path in {r.path for r in split.gallery + split.probes})


def _fingerprint(path: Path) -> str:
    with suppress(OSError):  # The scan has been counted as failed.
        if path.is_file():
            return fingerprint(path)
    return ""


def _units(trial: Trial, columns: list[str]) -> Iterator[tuple[str, Trial, Figures]]:
    """The figures by frame and, where probes are videos, by vote and by fused template."""
    figures = measure(trial, columns)
    yield "frame", trial, figures
    videos = grouped(trial.probes, lambda attempt: capture_of(attempt.record))
    if len(videos) < len(trial.probes) and figures.pairs:
        yield "video vote", trial, vote(trial, figures.pairs, columns)
        fused = [fuse(trial.model, frames) for frames in videos]
        trial = Trial(trial.model, fused, trial.gallery, trial.all_pairs)
        yield "video fusion", trial, measure(trial, columns)


def _split(dataset: Dataset, protocol: str, all_pairs: bool) -> Split:
    split = dataset.split(protocol)
    return split.all_pairs() if all_pairs else split


def _check_split(protocol: str, split: Split) -> None:
    if not {r.subject for r in split.gallery} & {r.subject for r in split.probes}:
        raise NasionError(
            f"Under the protocol {protocol!r} nobody has both a gallery scan and a probe "
            f"({len(split.gallery)} in the gallery, {len(split.probes)} probes, "
            f"{len(split.training)} for training). Give at least two scans of each person, or "
            "choose another --protocol."
        )


def _check_gallery(gallery: list[Attempt]) -> None:
    if all(attempt.error for attempt in gallery):
        cause = Counter(attempt.error for attempt in gallery).most_common(1)[0][0]
        path = next(attempt.record.path for attempt in gallery if attempt.error == cause)
        raise NasionError(f"No gallery scan could be used. {path}: {cause}")


def _columns(probes: list[Record], wanted: Sequence[str]) -> list[str]:
    known = list(dict.fromkeys(column for record in probes for column in record.columns))
    if not wanted:
        return [c for c in known if 2 <= len({r.label(c) for r in probes}) <= _MOST_GROUPS]
    known += ["subject", "video"]
    for column in wanted:
        if column.lower() not in known:
            raise NasionError(f"The dataset has no column {column!r}; use {', '.join(known)}.")
    return [column.lower() for column in wanted]


def numbered(names: Sequence[str]) -> list[str]:
    """The names, numbered where several are the same."""
    return [f"{name} ({i})" if names.count(name) > 1 else name for i, name in enumerate(names, 1)]
