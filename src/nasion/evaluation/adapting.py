"""Adapt a model to a dataset, and measure the gain on people left out of the fit."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from nasion.arrays import Array
from nasion.errors import NoFaceError
from nasion.evaluation.datasets import Dataset, Record
from nasion.evaluation.embedding import find_faces
from nasion.evaluation.metrics import ranks
from nasion.faces import Face
from nasion.recognition import Recognizer, Template
from nasion.recognition.adaptation import LEAST_PEOPLE, adapted, check_people, refit
from nasion.recognition.rules import Rule

_FOLDS = 6
Output = Template | None


@dataclass(frozen=True)
class Outcome:
    """Probes against each person's first usable scan. A failed probe is wrong and is missed.

    Attributes:
        probes: How many, the failed ones included.
        right_first: Those whose own person scored highest.
        true_matches: Those that matched their own person, at the model's threshold.
        impostor_pairs: Pairs of a usable probe and another person.
        false_matches: Those pairs that matched.
    """

    probes: int
    right_first: int
    true_matches: int
    impostor_pairs: int
    false_matches: int


@dataclass(frozen=True, eq=False)
class Adaptation:
    """The model fitted on everyone, and the outcomes without and with fitting."""

    model: Recognizer
    people: int
    failed: int
    before: Outcome
    after: Outcome

    @property
    def helped(self) -> bool:
        """Whether fitting made fewer false matches or, with no more of them, fewer other errors."""
        before, after = (
            (o.false_matches, -o.right_first - o.true_matches) for o in (self.before, self.after)
        )
        return after < before


def network_outputs(recognizer: Recognizer, dataset: Dataset, record: Record) -> list[Output]:
    """`run_network` for each frame of a record, or None where there is no usable face."""

    def output(face: Face | str) -> Output:
        try:
            return recognizer.run_network(face) if isinstance(face, Face) else None
        except NoFaceError:
            return None

    return [output(frame[0.0]) for frame in find_faces(dataset, record)]


def adapt(recognizer: Recognizer, outputs: Iterable[tuple[Record, Sequence[Output]]]) -> Adaptation:
    """Fit to each record's `network_outputs`."""
    ordered = sorted(outputs, key=lambda pair: pair[0].role != "gallery")
    scans = [(record.subject, output) for record, frames in ordered for output in frames]
    raw = [output for _, output in scans if output]
    subjects = np.array([subject for subject, output in scans if output])
    check_people(subjects.tolist(), LEAST_PEOPLE + 1)
    people, enrolled = np.unique(subjects, return_index=True)
    probes = np.setdiff1d(np.arange(len(raw)), enrolled)
    # People with a single scan teach nothing, so they are dealt out last.
    by_scans = people[np.argsort(-np.unique(subjects, return_counts=True)[1], kind="stable")]
    folds = [np.isin(subjects, by_scans[k::_FOLDS]) for k in range(min(_FOLDS, len(people)))]

    def measure(fit: Callable[[Array], Rule]) -> Outcome:
        counts = np.zeros(4, int)
        for held in folds:
            decision, rows = replace(recognizer.decision, rule=fit(~held)), probes[held[probes]]
            stack = decision.stack(decision.rule.back_end.applied_to(raw))
            results = decision.compare_all(stack[rows], stack[enrolled])
            scores, match = results.score, results.match
            same = subjects[rows, None] == people
            first = ranks(scores, subjects[rows], people) == 1
            counts += first.sum(), match[same].sum(), np.sum(~same), match[~same].sum()
        return Outcome(len(scans) - len(people), *counts.tolist())

    old = recognizer.rule
    return Adaptation(
        adapted(recognizer, raw, subjects.tolist()),
        len(people),
        len(scans) - len(raw),
        before=measure(lambda rows: old),
        after=measure(lambda rows: refit(old, [*compress(raw, rows)], subjects[rows].tolist())),
    )
