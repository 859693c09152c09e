"""One turn of the live loop: pull, retrain, choose and ask."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from partialab.errors import PartialabError, UsageError
from partialab.labels.questions import QUEUE_KINDS
from partialab.project.annotators import task_files
from partialab.project.annotators.label_studio import Server
from partialab.project.annotators.sync import Exchange
from partialab.project.loop import selection as selecting
from partialab.project.loop.pricing import pricing
from partialab.project.loop.team import awaiting_second
from partialab.project.models import training
from partialab.project.models.evaluation import score_on_best
from partialab.project.workspace import Workspace
from partialab.sampling.planning import Request
from partialab.store import corpus, queues
from partialab.studio.server import ServerInfo

Stop = Literal["total-budget", "target-f1", "nothing-left", "interrupted"]

FEWEST_GOLD_SPANS = 30
"""On fewer, a score could reach any target by luck."""


@dataclass(frozen=True)
class Terms:
    """What to ask, and when to stop. ``total`` is in seconds of cost, for the whole project."""

    request: Request
    costs: str | None = None
    device: str = "auto"
    total: float | None = None
    target_f1: float | None = None

    def __post_init__(self) -> None:
        if self.target_f1 is not None and not 0 < self.target_f1 <= 1:
            raise UsageError(f"A target F1 is a fraction such as 0.75, not {self.target_f1:g}.")


@dataclass(frozen=True)
class Round:
    """What ``annotate`` did. ``projects`` and ``links`` are by kind of question."""

    pulled: int = 0
    asked: int = 0
    open_questions: dict[str, int] = field(default_factory=dict)
    """By kind, beginning with the one that is most worth answering."""

    projects: dict[str, int] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    trained: training.Trained | None = None
    stopped: Stop | None = None
    """Why no more will be asked, if that is so."""

    files: dict[str, int] = field(default_factory=dict)
    """The task files that were written, with their numbers of tasks."""

    login: ServerInfo | None = field(default=None, repr=False)
    """The private server's account, if that server was used. It is not in :meth:`as_dict`."""

    @property
    def first(self) -> str | None:
        """The kind whose project to open first."""
        return next(iter(self.open_questions), None)

    def as_dict(self) -> dict[str, Any]:
        """The round as JSON values."""
        values = {key: value for key, value in vars(self).items() if key != "login"}
        trained = self.trained.as_dict() if self.trained else None
        return {**values, "trained": trained, "first": self.first}


def check_ready(space: Workspace, terms: Terms) -> None:
    """Raise now whatever would otherwise wait for a server to be installed."""
    pricing(space, terms.costs)
    with space.database.transaction() as connection:
        if not corpus.has_pool(connection):
            raise PartialabError("There is no text to ask about. Run `partialab import FILE`.")
        typed = bool(space.schema(connection).facets)
    if not typed:
        space.progress.warn(
            "The project has no types, so annotators only mark spans. "
            "To have them typed, run `partialab init --types a,b`."
        )


def on_server(space: Workspace, terms: Terms, server: Server) -> Round:
    """A round whose questions go to ``server``."""
    with space.exclusive():
        exchange = Exchange(space, server)
        pulled = exchange.pull().pulled
        done = _plan(space, terms)
        asked = exchange.push()
        projects = {str(kind): project for kind, project in exchange.projects.items()}
        return replace(
            done,
            pulled=pulled,
            asked=asked,
            open_questions=open_by_queue(space),
            projects=projects,
            links={kind: server.studio.link(project) for kind, project in projects.items()},
            login=server.private,
        )


def to_folder(space: Workspace, terms: Terms, folder: Path) -> Round:
    """A round whose questions are written to files."""
    with space.exclusive():
        done = _plan(space, terms, overlap=0)
        files = task_files.write_tasks(space, folder)
        return replace(
            done, asked=sum(files.values()), open_questions=open_by_queue(space), files=files
        )


def open_by_queue(space: Workspace) -> dict[str, int]:
    """How many questions wait in each queue: reviews, then by the worth of their best question."""
    with space.database.transaction() as connection:
        waiting = queues.questions_in(connection, queues.WAITING)
    values = {
        kind: held
        for kind in QUEUE_KINDS
        if (held := [each.question.value for each in waiting if each.queue_kind == kind])
    }
    order = sorted(values, key=lambda kind: (kind != "review", -max(values[kind])))
    return {kind: len(values[kind]) for kind in order}


def _plan(space: Workspace, terms: Terms, overlap: float | None = None) -> Round:
    """Retrain if need be, and record the next questions unless a goal has been reached."""
    tagger, trained = training.current_tagger(space, terms.device, save=True)
    if tagger and terms.target_f1 is not None:
        scores = trained.scores if trained else score_on_best(space, tagger)[1]
        if scores and scores.spans.gold >= FEWEST_GOLD_SPANS and scores.f1 >= terms.target_f1:
            return Round(trained=trained, stopped="target-f1")
    prices, request = pricing(space, terms.costs), terms.request
    if terms.total is not None:
        if prices.cost >= terms.total:
            return Round(trained=trained, stopped="total-budget")
        owed = sum(each.question.cost for each in awaiting_second(prices.spent))
        request = replace(request, budget=min(request.budget, terms.total - prices.cost - owed))
    selection = selecting.select(space, tagger, request, prices, terms.device, overlap=overlap)
    selecting.store_selection(space, selection)
    if selection.questions or selecting.open_costs(space):
        return Round(trained=trained)
    capped = request.budget < terms.request.budget
    return Round(trained=trained, stopped="total-budget" if capped else "nothing-left")
