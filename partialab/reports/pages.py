"""The HTML reports of a project and of a simulation. Everything but the charts is escaped."""

import re
from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from partialab.labels.questions import QUESTION_KINDS, in_order
from partialab.reports.charts import GREY, PALETTE, Curve, comparison_chart, curves_chart, mix_chart
from partialab.reports.verdicts import Json, saving_cells, uses_cheap_questions, verdicts
from partialab.units import counted, duration, split_name


def render(template: str, **values: Any) -> str:
    """Render a whole page from ``templates/``."""
    environment = Environment(
        loader=PackageLoader("partialab.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(duration=duration, counted=counted, split_name=split_name)
    environment.filters["commands"] = _with_commands
    environment.filters["score"] = "{:.3f}".format
    return environment.get_template(template).render(**values)


def _with_commands(text: str) -> Markup:
    """A message for the terminal, with what it has in backticks set as code."""
    return Markup(re.sub("`([^`]*)`", r"<code>\1</code>", str(escape(text))))


def project_page(facts: Json) -> str:
    """The report of a project: time spent, scores, measured costs and a forecast."""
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
        if points and points[-1]["cost"]
    ]
    drawn = any(len(curve.hours) > 1 for curve in curves)
    chart = curves_chart(curves, "Hours of annotation in the training data") if drawn else None
    return render("project.html", facts=facts, chart=chart, palette=PALETTE)


def simulation_page(summary: Json) -> str:
    """The report of a simulation: a recommendation, then the results for each cost model."""
    kinds, seeds = kind_colours(summary["results"]), summary["seeds"]
    sections = []
    for name, result in summary["results"].items():
        policies = result["policies"]
        lines = policies | result.get("alone", {})
        coloured = (policy for policy in lines if policy != "random")
        colours = {**dict(zip(coloured, cycle(PALETTE))), "random": GREY}
        hours = [budget / 3600 for budget in result["budgets"]]
        errors = {policy: _standard_errors(found["f1_by_seed"]) for policy, found in lines.items()}
        curves = [
            Curve(
                colours[policy],
                hours,
                found["f1"],
                np.subtract(found["f1"], errors[policy]).tolist(),
                np.add(found["f1"], errors[policy]).tolist(),
                dashed=policy not in policies,
            )
            for policy, found in lines.items()
        ]
        one_rate = all(price["rate"] == 1 for price in result["costs"]["prices"].values())
        x_label = f"Annotator time{'' if one_rate else ' at the full pay rate'} (log scale)"
        # A flat stretch of the baseline's curve gives the same F1 level twice.
        levels = {f"{level['f1']:.3f}": i for i, level in enumerate(policies["random"]["levels"])}
        sections.append(
            {
                **result,
                "name": name,
                "verdicts": verdicts(result, seeds),
                "savings": {policy: saving_cells(result, policy, seeds) for policy in lines},
                "levels": levels,
                "errors": errors,
                "lines": lines,
                "colours": colours,
                "curves": comparison_chart(curves, x_label),
                "mixes": {
                    policy: mix_chart(found["spent"], kinds)
                    for policy, found in policies.items()
                    if uses_cheap_questions(found)
                },
            }
        )
    return render("simulation.html", summary=summary, sections=sections, kinds=kinds)


def kind_colours(results: Json) -> dict[str, str]:
    """A colour for each kind of question that was asked. A built-in kind's is always the same."""
    policies = [found for result in results.values() for found in result["policies"].values()]
    asked = [kind for found in policies for spent in found["spent"] for kind in spent]
    colours = zip(in_order([*QUESTION_KINDS, *asked]), cycle(PALETTE))
    return {kind: colour for kind, colour in colours if kind in asked}


def _standard_errors(by_seed: Sequence[Sequence[float]]) -> list[float]:
    """Of each round's mean. With few seeds, 95% intervals would cover the whole chart."""
    errors = np.std(by_seed, axis=0) / max(len(by_seed) - 1, 1) ** 0.5
    return list(errors)
