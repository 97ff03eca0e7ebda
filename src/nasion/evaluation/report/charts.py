"""Line charts as inline SVG."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from nasion.arrays import Array

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 404, 10, 250


@dataclass(frozen=True)
class Axis:
    """Runs from its first tick to its last, linearly after `warp`."""

    label: str
    ticks: Sequence[float]
    percent: bool = True
    warp: Callable[[Array], Array] = np.asarray

    def place(self, values: ArrayLike, start: float, end: float) -> Array:
        """Where the values fall between two coordinates; those out of range, on the edge."""
        low, high = self.warp(np.array([self.ticks[0], self.ticks[-1]]))
        inside = self.warp(np.clip(values, self.ticks[0], self.ticks[-1]))
        return start + (inside - low) / (high - low) * (end - start)

    def marks(self, start: float, end: float) -> list[tuple[float, str]]:
        """Each tick's coordinate and text."""
        texts = [f"{100 * t:g}%" if self.percent else f"{round(t, 6) + 0:g}" for t in self.ticks]
        return list(zip(self.place(self.ticks, start, end), texts, strict=True))


@dataclass(frozen=True)
class Line:
    """A named curve."""

    name: str
    x: ArrayLike
    y: ArrayLike


def probit(shares: Array) -> Array:
    """The warp of a DET plot, on which Gaussian scores give a straight line."""
    return np.array([NormalDist().inv_cdf(share) for share in shares])


def round_ticks(low: float, high: float, least_step: float = 1e-4) -> list[float]:
    """About five round numbers that cover a range."""
    rough = max((high - low) / 6, least_step)
    decade = 10.0 ** np.floor(np.log10(rough))
    step = next(decade * m for m in (1, 2, 5, 10) if decade * m >= rough)
    last = np.ceil(high / step - 1e-9)
    return list(step * np.arange(min(np.floor(low / step + 1e-9), last - 1), last + 1))


def chart(title: str, x: Axis, y: Axis, lines: Sequence[Line]) -> str:
    """An HTML figure with a caption and a legend."""
    parts, legend = [], []
    for at, text in x.marks(_LEFT, _RIGHT):
        parts.append(f'<path class="grid" d="M{at:.1f} {_TOP}V{_BOTTOM}"/>')
        parts.append(f'<text x="{at:.1f}" y="{_BOTTOM + 16}">{text}</text>')
    for at, text in y.marks(_BOTTOM, _TOP):
        parts.append(f'<path class="grid" d="M{_LEFT} {at:.1f}H{_RIGHT}"/>')
        parts.append(f'<text class="end" x="{_LEFT - 5}" y="{at + 4:.1f}">{text}</text>')
    parts.append(f'<text x="{(_LEFT + _RIGHT) // 2}" y="{_BOTTOM + 36}">{escape(x.label)}</text>')
    parts.append(f'<text transform="translate(11 130) rotate(-90)">{escape(y.label)}</text>')
    for i, line in enumerate(lines):
        colour = COLOURS[i % len(COLOURS)]
        xy = zip(x.place(line.x, _LEFT, _RIGHT), y.place(line.y, _BOTTOM, _TOP), strict=True)
        points = " ".join(f"{a:.1f},{b:.1f}" for a, b in xy)
        parts.append(f'<polyline stroke="{colour}" points="{points}"/>')
        legend.append(f'<span style="border-color:{colour}">{escape(line.name)}</span>')
    return (
        f"<figure><figcaption>{escape(title)}</figcaption>"
        f'<svg viewBox="0 0 430 294" role="img" aria-label="{escape(title)}">{"".join(parts)}</svg>'
        f'<p class="legend">{"".join(legend)}</p></figure>'
    )
