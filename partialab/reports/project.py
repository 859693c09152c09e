"""The report of a live project, from its facts."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from partialab.reports.charts import PALETTE, Curve, curves_chart
from partialab.reports.pages import render


def project_page(facts: Mapping[str, Any]) -> str:
    """Time spent, the score with its interval, measured costs, and what the next hour buys."""
    curves = [
        Curve(
            colour,
            [point["cost"] / 3600 for point in points],
            [point["f1"] for point in points],
            [point["low"] for point in points],
            [point["high"] for point in points],
            dashed=dashed,
        )
        for points, colour, dashed in (
            (facts["curve"], PALETTE[0], False),
            (facts["forecast"]["curve"] if facts["forecast"] else [], PALETTE[1], True),
        )
        if points
    ]
    chart = curves_chart(curves, "Hours of labels trained on") if curves else None
    return render("project.html", facts=facts, chart=chart, palette=PALETTE)
