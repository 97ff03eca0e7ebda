"""The report's curves and histograms."""

from collections.abc import Iterator, Sequence

import numpy as np

from nasion.arrays import Array
from nasion.evaluation.intervals import spread_points
from nasion.evaluation.metrics import Roc, cmc
from nasion.evaluation.report.charts import Axis, Line, chart, probit, round_ticks
from nasion.evaluation.run import Result


def plots(same: Sequence[Result]) -> Iterator[str]:
    """The charts of one setting, as HTML: each curve for all models, then each one's scores."""
    pairs = {r.model: r.figures.pairs for r in same if r.figures.pairs}
    depth = min(20, len(np.unique(same[0].trial.gallery_person)))
    if depth < 2 or not pairs or not all(p.roc.supports(1.0) for p in pairs.values()):
        return
    found = {name: cmc(p.rank[p.genuine > 0], depth) for name, p in pairs.items()}
    yield chart(
        "Cumulative match curve",
        Axis("Rank", sorted({1, depth, *range(0, depth, depth // 5 or 1)} - {0}), percent=False),
        Axis("Probes found", round_ticks(min(curve[0] for curve in found.values()), 1, 1e-3)),
        [Line(name, np.arange(depth) + 1, curve) for name, curve in found.items()],
    )
    rocs = {name: p.roc for name, p in pairs.items()}
    false = _decades(next(iter(rocs.values())).impostor)
    lowest = min(roc.verification_rate(false[0]) for roc in rocs.values())
    yield chart(
        "ROC",
        Axis("False matches", [*false, 1], warp=np.log10),
        Axis("True matches", round_ticks(lowest, 1, 1e-3)),
        [Line(name, *_traced(roc, false[0], 1)) for name, roc in rocs.items()],
    )
    yield _det("DET", "False matches", "Missed matches", rocs)
    searches = {r.model: r.figures.searches for r in same if r.figures.searches}
    yield _det("Open-set DET", "Strangers named (FPIR)", "Missed searches (FNIR)", searches)
    for result in same:
        mates = pairs[result.model].mate
        usual = float(np.nanmedian(result.trial.thresholds(np.arange(len(mates)), mates)))
        yield _histogram(result.model, rocs[result.model], usual)


def _decades(trials: int) -> list[float]:
    """Powers of ten, from the least rate that the trials support up to 10%."""
    return list(10.0 ** np.arange(-np.clip(len(str(trials)) - 1, 1, 5), 0))


def _traced(roc: Roc, low: float, high: float) -> tuple[Array, Array]:
    """The false and true rates of a curve, between two false rates."""
    false = np.unique(roc.false_rate[spread_points(roc)].clip(low, high))
    return false, np.array([roc.verification_rate(rate) for rate in false])


def _det(title: str, false: str, missed: str, rocs: dict[str, Roc]) -> str:
    first = next(iter(rocs.values()))
    ticks = [*_decades(first.impostor)[-4:], 0.5]
    traces = {name: _traced(roc, ticks[0], ticks[-1]) for name, roc in rocs.items()}
    return chart(
        title,
        Axis(false, ticks, warp=probit),
        Axis(missed, [*_decades(10 * first.genuine), 0.5, 0.9], warp=probit),
        [Line(name, x, 1 - y) for name, (x, y) in traces.items()],
    )


def _histogram(name: str, roc: Roc, threshold: float) -> str:
    scores = roc.thresholds[1:-1]
    ticks = round_ticks(min(scores[-1], threshold), max(scores[0], threshold))
    edges = np.linspace(ticks[0], ticks[-1], 51)
    lines = []
    for kind, rates in (("genuine", roc.true_rate), ("impostor", roc.false_rate)):
        shares, _ = np.histogram(scores, edges, weights=np.diff(rates)[:-1])
        lines.append(Line(kind, edges.repeat(2), np.r_[0, shares.repeat(2), 0]))
    y = Axis("Share of pairs", round_ticks(0, max(np.max(line.y) for line in lines)))
    lines.append(Line("median threshold", [threshold] * 2, [0, 1]))
    return chart(f"Scores: {name}", Axis("Score", ticks, percent=False), y, lines)
