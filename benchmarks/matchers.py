"""Score matrices of the models and of ICP, and the counts that the accuracy tables print."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.population import cached
from nasion import Face, Recognizer, Template
from nasion.arrays import Array
from nasion.evaluation.metrics import Roc, ranks
from nasion.parallel import map_in_order, try_each

FALSE_MATCH_RATE = 1e-3
Models = dict[str, Recognizer]
Faces = Sequence[Face | None]
Templates = Sequence[Template | None]


@dataclass(frozen=True)
class Count:
    """Errors out of trials."""

    errors: int
    trials: int

    @classmethod
    def of(cls, wrong: Array) -> "Count":
        return cls(int(wrong.sum()), wrong.size)

    def as_errors(self) -> str:
        return f"{self.errors / max(self.trials, 1):.2%} ({self.errors:,} of {self.trials:,})"

    def as_successes(self) -> str:
        return f"{1 - self.errors / self.trials:.1%} ({self.errors:,} missed)"


@dataclass(frozen=True, eq=False)
class Scores:
    """Probes against a gallery with one entry a person.

    Attributes:
        values: (P, G), NaN where a scan failed or a pair of two people was not compared.
        mate: (P,) the column of each probe's own person.
        match: (P, G) the decisions at the matcher's own threshold, if it has one.
        quality: (P,) zero for a failed probe.
    """

    values: Array
    mate: Array
    match: Array | None = None
    quality: Array | None = None

    def rows(self, chosen: Array) -> "Scores":
        """The scores of some probes."""
        return Scores(*(None if a is None else a[chosen] for a in vars(self).values()))

    def among(self, compared: Array) -> "Scores":
        """The scores of the (P, G) pairs that are marked."""
        return Scores(np.where(compared, self.values, np.nan), self.mate, self.match, self.quality)

    @property
    def genuine(self) -> Array:
        return self.mate[:, None] == np.arange(self.values.shape[1])

    @property
    def impostor(self) -> Array:
        return ~self.genuine & np.isfinite(self.values)

    def rank1(self) -> Count:
        return Count.of(ranks(self.values, self.mate, np.arange(self.values.shape[1])) != 1)

    def threshold(self) -> float:
        """The threshold that these scores need for 0.1% false matches."""
        roc = Roc.from_scores(self.values[self.genuine], self.values[self.impostor])
        return roc.threshold_at(FALSE_MATCH_RATE)

    def misses_at(self, threshold: float) -> Count:
        return Count.of(~(self.values[self.genuine] >= threshold))

    def own_misses(self) -> Count:
        return Count.of(~self.match[self.genuine])

    def own_false_matches(self) -> Count:
        return Count.of(self.match[self.impostor])


def stacked(parts: Sequence[Scores]) -> Scores:
    """Several sets of probes against one gallery, as one set."""
    fields = zip(*(vars(part).values() for part in parts), strict=True)
    return Scores(*(None if field[0] is None else np.concatenate(field) for field in fields))


def embed(model: Recognizer, faces: Faces) -> list[Template | None]:
    """Each face's template, or None where there is no face or the model refuses it."""
    results = try_each(lambda face: face and model.embed(face), faces)
    return [result if isinstance(result, Template) else None for result in results]


def raw_templates(model: Recognizer, faces: Faces) -> list[Template | None]:
    """`embed` before the back end, which every adaptation of the model shares."""
    results = try_each(lambda face: face and model.run_network(face), faces)
    return [result if isinstance(result, Template) else None for result in results]


def with_back_end(model: Recognizer, raw: Templates) -> list[Template | None]:
    """The model's templates, from `raw_templates` of any model with the same network."""
    own = [replace(template, model_id=model.model_id) for template in raw if template]
    done = iter(model.rule.back_end.applied_to(own) if own else ())
    return [template and next(done) for template in raw]


def model_scores(
    model: Recognizer, probes: Templates, gallery: Templates, mate: Array, comparisons: int = 1
) -> Scores:
    """What orders a model's pairs best, and its decisions."""
    results = model.decision.compare_all(probes, gallery, comparisons)
    quality = np.array([template.quality if template else 0.0 for template in probes])
    values = -results.deviate if model.rule.calibrated_throughout else results.score
    return Scores(values, np.asarray(mate), results.match, quality)


def icp_scores(name: str, probes: Faces, gallery: Faces, mate: Array, compared: Array) -> Scores:
    """ICP's scores on the (P, G) pairs that are marked, cached until a face or ICP changes."""

    def score() -> dict[str, Array]:
        from benchmarks.icp import IcpFace

        enrolled = [face and IcpFace(face.points_mm) for face in gallery]

        def row(i: int) -> Array:
            values = np.full(len(gallery), np.nan)
            probe = probes[i] and IcpFace(probes[i].points_mm)
            for j in np.flatnonzero(compared[i]):
                if probe and enrolled[j]:
                    values[j] = probe.score(enrolled[j])
            return values

        return {"values": np.stack(list(map_in_order(row, range(len(probes)))))}

    inputs = [face.points_mm.data if face else b"-" for face in [*probes, *gallery]]
    source = Path(__file__).with_name("icp.py").read_bytes()
    values = cached(f"icp-{name}", [source, compared.tobytes(), *inputs], score)["values"]
    return Scores(values, np.asarray(mate))
