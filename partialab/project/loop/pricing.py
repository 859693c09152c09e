"""What this project's questions cost, and how much time has gone into them."""

from collections.abc import Sequence
from dataclasses import dataclass

from partialab.project.workspace import Workspace
from partialab.sampling.costs import Costs
from partialab.sampling.question_types import work_of
from partialab.sampling.timing import Timing, learn_costs
from partialab.store.answers import StoredAnswer, current_answers


@dataclass(frozen=True)
class Pricing:
    """The assumed costs, those learned from the annotators' timings, and the timings."""

    assumed: Costs
    learned: Costs
    timings: Sequence[Timing]
    answers: Sequence[StoredAnswer] = ()

    def of_kind(self, kind: str) -> list[Timing]:
        """The answers to one kind of question."""
        return [timing for timing in self.timings if timing.kind == kind]

    @property
    def untimed(self) -> list[str]:
        """The kinds whose price is still mostly an assumption, once any kind has been timed."""
        counts = {
            kind: sum(timing.usable(self.learned) for timing in self.of_kind(kind))
            for kind in self.learned.prices
        }
        return [kind for kind, count in counts.items() if count < 5] if any(counts.values()) else []

    @property
    def seconds(self) -> float:
        """The clock time spent. An idle or untimed answer counts as its expected time."""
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
    assumed = space.costs(name)
    with space.database.transaction() as connection:
        facets = len(space.schema(connection).facets)
        answers = current_answers(connection)
    timings = [timing for each in answers if (timing := timing_of(each, facets))]
    return Pricing(assumed, learn_costs(assumed, timings), timings, answers)


def timing_of(answer: StoredAnswer, facets: int) -> Timing | None:
    """An answer's work and time. None for a skip, or an answer that was rejected."""
    if answer.outcome not in ("label", "unsure"):
        return None
    question = answer.asked.question
    return Timing(question.kind, work_of(question, facets, answer.annotation), answer.seconds)
