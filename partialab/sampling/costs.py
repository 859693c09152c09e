"""What a question costs: ``open + per_token x tokens + mark x spans + choose x types``."""

import math
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from partialab.errors import PartialabError, UsageError
from partialab.labels.questions import QUESTION_KINDS
from partialab.sampling.question_types import Work, question_kinds, question_type


@dataclass(frozen=True)
class Price:
    """The seconds for each part of answering one kind of question, and the cost of a second."""

    open: float
    per_token: float
    mark: float
    choose: float
    rate: float = 1.0

    def seconds(self, work: Work) -> float:
        """The clock time of an answer."""
        marking = self.mark * work.marks + self.choose * work.choices
        return self.open + self.per_token * work.tokens + marking


@dataclass(frozen=True)
class Costs:
    """A price for each kind of question. ``hourly_rate`` is money per hour of cost."""

    name: str
    prices: Mapping[str, Price]
    hourly_rate: float | None = None

    def cost(self, kind: str, work: Work) -> float:
        """The clock time of an answer, times the rate of its kind."""
        return self.prices[kind].seconds(work) * self.prices[kind].rate

    def as_dict(self) -> dict[str, Any]:
        """The prices and the hourly rate as JSON values."""
        prices = {kind: asdict(price) for kind, price in self.prices.items()}
        return {"name": self.name, "prices": prices, "hourly_rate": self.hourly_rate}


def _preset(name: str, reading: Price, glance: Price, *, marking_rate: float = 1.0) -> Costs:
    """Marking a sentence takes close ``reading``, and the other kinds take only a ``glance``."""
    prices = dict.fromkeys(QUESTION_KINDS, glance)
    prices.update({"full": reading, "segmentation": replace(reading, rate=marking_rate)})
    return Costs(name, prices)


_READING, _GLANCE = Price(4, 0.5, 2, 2), Price(2.8, 0.11, 2, 2)
PRESETS = {
    costs.name: costs
    for costs in (
        _preset("default", _READING, _GLANCE),
        _preset("entities", Price(2.5, 0.11, 2, 1), Price(2.8, 0.11, 2, 1)),
        _preset("same-reading", _READING, _READING),
        _preset("two-tier", _READING, _GLANCE, marking_rate=0.25),
    )
}


def costs_named(
    name: str, own: Mapping[str, Any] | None = None, *, hourly_rate: float | None = None
) -> Costs:
    """A preset, or one of the user's ``own``: the ``[costs.NAME]`` tables of partialab.toml."""
    own = own or {}
    if name in own:
        return replace(_own_costs(name, own[name]), hourly_rate=hourly_rate)
    if name not in PRESETS:
        raise UsageError(
            f"Unknown cost preset {name!r}. Choose from {', '.join([*PRESETS, *own])}, "
            f"or define [costs.{name}] in partialab.toml."
        )
    return Costs(name, _prices(name), hourly_rate)


def _prices(preset: str) -> dict[str, Price]:
    """A preset's price for every installed kind of question."""
    known = PRESETS[preset].prices
    return {k: known.get(k) or known[question_type(k).priced_like] for k in question_kinds()}


def _own_costs(name: str, table: Any) -> Costs:
    where = f"partialab.toml, [costs.{name}]"
    if not isinstance(table, Mapping):
        raise PartialabError(f"{where} must be a table of seconds, such as `open = 3`.")
    base = table.get("base", "default")
    if not isinstance(base, str) or base not in PRESETS:
        raise PartialabError(f"{where}: base must be one of {', '.join(PRESETS)}.")
    prices = _prices(base)
    shared = {key: value for key, value in table.items() if key not in ("base", *prices)}
    known = [field.name for field in fields(Price)]
    for kind, price in prices.items():
        if not isinstance(table.get(kind, {}), Mapping):
            raise PartialabError(f"{where}: write {kind} as a table: {kind} = {{ open = 3 }}.")
        changes = {**shared, **table.get(kind, {})}
        for key, value in changes.items():
            if key not in known:
                raise PartialabError(f"{where}: unknown key {key!r}. Use {', '.join(known)}.")
            if type(value) not in (int, float) or not 0 <= value < math.inf:
                raise PartialabError(f"{where}: {key} must be a number, 0 or more, not {value!r}.")
        prices[kind] = replace(price, **changes)
        if not prices[kind].rate * (prices[kind].open + prices[kind].per_token):
            raise PartialabError(f"{where}: a {kind} question would be free. Raise open or rate.")
    return Costs(name, prices)


_UNITS = {"s": 1, "m": 60, "h": 3600}
_AMOUNT = r"(\d+(?:\.\d*)?|\.\d+)\s*"


def parse_budget(budget: str | float, *, whole: float | None = None) -> float:
    """Seconds from ``90s``, ``30m``, ``1h30m`` or a number, or from ``30%`` of a ``whole``."""
    if isinstance(budget, str):
        text = budget.strip().lower()
        if whole is not None and (share := re.fullmatch(_AMOUNT + "%", text)):
            seconds = float(share[1]) / 100 * whole
        elif re.fullmatch(rf"(?:{_AMOUNT}(?:s|sec|m|min|h)\s*)+", text):
            seconds = sum(float(n) * _UNITS[u] for n, u in re.findall(_AMOUNT + "([smh])", text))
        else:
            seconds = 0
    else:
        seconds = budget
    if not 0 < seconds < math.inf:
        shares = "" if whole is None else ", or a share such as 30%"
        raise UsageError(f"Invalid budget {budget!r}. Give a time such as 90s, 30m or 2h{shares}.")
    return float(seconds)
