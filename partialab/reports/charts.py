"""Charts as inline SVG. They contain no user text, because the legends are in the page's HTML."""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's palette, which stays distinct under colour blindness.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#f0e442", "#000000")
GREY = "#666666"

_TICK_MINUTES = (0.25, 0.5, 1, 2, 4, 8, 15, 30, *(60 * 2**n for n in range(12)))

_STYLE: dict[str, object] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "partialab",
    "font.size": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
}


@dataclass(frozen=True)
class Curve:
    """A learning curve: F1 against hours, with the bounds of its band or error bars."""

    colour: str
    hours: Sequence[float]
    f1: Sequence[float]
    low: Sequence[float]
    high: Sequence[float]
    dashed: bool = False


def curves_chart(curves: Sequence[Curve], x_label: str) -> Markup:
    """Plot learning curves. The axis fits the lines, so a very wide band may be cut off."""
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        axes = _axes(x_label, "F1", height=3.6)
        for curve in curves:
            axes.fill_between(
                curve.hours, curve.low, curve.high, color=curve.colour, alpha=0.12, lw=0
            )
            style = "--" if curve.dashed else "-o"
            axes.plot(curve.hours, curve.f1, style, color=curve.colour, markersize=3.5)
        scores = np.concatenate([curve.f1 for curve in curves])
        edges = np.concatenate([[*curve.low, *curve.high] for curve in curves])
        low, high = max(edges.min(), scores.min() - 0.1), min(edges.max(), scores.max() + 0.1)
        axes.set_ylim(max(0, low - 0.01), min(1, high + 0.01))
        axes.set_xlim(left=0)
        return _svg(axes)


def comparison_chart(curves: Sequence[Curve], x_label: str) -> Markup:
    """Plot curves with thin error bars against log time, where a saving is a horizontal shift."""
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        axes = _axes(x_label, "F1", height=3.6)
        axes.set_xscale("log")
        for curve in curves:
            axes.vlines(curve.hours, curve.low, curve.high, color=curve.colour, alpha=0.6, lw=0.8)
            style = "--" if curve.dashed else "-o"
            axes.plot(curve.hours, curve.f1, style, color=curve.colour, markersize=3.5)
        first, last = axes.get_xlim()
        ticks = [each for each in _TICK_MINUTES if first <= each / 60 <= last]
        ticks = ticks if len(ticks) > 1 else [float(f"{60 * at:.2g}") for at in curves[0].hours]
        names = [f"{each:g} min" if each < 60 else f"{each / 60:g} h" for each in ticks]
        axes.set_xticks(np.divide(ticks, 60), names)
        axes.minorticks_off()
        return _svg(axes)


def mix_chart(rounds: Sequence[Mapping[str, float]], colours: Mapping[str, str]) -> Markup:
    """Plot the share of each round's cost that went to each kind of question, as stacked bars."""
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        axes = _axes("Round", "% of the round's cost", height=2.6)
        numbers = np.arange(1, len(rounds) + 1)
        totals = np.maximum([sum(spent.values()) for spent in rounds], 1e-9)
        below = np.zeros(len(rounds))
        for kind, colour in colours.items():
            shares = 100 * np.array([spent.get(kind, 0) for spent in rounds]) / totals
            axes.bar(numbers, shares, bottom=below, color=colour, width=0.7)
            below += shares
        axes.set_xticks(numbers)
        axes.set_ylim(0, 100)
        return _svg(axes)


def _axes(x_label: str, y_label: str, *, height: float) -> Axes:
    axes = Figure(figsize=(5.8, height), layout="constrained").add_subplot()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.grid(axis="y", color="#e4e4e4")
    return axes


def _svg(axes: Axes) -> Markup:
    figure, stream = axes.get_figure(root=True), io.StringIO()
    assert figure is not None
    figure.savefig(
        stream, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
    )
    svg = stream.getvalue()
    # Inline SVG needs no namespaces, and without them the page contains no URL at all.
    return Markup(re.sub(r' xmlns(:\w+)?="[^"]*"', "", svg[svg.index("<svg") :]))
