"""The report of a simulation, from its summary."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np

from partialab.labels.questions import QUESTION_KINDS
from partialab.reports.charts import GREY, PALETTE, Curve, curves_chart, mix_chart
from partialab.reports.pages import render
from partialab.units import counted, duration

Json = Mapping[str, Any]

# A ratio this close to 1 is not worth changing one's workflow for.
_WORTHWHILE = 1.05


def simulation_page(summary: Json) -> str:
    """The answer in words for the first cost model, then the evidence for each."""
    kind_colours: dict[str, str] = dict(zip(QUESTION_KINDS, PALETTE, strict=False))
    sections = []
    for name, result in summary["results"].items():
        policies = result["policies"]
        colours = {**dict(zip(policies, cycle(PALETTE))), "random": GREY}
        hours = [budget / 3600 for budget in result["budgets"]]
        curves = [
            Curve(
                colours[policy],
                hours,
                found["f1"],
                np.subtract(found["f1"], found["f1_margin"]).tolist(),
                np.add(found["f1"], found["f1_margin"]).tolist(),
            )
            for policy, found in policies.items()
        ]
        flat = all(price["rate"] == 1 for price in result["costs"]["prices"].values())
        sections.append(
            {
                **result,
                "name": name,
                "answer": answer(result, summary["seeds"]),
                "cheap": cheap_verdict(result),
                "colours": colours,
                "curves": curves_chart(
                    curves, "Annotator hours" + ("" if flat else " at full rate")
                ),
                "mixes": {
                    policy: mix_chart(found["spent"], kind_colours)
                    for policy, found in policies.items()
                    if _asks_cheaply(found)
                },
            }
        )
    return render("simulation.html", summary=summary, sections=sections, kinds=kind_colours)


def answer(result: Json, seeds: int) -> str:
    """Which policy, how many hours to which F1, and how sure that is."""
    policies = result["policies"]
    rivals = {name: found for name, found in policies.items() if name != "random"}
    name = max(rivals, key=lambda policy: rivals[policy]["saving"], default="random")
    best = policies[name]
    reached = [level for level in best["levels"] if level["how"] != "extrapolated"]
    if best["saving"] < _WORTHWHILE or not reached:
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
        f"Over three levels of F1, random selection cost {best['saving']:.2f} times as much"
    )
    if best["saving_interval"] is None:
        return f"{text}. One seed cannot say how sure that is: run at least three."
    low, high = best["saving_interval"]
    doubt = (
        "" if low > 1 else " That includes no saving at all, so more seeds are needed to be sure."
    )
    return f"{text} (95% interval {low:.2f} to {high:.2f}, from {seeds} seeds).{doubt}"


def cheap_verdict(result: Json) -> str | None:
    """Whether mixing in cheap questions beat full ones alone. None if no policy could mix them."""
    policies = result["policies"]
    mixer = next((name for name in ("coverage", "fixed-mix") if name in policies), None)
    if mixer is None:
        return None
    if not _asks_cheaply(policies[mixer]):
        return f"Cheap questions do not pay here: {mixer} asked only full ones."
    plain = [name for name, found in policies.items() if not _asks_cheaply(found)]
    rival = max(plain, key=lambda name: policies[name]["saving"])
    mixed, full = policies[mixer]["saving"], policies[rival]["saving"]
    figures = f"{mixer} saved {mixed:.2f} times, and {rival}, with full questions only, {full:.2f}."
    if mixed < _WORTHWHILE * full:
        return f"Cheap questions do not pay here: {figures}"
    interval = policies[mixer]["saving_interval"]
    if interval is None or interval[0] <= full:
        return f"Cheap questions seem to pay here, within the noise of the seeds: {figures}"
    return f"Cheap questions pay here: {figures}"


def _asks_cheaply(found: Json) -> bool:
    return any(kind != "full" for spent in found["spent"] for kind in spent)


def _amount(cost: float, result: Json) -> str:
    rate = result["costs"]["hourly_rate"]
    money = "" if rate is None else f" ({cost / 3600 * rate:,.2f} at {rate:g} an hour)"
    return duration(cost) + money
