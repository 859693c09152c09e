"""What defines a run, what it yields, and the file that lets it be resumed."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from partialab.atomic import new_file
from partialab.model.settings import Settings
from partialab.project.config import Config
from partialab.sampling.costs import Costs
from partialab.sampling.planning import POLICIES, policy_kinds
from partialab.sampling.question_types import QUESTION_TYPES

ROUNDS = (0.02, 0.035, 0.05, 0.075, 0.10, 0.14, 0.20, 0.30)
"""Where rounds end, as shares of the cost of labelling everything in full."""

TIMED_ROUNDS = (1 / 16, 1 / 8, 1 / 4, 0.45, 0.7, 1.0)
"""Where rounds end, as shares of a budget that is given as a time."""


def round_budgets(budget: float, whole: float | None = None) -> tuple[float, ...]:
    """The cost at which each round ends. There are at least four rounds.

    ``whole`` is the cost of labelling everything, for a budget that is a share of it.
    """
    if whole is None:
        early = [share * budget for share in TIMED_ROUNDS[:-4] if share * budget >= 60]
        return (*early, *(share * budget for share in TIMED_ROUNDS[-4:]))
    shares = (*ROUNDS, 0.45, 0.65)
    ends = [share * whole for share in shares if share * whole < 0.95 * budget]
    return (*(ends if len(ends) >= 3 else [budget / 4, budget / 2, 3 * budget / 4]), budget)


def source_digest() -> str:
    """Changes with the code that a run depends on, so that an older one is never resumed."""
    package = Path(__file__).parent.parent
    parts = ("crf", "labels", "model", "project", "sampling", "simulation", "store")
    files = sorted(file for part in parts for file in (package / part).rglob("*.py"))
    analysis = ("fitted_saving.py", "savings.py", "summary.py")  # these only read finished runs
    files = [file for file in files if file not in [package / "simulation" / a for a in analysis]]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


@dataclass(frozen=True)
class Run:
    """One policy under one cost model with one seed."""

    policy: str
    costs: Costs
    seed: int
    budgets: tuple[float, ...]
    settings: Settings
    noise: float = 0.0
    questions: tuple[str, ...] | None = None
    holdout_share: float = Config.holdout_share
    goal: str = "model"
    alone: Literal["people", "machine"] | None = None
    """Who works without the other, if the task has a machine."""

    @property
    def name(self) -> str:
        """What tables call it."""
        return f"{self.alone} alone" if self.alone else self.policy

    def key(self, inputs: str) -> str:
        """A name for everything that decides the result. ``inputs`` is code, data and encoder.

        Cost models that agree on the kinds that a policy asks give it the same run.
        """
        kinds = policy_kinds(self.policy, self.questions)
        prices = [(kind, self.costs.prices[kind]) for kind in kinds]
        parts = [POLICIES.plugins[self.policy], *(QUESTION_TYPES.plugins[kind] for kind in kinds)]
        code = [part.fingerprint() for part in parts]
        facts = (inputs, code, prices, self.budgets, self.settings, self.noise, self.holdout_share)
        digest = hashlib.sha256(repr((facts, self.goal, self.alone)).encode()).hexdigest()
        name = re.sub(r"[^\w-]", "_", self.name)  # a plugin's name may not suit a file
        return f"{name}-{self.seed}-{digest[:12]}"


@dataclass(frozen=True)
class Point:
    """The end of a round. ``cost`` and ``seconds`` are totals; the last two are this round's."""

    cost: float
    seconds: float
    f1: float
    precision: float
    recall: float
    segmentation_f1: float
    per_type: dict[str, float]
    questions: dict[str, int]
    spent: dict[str, float]


def save_points(path: Path, points: Sequence[Point]) -> None:
    """Save a finished run."""
    with new_file(path) as stream:
        json.dump([asdict(point) for point in points], stream)


def load_points(path: Path) -> list[Point] | None:
    """A finished run, or None if there is no readable one."""
    try:
        return [Point(**point) for point in json.loads(path.read_text(encoding="utf-8"))]
    except (OSError, ValueError, TypeError):
        return None
