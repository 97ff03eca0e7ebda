"""Results as tables of text, for the terminal and the report alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from nasion.evaluation.datasets.records import grouped
from nasion.evaluation.intervals import Rate
from nasion.evaluation.run import Result

_LABELS = {
    "rank": "Rank-{:g}",
    "tmr_at_fmr_": "True matches at {:g}% FMR",
    "fnir_at_fpir_": "FNIR at {:g}% FPIR",
    "auc": "Area under the ROC curve",
    "eer": "Equal error rate",
    "tmr": "True matches, own threshold",
    "fmr": "FMR, own threshold",
    "fnir": "FNIR, own threshold",
    "fpir": "FPIR, own threshold",
}
LEGEND = (
    "Rates are percentages, with 95% intervals by bootstrap over people. A dash means too few "
    "pairs to say, or a method with no threshold of its own. Failed scans count as misses. FMR and "
    "FNMR are the false match and false non-match rates, and true matches are 1 − FNMR. FPIR and "
    "FNIR are the same for searches."
)


@dataclass(frozen=True)
class Table:
    """A titled grid of plain text."""

    title: str
    header: list[str]
    rows: list[list[str]]


def by_setting(results: Sequence[Result]) -> list[list[Result]]:
    """The models' results side by side, for each setting."""
    return grouped(results, lambda result: result.setting)


def overview(results: Sequence[Result]) -> Table:
    """Rank-1 in every setting: the papers' tables."""
    settings = by_setting(results)
    models, rows = [result.model for result in settings[0]], []
    for same in settings:
        rates = {result.model: result.figures.rates["rank1"] for result in same}
        rows.append([str(same[0].setting), *(_cell(rates.get(model)) for model in models)])
    return Table("Rank-1", ["Setting", *models], rows)


def details(same: Sequence[Result], *, narrow: bool = False) -> Iterator[Table]:
    """Every figure of one setting, then its breakdowns; `narrow` ones have only one interval."""
    figures, counts = same[0].figures, [_counts(result) for result in same]
    rows = [[_label(name), *(_cell(r.figures.rates[name]) for r in same)] for name in figures.rates]
    rows += [[name, *(f"{own[name]:,}" for own in counts)] for name in counts[0]]
    if any(result.fitted_scans for result in same):
        cells = ("–" if r.fitted_scans is None else f"{r.fitted_scans:,}" for r in same)
        rows.append(["Scans that it was fitted on", *cells])
    yield Table(f"Protocol {same[0].setting}", ["", *(result.model for result in same)], rows)

    for column, groups in figures.groups.items():
        for result in same:
            names = list(next(iter(groups.values())))
            rows = [
                [label, f"{rates['rank1'].trials if rates['rank1'] else 0:,}"]
                + [_cell(rates[name], bare=narrow and name != "rank1") for name in names]
                for label, rates in result.figures.groups[column].items()
            ]
            header = [column, "Probes", *map(_label, names)]
            yield Table(f"By {column}: {result.model}", header, rows)


def _counts(result: Result) -> dict[str, int]:
    counts = {"People": result.trial.people, "Probes": result.figures.probes}
    if pairs := result.figures.pairs:
        counts |= {"Genuine pairs": pairs.roc.genuine, "Impostor pairs": pairs.roc.impostor}
    return counts | {"Failed scans": len(result.failures)}


def _label(name: str) -> str:
    stem = name.rstrip("0123456789.")
    number = float(name.removeprefix(stem) or 0)
    return _LABELS[stem].format(number if stem == "rank" else 100 * number)


def _cell(rate: Rate | None, *, bare: bool = False) -> str:
    if rate is None:
        return "–"
    # Enough digits that one error shows, and no more than the trials can resolve.
    digits = next((d for d in range(1, 6) if min(rate.value, 1 - rate.value) >= 0.1 ** (d + 1)), 6)
    digits = min(digits, max(1, len(str(rate.trials)) - 2))
    value, low, high = (f"{100 * share:.{digits}f}" for share in (rate.value, rate.low, rate.high))
    return value if bare else f"{value} ({low}–{high})"
