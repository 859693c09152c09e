"""What a simulation shows, in words for the report and the terminal. Noise is never a finding."""

from collections.abc import Mapping
from typing import Any, Literal

from partialab.units import counted, duration

Json = Mapping[str, Any]
Finding = Literal["better", "worse", "within the noise", "too few seeds", "not comparable"]

_MIN_SEEDS = 3
_WIDEST = 5
"""An interval around 1 whose ends are further apart than this factor says nothing."""


def finding(ratio: Json, seeds: int) -> Finding:
    """What a fitted saving of one policy against another shows."""
    if ratio["extrapolated"]:
        return "not comparable"
    if seeds < _MIN_SEEDS:
        return "too few seeds"
    if ratio["low"] > 1:
        return "better"
    if ratio["high"] < 1:
        return "worse"
    return "too few seeds" if ratio["high"] > _WIDEST * ratio["low"] else "within the noise"


def saving_cells(result: Json, policy: str, seeds: int) -> tuple[str, str]:
    """A policy's fitted saving and its interval for a table, or why there is none."""
    if policy not in result["policies"]:
        return "", ""
    if policy == "random":
        return "1.00", ""
    ratio = result["policies"][policy]["against"]["random"]
    found = finding(ratio, seeds)
    if found == "not comparable":
        return "", found
    return f"{ratio['value']:.2f}", found if found == "too few seeds" else _range(ratio)


def verdicts(result: Json, seeds: int) -> list[str]:
    """The paragraphs that sum up the results under one cost model."""
    said = machine_verdict(result), answer(result, seeds), cheap_verdict(result, seeds)
    return [text for text in said if text]


def answer(result: Json, seeds: int) -> str:
    """The recommendation. A policy gets it only if the interval of its saving lies above 1."""
    policies = result["policies"]
    ratios = {name: policies[name]["against"]["random"] for name in policies if name != "random"}
    reached = (
        f"Labelling random sentences in full reached F1 {policies['random']['f1'][-1]:.2f} in "
        f"{_amount(result['budgets'][-1], result)}"
    )
    if not ratios:
        return f"{reached}, as a mean over {counted(seeds, 'seed')}."
    found = {name: finding(ratio, seeds) for name, ratio in ratios.items()}
    rank = {name: {"better": 0, "not comparable": 2}.get(found[name], 1) for name in ratios}
    best, *others = sorted(ratios, key=lambda name: (rank[name], -ratios[name]["value"]))
    against_random = _compare(result, best, "random", seeds)
    if found[best] != "better":
        unsure = found[best] in ("within the noise", "too few seeds")
        more = f" To narrow it down, run again with --seeds {max(10, 2 * seeds)}." if unsure else ""
        return f"No policy clearly beat random selection here. {against_random}{more} {reached}."
    needed = _amount(result["budgets"][-1] / ratios[best]["value"], result)
    text = f"Use {best}. {against_random} {reached}, which should take {best} about {needed}."
    # cheap_verdict compares coverage with coverage-full.
    rivals = [name for name in others if {name, best} != {"coverage", "coverage-full"}]
    return f"{text} {_compare(result, best, rivals[0], seeds)}" if rivals else text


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


def cheap_verdict(result: Json, seeds: int) -> str | None:
    """Whether cheap questions pay, judged only against the same policy without them."""
    policies = result["policies"]
    if "coverage" not in policies:
        return None
    if not uses_cheap_questions(policies["coverage"]):
        return "Cheap questions played no part here: coverage asked only full questions."
    if "coverage-full" not in policies:
        return (
            "To find out whether cheap questions pay off, run simulate with --policies "
            "coverage,coverage-full. The second is the same policy with full questions only."
        )
    leads = {"better": "Cheap questions pay off here.", "worse": "Cheap questions cost extra here."}
    found = finding(policies["coverage"]["against"]["coverage-full"], seeds)
    lead = leads.get(found, "These runs do not show whether cheap questions pay off.")
    return f"{lead} {_compare(result, 'coverage', 'coverage-full', seeds)}"


def uses_cheap_questions(found: Json) -> bool:
    """Whether a policy spent anything on a question that is not a full one."""
    return any(kind != "full" for spent in found["spent"] for kind in spent)


def _compare(result: Json, name: str, rival: str, seeds: int) -> str:
    ratio = result["policies"][name]["against"][rival]
    found = finding(ratio, seeds)
    if found == "not comparable":
        return (
            f"No saving of {name} over {rival} can be fitted, because the curves barely overlap or "
            "F1 hardly rises. Compare their F1 instead."
        )
    if found == "worse":
        return _compare(result, rival, name, seeds)
    noise = f"The difference between {name} and {rival} is within the noise"
    if found == "too few seeds":
        return (
            f"{noise}: the fitted saving is {ratio['value']:.2f}, but {counted(seeds, 'seed')} "
            f"{'is' if seeds == 1 else 'are'} too few for a useful interval."
        )
    interval = f"95% interval {_range(ratio)}, from {seeds} seeds"
    if found == "within the noise":
        return f"{noise}: the fitted saving is {ratio['value']:.2f} ({interval})."
    return (
        f"For the same F1, {rival} cost {ratio['value']:.2f} times as much as {name} ({interval})."
    )


def _range(ratio: Json) -> str:
    return f"{ratio['low']:.2f} to {ratio['high']:.2f}"


def _amount(cost: float, result: Json) -> str:
    rate = result["costs"]["hourly_rate"]
    money = "" if rate is None else f" ({cost / 3600 * rate:,.2f} at {rate:g} an hour)"
    return duration(cost) + money
