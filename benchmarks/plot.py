"""Plots F1 against speed."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import matplotlib
from matplotlib.figure import Figure


class Point(NamedTuple):
    name: str
    pairs_per_second: float
    macro_f1: float
    is_relax: bool


def write_plot(points: Sequence[Point], path: Path) -> None:
    """Writes a scatter plot of `points` to `path`, as SVG."""
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, rate, f1, is_relax in points:
        axes.plot(rate, f1, "o" if is_relax else "s", color="tab:blue" if is_relax else "tab:gray")
        axes.annotate(name, (rate, f1), xytext=(6, -3), textcoords="offset points", fontsize=9)
    max_rate = max(point.pairs_per_second for point in points)
    axes.set(xlabel="Pairs a second", ylabel="Test macro F1", xlim=(0, 1.3 * max_rate))
    axes.margins(y=0.15)
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
