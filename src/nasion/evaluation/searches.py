"""Each probe's searches at the model's own threshold, decided as a `Gallery` decides them."""

from dataclasses import dataclass

import numpy as np

from nasion.arrays import Array
from nasion.evaluation.outside import Outside
from nasion.evaluation.scoring import Tally, Trial
from nasion.recognition.decision import SHORTLIST, Search


@dataclass(frozen=True, eq=False)
class Answers:
    """What the searches gave, as (P,) arrays.

    Attributes:
        named: The gallery entry that was named, or −1.
        ambiguous: Nobody was named, because two people matched about equally well.
        mate_threshold: What the probe's own person needed; NaN if they were not shortlisted.
        mistaken: Somebody was named when the probe's own person was removed from the gallery.
    """

    named: Array
    ambiguous: Array
    mate_threshold: Array
    mistaken: Array


def answer(trial: Trial, pairs: Tally) -> Answers:
    """Search with each probe as it is enrolled, and as a stranger. Outside methods name nobody."""
    count = len(trial.probes)
    answers = Answers(
        np.full(count, -1), np.zeros(count, bool), np.full(count, np.nan), np.zeros(count, bool)
    )
    if isinstance(model := trial.model, Outside):
        return answers

    def search(row: int, entries: Array, people: int) -> Search:
        probe, found = trial.probes[row].template, (trial.gallery[k].template for k in entries)
        assert probe  # A failed scan has no pairs that were scored.
        return model.decision.search(probe, [*filter(None, found)], int(people))

    for row, (listed, people) in enumerate(zip(pairs.shortlist, pairs.people, strict=True)):
        listed = listed[:people]
        own = trial.gallery_person[listed] == trial.probe_person[row]
        if has_mate := pairs.mate_score[row] > -np.inf:
            result = search(row, listed[:SHORTLIST], people)
            answers.named[row] = -1 if result.named is None else listed[result.named]
            answers.ambiguous[row] = result.ambiguous
            for place, comparison in zip(result.order, result.comparisons, strict=True):
                if own[place]:
                    answers.mate_threshold[row] = comparison.threshold
        if pairs.false_matches[row]:  # A search is never more lenient than a lone comparison.
            result = search(row, listed[~own][:SHORTLIST], people - has_mate)
            answers.mistaken[row] = result.named is not None
    return answers
