"""What a run found, in plain sentences."""

from collections.abc import Iterator, Sequence

from nasion.evaluation.datasets import Dataset
from nasion.evaluation.run import Result


def camera_of(dataset: Dataset) -> str:
    """The dataset's camera, in words."""
    if not (camera := dataset.camera):
        return "none given, as meshes and point clouds need none"
    unit = f"{camera.depth_unit_mm:g} mm a count" if camera.depth_unit_mm else ""
    focal = f"fx {camera.fx:g} and fy {camera.fy:g} pixels"
    return ", ".join(filter(None, [camera.preset, focal, unit, "mirrored" * camera.mirrored]))


def cautions(dataset: Dataset, results: Sequence[Result]) -> list[str]:
    """What makes these figures better or worse than those that the reader will get."""
    fitted: dict[str, int] = {}
    for result in results:
        fitted[result.model] = max(fitted.get(result.model, 0), result.fitted_scans or 0)
    notes = [
        f"The model {model} was fitted on {count:,} of these scans, so its figures here are "
        "better than it would get on new people."
        for model, count in fitted.items()
        if count
    ]
    if any(map(dataset.is_jpeg, dataset.records)):
        notes.append(
            "The depth is 8-bit JPEG, read at the scale that the camera states. That scale is "
            "unconfirmed, and the compression distorts the shape."
        )
    return notes


def sentences(result: Result) -> Iterator[str]:
    """One model's main figures."""
    rates = result.figures.rates

    def count(name: str, noun: str) -> str:
        rate = rates[name]
        return f"{round(rate.value * rate.trials):,} of {rate.trials:,} {noun}" if rate else ""

    yield f"The right person came first for {count('rank1', 'probes')}."
    if rates["tmr"]:
        yield f"At its own threshold it accepted {count('tmr', 'pairs of one person')}"
        yield f"and {count('fmr', 'pairs of different people') or 'saw no other pair'}."
        yield f"A search failed to name {count('fnir', 'probes')}."
    else:
        yield "It has no threshold of its own, so its errors are listed at 0.1% FMR on these scans."
    if failed := len(result.failures):
        yield f"Scans that could not be used: {failed:,}."
