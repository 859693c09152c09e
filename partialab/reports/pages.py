"""The HTML reports of a project and of a simulation. Everything but the charts is escaped."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from partialab.labels.questions import QUESTION_KINDS, in_order
from partialab.reports.charts import GREY, PALETTE, Curve, curves_chart, mix_chart
from partialab.units import counted, duration, split_name

Json = Mapping[str, Any]

# A saving this close to 1 does not justify changing one's workflow.
_MIN_SAVING = 1.05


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
    environment.filters["score"] = "{:.3f}".format
    return environment.get_template(template).render(**values)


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
    kinds = kind_colours(summary["results"])
    sections = []
    for name, result in summary["results"].items():
        policies = result["policies"]
        lines = policies | result.get("alone", {})
        colours = {**dict(zip(lines, cycle(PALETTE))), "random": GREY}
        hours = [budget / 3600 for budget in result["budgets"]]
        curves = [
            Curve(
                colours[policy],
                hours,
                found["f1"],
                np.subtract(found["f1"], found["f1_margin"]).tolist(),
                np.add(found["f1"], found["f1_margin"]).tolist(),
                dashed=policy not in policies,
            )
            for policy, found in lines.items()
        ]
        one_rate = all(price["rate"] == 1 for price in result["costs"]["prices"].values())
        x_label = "Annotator hours" if one_rate else "Annotator hours at the full pay rate"
        sections.append(
            {
                **result,
                "name": name,
                "answer": answer(result, summary["seeds"]),
                "cheap": cheap_verdict(result),
                "together": machine_verdict(result),
                "lines": lines,
                "colours": colours,
                "curves": curves_chart(curves, x_label),
                "mixes": {
                    policy: mix_chart(found["spent"], kinds)
                    for policy, found in policies.items()
                    if _uses_cheap_questions(found)
                },
            }
        )
    return render("simulation.html", summary=summary, sections=sections, kinds=kinds)


def kind_colours(results: Json) -> dict[str, str]:
    """A colour for each built-in kind of question, and for any kind that a plugin asked."""
    policies = [found for result in results.values() for found in result["policies"].values()]
    asked = [kind for found in policies for spent in found["spent"] for kind in spent]
    return dict(zip(in_order([*QUESTION_KINDS, *asked]), cycle(PALETTE)))


def answer(result: Json, seeds: int) -> str:
    """The recommendation: which policy to use, what it saved, and the interval of that saving."""
    policies = result["policies"]
    rivals = {name: found for name, found in policies.items() if name != "random"}
    name = max(rivals, key=lambda policy: rivals[policy]["saving"], default="random")
    best = policies[name]
    reached = [level for level in best["levels"] if level["how"] != "extrapolated"]
    if best["saving"] < _MIN_SAVING or not reached:
        level = policies["random"]["levels"][-1]
        lead = "No policy clearly beat random selection here. " if rivals else ""
        return (
            f"{lead}Labelling random sentences in full reached F1 {level['f1']:.2f} in "
            f"{_amount(level['budget'], result)}, as a mean over {counted(seeds, 'seed')}."
        )
    level = reached[-1]
    text = (
        f"Use {name}. It reached F1 {level['f1']:.2f} in {_amount(level['budget'], result)} of "
        f"annotator time, where random selection needed {_amount(level['baseline'], result)}. "
        f"Averaged over three F1 targets, random selection cost {best['saving']:.2f} times as much"
    )
    if best["saving_interval"] is None:
        return f"{text}. For a confidence interval, run it with --seeds 3 or more."
    low, high = best["saving_interval"]
    caveat = "" if low > 1 else " The interval includes no saving, so run more seeds to be sure."
    return f"{text} (95% interval {low:.2f} to {high:.2f}, from {seeds} seeds).{caveat}"


def machine_verdict(result: Json) -> str | None:
    """What people and a machine reach together, and each alone. None if there is no machine."""
    if not (alone := result.get("alone")):
        return None
    name, both = next(iter(result["policies"].items()))
    people, machine = alone["people alone"]["f1"], alone["machine alone"]["f1"][-1]
    level = next((at for at, f1 in zip(result["budgets"], people, strict=True) if f1 >= machine), 0)
    matched = f"matched it within {_amount(level, result)}" if level else "did not match it"
    return (
        f"In {_amount(result['budgets'][-1], result)}, people and the machine together reached F1 "
        f"{both['f1'][-1]:.2f} with {name}, and people alone {people[-1]:.2f}. The machine alone "
        f"gave {machine:.2f}, and people alone {matched}."
    )


def cheap_verdict(result: Json) -> str | None:
    """Whether cheap questions beat full questions alone. None if no policy could ask them."""
    policies = result["policies"]
    mixer = next((name for name in ("coverage", "fixed-mix") if name in policies), None)
    if mixer is None:
        return None
    if not _uses_cheap_questions(policies[mixer]):
        return f"Cheap questions do not pay off here: {mixer} asked only full questions."
    plain = [name for name, found in policies.items() if not _uses_cheap_questions(found)]
    rival = max(plain, key=lambda name: policies[name]["saving"])
    mixed, full = policies[mixer]["saving"], policies[rival]["saving"]
    figures = f"the saving is {mixed:.2f} for {mixer} and {full:.2f} for {rival} (full questions)."
    if mixed < _MIN_SAVING * full:
        return f"Cheap questions do not pay off here: {figures}"
    interval = policies[mixer]["saving_interval"]
    if interval is None or interval[0] <= full:
        return (
            f"Cheap questions may pay off here, but the gap is within the seeds' noise: {figures}"
        )
    return f"Cheap questions pay off here: {figures}"


def _uses_cheap_questions(found: Json) -> bool:
    return any(kind != "full" for spent in found["spent"] for kind in spent)


def _amount(cost: float, result: Json) -> str:
    rate = result["costs"]["hourly_rate"]
    money = "" if rate is None else f" ({cost / 3600 * rate:,.2f} at {rate:g} an hour)"
    return duration(cost) + money
