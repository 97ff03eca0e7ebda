"""Fit a model's back end and threshold to a few labelled real people."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from nasion.errors import NasionError
from nasion.recognition.model_file import describe
from nasion.recognition.recognizer import Recognizer
from nasion.recognition.rules import HeldOut, Rule
from nasion.recognition.templates import Template

LEAST_PEOPLE = 3
_MOST_SCANS = 2000  # Of each split, for the impostor distribution.


def check_people(subjects: Sequence[str], least: int = LEAST_PEOPLE) -> None:
    """Refuse a dataset that is too small to fit to, given the person of each usable scan."""
    repeated = np.count_nonzero(np.unique(subjects, return_counts=True)[1] > 1)
    if repeated < least:
        raise NasionError(
            f"At least {least} people with two or more usable scans each are needed, and "
            f"the dataset has {repeated}. Depth frames are usable only with --camera."
        )


def refit(rule: Rule, raw: Sequence[Template], subjects: Sequence[str]) -> Rule:
    """The rule as fitted to these real people's `Recognizer.run_network`, and to no earlier ones.

    Each impostor pair is scored under a back end that was fitted without its two people.
    """
    check_people(subjects)
    embeddings, rng = np.array([t.vector for t in raw]), np.random.default_rng(0)
    person = np.unique(subjects, return_inverse=True)[1]
    if len(people := np.unique(person)) <= 8:
        splits = [np.array(pair) for pair in combinations(people, 2)]
    else:
        splits = [part for _ in range(4) for part in np.array_split(rng.permutation(people), 4)]
    held_out = []
    for split in splits:
        held = np.isin(person, split)
        rows = rng.permutation(np.flatnonzero(held))[:_MOST_SCANS]
        back_end = rule.back_end.fitted(embeddings[~held], person[~held])
        held_out.append(HeldOut(back_end, [raw[row] for row in rows], person[rows]))
    return rule.refitted(rule.back_end.fitted(embeddings, person), held_out)


def adapted(recognizer: Recognizer, raw: Sequence[Template], subjects: Sequence[str]) -> Recognizer:
    """The same network, with its rule `refit`."""
    description = replace(recognizer.description, rule=refit(recognizer.rule, raw, subjects))
    model = describe(recognizer.model_bytes, description)
    return Recognizer(model, false_match_rate=recognizer.false_match_rate)
