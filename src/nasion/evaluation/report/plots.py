"""The report's curves and histograms, as HTML figures."""

import base64
import io
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.special import ndtr, ndtri

from nasion.arrays import Array
from nasion.evaluation.intervals import spread_points
from nasion.evaluation.metrics import Roc, cmc
from nasion.evaluation.run import Result
from nasion.evaluation.scoring import Tally

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_SCALES: dict[str, dict[str, Any]] = {"probit": {"value": "function", "functions": (ndtri, ndtr)}}


def plots(same: Sequence[Result]) -> Iterator[str]:
    """The charts of one setting: each curve for all models, then each one's scores."""
    pairs = {r.model: r.figures.pairs for r in same if r.figures.pairs}
    depth = min(20, len(np.unique(same[0].trial.gallery_person)))
    if depth < 2 or not pairs or not all(p.roc.supports(1.0) for p in pairs.values()):
        return
    ranks = np.arange(depth) + 1
    found = {name: (ranks, cmc(p.rank[p.genuine > 0], depth)) for name, p in pairs.items()}
    yield _chart("Cumulative match curve", found, xlabel="Rank", ylabel="Identification rate")
    rocs = {name: p.roc for name, p in pairs.items()}
    false = [*_decades(next(iter(rocs.values())).impostor), 1]
    traces = {name: _traced(roc, false[0], 1) for name, roc in rocs.items()}
    yield _chart("ROC", traces, "log", xticks=false, xlabel="FMR", ylabel="True match rate")
    yield _det("DET", "FMR", "FNMR", rocs)
    searches = {r.model: r.figures.searches for r in same if r.figures.searches}
    yield _det("Open-set DET", "FPIR", "FNIR", searches)
    yield from (_histogram(r, pairs[r.model]) for r in same)


def _chart(title: str, lines: Mapping[str, Any], scale: str = "linear", **settings: Any) -> str:
    """Named (x, y) curves. The caption and legend are HTML, so that any name can be shown."""
    axes = Figure(figsize=(4.3, 3)).add_axes((0.17, 0.16, 0.78, 0.81))
    legend = ""
    for (name, (x, y)), colour in zip(lines.items(), cycle(COLOURS)):
        axes.plot(x, y, color=colour)
        legend += f'<span style="border-color:{colour}">{escape(name)}</span>'
    axes.set_xscale(**_SCALES.get(scale, {"value": scale}))
    if scale == "probit":
        axes.set_yscale(**_SCALES[scale])
    if scale == "linear":
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
    for axis in [axes.yaxis] if scale == "linear" else [axes.xaxis, axes.yaxis]:
        axis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
    axes.set(**settings)
    axes.grid(alpha=0.3)
    axes.minorticks_off()
    with rc_context({"svg.fonttype": "none"}):
        axes.figure.canvas.print_figure(svg := io.BytesIO(), format="svg")
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
    return (
        f'<figure><figcaption>{escape(title)}</figcaption><img alt="{escape(title)}" '
        f'src="{source}"><p class="legend">{legend}</p></figure>'
    )


def _decades(trials: int) -> list[float]:
    """Powers of ten, from the least rate that the trials support up to 10%."""
    return list(10.0 ** np.arange(-np.clip(len(str(trials)) - 1, 1, 5), 0))


def _traced(roc: Roc, low: float, high: float) -> tuple[Array, Array]:
    """The false and true rates of a curve, between two false rates."""
    false = np.unique(roc.false_rate[spread_points(roc)].clip(low, high))
    return false, np.array([roc.verification_rate(rate) for rate in false])


def _det(title: str, false: str, missed: str, rocs: dict[str, Roc]) -> str:
    first = next(iter(rocs.values()))
    x, y = [*_decades(first.impostor)[-4:], 0.5], [*_decades(10 * first.genuine), 0.5, 0.9]
    traces = {name: _traced(roc, x[0], x[-1]) for name, roc in rocs.items()}
    lines = {name: (at, np.clip(1 - true, y[0], y[-1])) for name, (at, true) in traces.items()}
    limits = {"xlim": (x[0], x[-1]), "ylim": (0.8 * y[0], 0.91)}
    return _chart(title, lines, "probit", xticks=x, yticks=y, xlabel=false, ylabel=missed, **limits)


def _histogram(result: Result, pairs: Tally) -> str:
    trial, roc, lines = result.trial, pairs.roc, dict[str, Any]()
    scores = trial.from_levels(roc.thresholds[1:-1])
    for kind, rates in (("genuine", roc.true_rate), ("impostor", roc.false_rate)):
        shares, edges = np.histogram(scores, 50, weights=np.diff(rates)[:-1])
        lines[kind] = edges.repeat(2), np.r_[0, shares.repeat(2), 0]
    own = trial.thresholds(np.arange(len(pairs.mate)), pairs.mate)
    if np.isfinite(own).any():
        top = max(y.max() for _, y in lines.values())
        lines["median threshold"] = [np.nanmedian(own)] * 2, [0, top]
    return _chart(f"Scores: {result.model}", lines, xlabel="Score", ylabel="Share of pairs")
