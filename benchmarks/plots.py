"""The plots in docs/images."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from partialab.reports.charts import GREY, PALETTE

IMAGES = Path(__file__).parent.parent / "docs" / "images"


@dataclass(frozen=True)
class Panel:
    """``lines`` holds each line's F1 as ``[seeds, places]``."""

    title: str
    x_label: str
    places: Sequence[float]
    lines: Mapping[str, Sequence[Sequence[float]]]


def plot(name: str, panels: Sequence[Panel], y_label: str) -> None:
    """Panels two abreast: each line's mean, in a band from its lowest seed to its highest."""
    columns = min(len(panels), 2)
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(4.8 * columns, 3.2 * rows), layout="constrained")
    for number, panel in enumerate(panels, start=1):
        axes = figure.add_subplot(rows, columns, number)
        colours = iter(PALETTE)
        for label, seeds in panel.lines.items():
            table, colour = 100 * np.array(seeds), GREY if "only" in label else next(colours)
            axes.plot(panel.places, table.mean(axis=0), "-o", color=colour, label=label, ms=3.5)
            axes.fill_between(
                panel.places, table.min(0), table.max(0), color=colour, alpha=0.12, lw=0
            )
        axes.set(xlabel=panel.x_label, ylabel=y_label)
        axes.set_title(panel.title, fontsize=10, loc="left")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, fontsize=8, loc="upper center", ncols=5, columnspacing=1)
        low, high = axes.get_ylim()
        axes.set_ylim(low, high + 0.12 * (high - low))  # room for the legend
    figure.savefig(IMAGES / f"{name}.png", dpi=100)
