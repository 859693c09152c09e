"""What this project's questions cost, and how much time has gone into them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from partialab.labels.questions import QUESTION_KINDS, QuestionKind
from partialab.project.workspace import Workspace
from partialab.sampling.costs import Costs, Work, costs_named
from partialab.sampling.timing import Timing, learn_costs
from partialab.store import answers


@dataclass(frozen=True)
class Pricing:
    """The assumed costs, those learned from the annotators' timings, and the timings."""

    assumed: Costs
    learned: Costs
    timings: Sequence[Timing]
    spent: Sequence[answers.Spent] = ()

    def of_kind(self, kind: QuestionKind) -> list[Timing]:
        """The answers to one kind of question."""
        return [timing for timing in self.timings if timing.kind == kind]

    @property
    def untimed(self) -> list[QuestionKind]:
        """The kinds whose price is still mostly an assumption, once any kind has been timed."""
        counts = {
            kind: sum(timing.usable(self.learned) for timing in self.of_kind(kind))
            for kind in QUESTION_KINDS
        }
        return [kind for kind, count in counts.items() if count < 5] if any(counts.values()) else []

    @property
    def seconds(self) -> float:
        """Clock time spent. An idle or untimed answer counts as the time that it should take."""
        return sum(timing.working_seconds(self.learned) for timing in self.timings)

    @property
    def cost(self) -> float:
        """That time, with each kind of question at its rate. Budgets are in this unit."""
        costs = self.learned
        return sum(t.working_seconds(costs) * costs.prices[t.kind].rate for t in self.timings)

    @property
    def money(self) -> float | None:
        """What that time cost, if there is an hourly rate."""
        rate = self.learned.hourly_rate
        return None if rate is None else self.cost / 3600 * rate


def pricing(space: Workspace, name: str | None = None) -> Pricing:
    """The costs named ``name`` or in partialab.toml, corrected by the answers so far."""
    config = space.config
    assumed = costs_named(name or config.cost_preset, config.costs, hourly_rate=config.hourly_rate)
    with space.database.transaction() as connection:
        facets = len(space.schema(connection).facets)
        spent = answers.spending(connection)
    timings = [timing for each in spent if (timing := timing_of(each, facets))]
    return Pricing(assumed, learn_costs(assumed, timings), timings, spent)


def timing_of(spent: answers.Spent, facets: int) -> Timing | None:
    """An answer's work and time. None for a skip, or an answer that was set aside."""
    if spent.outcome not in ("label", "unsure"):
        return None
    question = spent.asked.question
    work = Work.done(question.kind, len(question.sentence.tokens), facets, spent.annotation)
    return Timing(question.kind, work, spent.seconds)
