"""One round of the loop: collect answers, retrain, choose questions and ask them.

``annotate``, ``--watch``, ``demo`` and ``simulate`` all run :func:`run_round`.
"""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from partialab.errors import PartialabError, UsageError
from partialab.labels.questions import REVIEW, in_order
from partialab.project.annotators.protocol import Annotator, OpenQueue, ask, collect
from partialab.project.loop import selection
from partialab.project.loop.machine_turn import ask_machines
from partialab.project.loop.pricing import pricing
from partialab.project.loop.team import awaiting_second
from partialab.project.machines.options import check_limits
from partialab.project.machines.running import runnable
from partialab.project.models.evaluation import score_on_best
from partialab.project.models.learner import Learner
from partialab.project.models.training import Trained
from partialab.project.workspace import Workspace
from partialab.sampling.planning import Request
from partialab.store import corpus, queues
from partialab.studio.server import ServerInfo

Stop = Literal["total-budget", "target-f1", "nothing-left", "interrupted"]

FEWEST_GOLD_SPANS = 30
"""With fewer, a score could reach any target by luck."""


@dataclass(frozen=True)
class RoundOptions:
    """What to ask, and when to stop. ``total`` is in seconds of cost, for the whole project."""

    request: Request
    costs: str | None = None
    total: float | None = None
    target_f1: float | None = None
    overlap: float = 0.0
    """The share of the questions that two people answer."""

    max_spend: float | None = None
    """The money that the machines may spend. With None, they are not run."""

    def __post_init__(self) -> None:
        check_limits(None, self.max_spend)
        if self.target_f1 is not None and not 0 < self.target_f1 <= 1:
            raise UsageError(f"Invalid target F1 {self.target_f1:g}. Give a fraction such as 0.75.")


@dataclass(frozen=True)
class Round:
    """What ``annotate`` did. ``projects`` and ``links`` are by kind of question."""

    pulled: int = 0
    asked: int = 0
    open_questions: dict[str, int] = field(default_factory=dict)
    """By kind, starting with the one that is most useful to answer."""

    projects: dict[str, int] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    trained: Trained | None = None
    stopped: Stop | None = None
    """Why no more will be asked, if that is so."""

    files: dict[str, int] = field(default_factory=dict)
    """The task files that were written, with their numbers of tasks."""

    login: ServerInfo | None = field(default=None, repr=False)
    """The private server's account, if that server was used. It is not in :meth:`as_dict`."""

    voted: int = 0
    spent: float = 0.0
    """The sentences that machines answered, and the money that this cost."""

    queues: list[OpenQueue] = field(default_factory=list)
    """The Label Studio projects that have open questions, in the order in which to answer them."""

    @property
    def first(self) -> str | None:
        """The kind whose Label Studio project to open first."""
        return next(iter(self.open_questions), None)

    def as_dict(self) -> dict[str, Any]:
        """The round as JSON values."""
        values = {key: value for key, value in vars(self).items() if key != "login"}
        trained = self.trained.as_dict() if self.trained else None
        open_queues = [asdict(queue) for queue in self.queues]
        return {**values, "trained": trained, "first": self.first, "queues": open_queues}


def run_round(
    space: Workspace, annotator: Annotator, learner: Learner, options: RoundOptions
) -> Round:
    """Store the annotator's answers, retrain if the labels have changed, and ask more.

    With ``max_spend``, the machines answer before people are asked.
    """
    with space.exclusive():
        pulled = collect(space, annotator).pulled
        trained = learner.update()
        reached = _reached_target(space, learner, trained, options.target_f1)
        voted, spent = 0, 0.0
        if options.max_spend is not None and not reached:
            work = ask_machines(space, learner, options.max_spend)
            voted, spent = work.answered, work.spent
            if work.answered or work.failed:
                trained = learner.update() or trained
                reached = _reached_target(space, learner, trained, options.target_f1)
        stopped = "target-f1" if reached else _plan(space, learner, options)
        sent = ask(space, annotator)
        waiting = open_by_queue(space)
    done = Round(pulled, open_questions=waiting, trained=trained, stopped=stopped, **vars(sent))
    return replace(done, voted=voted, spent=spent)


def check_ready(space: Workspace, options: RoundOptions) -> None:
    """Raise the errors that would otherwise appear only after a server had been installed."""
    space.costs(options.costs)
    with space.database.transaction() as connection:
        if not corpus.has_pool(connection):
            raise PartialabError("There is no text to ask about. Run `partialab import FILE`.")
    if options.max_spend is not None and not runnable(space):
        raise UsageError(
            "--max-spend needs a machine to run. Add one with `partialab machine add`."
        )
    if not space.schema().facets:
        space.progress.warn(
            "The project has no types, so annotators only mark spans. "
            "To add types, run `partialab init --types a,b`."
        )


def open_by_queue(space: Workspace) -> dict[str, int]:
    """How many questions of each kind wait: reviews first, then by the best question's value."""
    with space.database.transaction() as connection:
        waiting = queues.questions_in(connection, queues.WAITING)
    values = {
        kind: [each.question.value for each in waiting if each.queue_kind == kind]
        for kind in in_order([each.queue_kind for each in waiting])
    }
    order = sorted(values, key=lambda kind: (kind != REVIEW, -max(values[kind])))
    return {kind: len(values[kind]) for kind in order}


def _reached_target(
    space: Workspace, learner: Learner, trained: Trained | None, target: float | None
) -> bool:
    if target is None or learner.tagger is None:
        return False
    scores = trained.scores if trained else score_on_best(space, learner.tagger)[1]
    return scores is not None and scores.spans.gold >= FEWEST_GOLD_SPANS and scores.f1 >= target


def _plan(space: Workspace, learner: Learner, options: RoundOptions) -> Stop | None:
    """Store the next questions. Returns the reason if there are none left to ask or answer."""
    prices, request = pricing(space, options.costs), options.request
    if options.total is not None:
        if prices.cost >= options.total:
            return "total-budget"
        owed = sum(each.question.cost for each in awaiting_second(prices.answers))
        request = replace(request, budget=min(request.budget, options.total - prices.cost - owed))
    chosen = selection.select(space, learner, request, prices, options.overlap)
    selection.store_selection(space, chosen)
    if chosen.questions or selection.open_costs(space):
        return None
    return "total-budget" if request.budget < options.request.budget else "nothing-left"
