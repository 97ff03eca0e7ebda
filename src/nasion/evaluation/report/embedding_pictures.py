"""Figure 5 of the flow paper: how far noise moves an embedding, and how people cluster."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.figure import Figure

from nasion.arrays import Array
from nasion.errors import NasionError
from nasion.evaluation.datasets import Dataset
from nasion.evaluation.datasets.protocols import NOISE_VARIANCES_MM2
from nasion.evaluation.datasets.records import evenly, grouped
from nasion.evaluation.embedding import Attempt, embed_record
from nasion.evaluation.report.plots import COLOURS
from nasion.parallel import map_in_order
from nasion.recognition import Recognizer

VARIANCES_MM2 = (0.0, *NOISE_VARIANCES_MM2)
_SCANS = 10  # Of each person.


@dataclass(frozen=True, eq=False)
class NoisyEmbeddings:
    """The same scans under each of `VARIANCES_MM2`, as several models see them.

    Attributes:
        vectors: By model, (variance, scan, D) unit vectors; NaN where a scan failed.
        person: Each scan's person, from 0.
    """

    vectors: Mapping[str, Array]
    person: Array

    @classmethod
    def of(
        cls, dataset: Dataset, models: Mapping[str, Recognizer], people: int
    ) -> "NoisyEmbeddings":
        """Embed up to ten scans of each of the dataset's first people."""
        chosen = [
            (number, replace(record, keep=1))
            for number, own in enumerate(grouped(dataset.records, lambda r: r.subject)[:people])
            for record in evenly(own, _SCANS)
        ]
        recognizers = list(models.values())
        rows = list(
            map_in_order(
                lambda pair: embed_record(dataset, pair[1], recognizers, NOISE_VARIANCES_MM2),
                chosen,
            )
        )

        def vector(attempt: Attempt, model: Recognizer) -> Array:
            return attempt.template.vector if attempt.template else np.full(model.dimension, np.nan)

        person = np.array([number for number, _ in chosen])
        errors = [row[0.0, recognizers[0]][0].error for row in rows]
        if len(set(person[[not error for error in errors]])) < 2:
            cause = next(filter(None, errors), "")
            raise NasionError(f"The pictures need usable scans of two or more people. {cause}")
        vectors = {
            name: np.array(
                [[vector(row[v, model][0], model) for row in rows] for v in VARIANCES_MM2]
            )
            for name, model in models.items()
        }
        return cls(vectors, person)

    def shifts(self, model: str) -> Array:
        """At each noise, the mean distance from a scan's clean embedding to its noisy one.

        The unit is the mean distance between different people's clean scans, since one model may
        spread faces over much more of the sphere than another.
        """
        clean, *noisy = self.vectors[model]
        strangers = (clean @ clean.T)[self.person[:, None] != self.person]
        unit = np.nanmean(np.sqrt(np.maximum(2 - 2 * strangers, 0)))
        return np.nanmean(np.linalg.norm(noisy - clean, axis=2), axis=1) / unit

    def figure(self) -> Figure:
        """`shifts` for all models, and then each model's clean and noisy scans by person."""
        figure = Figure(figsize=(3.2 * (1 + len(self.vectors)), 3.2), layout="constrained")
        curves, *panels = figure.subplots(1, 1 + len(self.vectors))
        for number, (axes, (name, vectors)) in enumerate(
            zip(panels, self.vectors.items(), strict=True)
        ):
            label = name.replace("$", r"\$")
            colour = COLOURS[number % len(COLOURS)]
            curves.plot(self.shifts(name), "o-", color=colour, label=label)
            found = np.isfinite(vectors[..., 0])
            x, y = (vectors[found] @ principal_plane(vectors[found])).T
            people = np.broadcast_to(self.person, found.shape)[found]
            axes.scatter(x, y, s=7, c=people % 10, cmap="tab10", vmin=-0.5, vmax=9.5, linewidths=0)
            failed = f" ({np.count_nonzero(~found)} failed)" * (not found.all())
            axes.set(title=label + failed, xticks=[], yticks=[])
        curves.set_xticks(range(len(NOISE_VARIANCES_MM2)), [f"{v:g}" for v in NOISE_VARIANCES_MM2])
        curves.set(xlabel="Noise variance, mm²", ylabel="Clean to noisy ÷ between people")
        curves.set_ylim(bottom=0)
        curves.legend(frameon=False)
        return figure


def principal_plane(points: Array) -> Array:
    """(D, 2): the two directions in which (N, D) points spread most."""
    return np.linalg.eigh(np.cov(points.T))[1][:, :-3:-1]
