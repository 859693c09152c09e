"""The methods of a project that deal with annotators."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from partialab.errors import PartialabError
from partialab.project import learning, selecting
from partialab.project.answering import Pulled
from partialab.project.connecting import connect, has_tasks
from partialab.project.exchange import Exchange
from partialab.project.pricing import pricing
from partialab.project.status import Status, status
from partialab.project.workspace import Workspace
from partialab.sampling.planning import Request

if TYPE_CHECKING:
    from partialab.studio.server import ServerInfo


@dataclass(frozen=True)
class Round:
    """What ``annotate`` did. ``projects`` and ``links`` are by kind of question."""

    pulled: int
    asked: int
    open_questions: dict[str, int]
    projects: dict[str, int]
    links: dict[str, str]
    trained: learning.Trained | None
    login: ServerInfo | None = field(default=None, repr=False)
    """The private server's account, if that server was used. It is not in :meth:`as_dict`."""

    def as_dict(self) -> dict[str, Any]:
        """The round as JSON values."""
        values = {key: value for key, value in vars(self).items() if key != "login"}
        return {**values, "trained": self.trained.as_dict() if self.trained else None}


class AskingMethods:
    """Part of :class:`Project`."""

    _space: Workspace

    def status(self) -> Status:
        """What is stored, asked and spent, the model's score, and what to do next."""
        return status(self._space)

    def select(
        self,
        budget: str | float = "20m",
        *,
        policy: str = "coverage",
        questions: Sequence[str] | None = None,
        costs: str | None = None,
        device: str = "auto",
        seed: int = 0,
    ) -> selecting.Selection:
        """What :meth:`annotate` would ask now, had it no answers to pull. Nothing is stored."""
        request = Request.of(budget, policy, questions, seed)
        prices = pricing(self._space, costs)
        tagger, _ = learning.current_tagger(self._space, device, save=False)
        return selecting.select(self._space, tagger, request, prices, device)

    def annotate(
        self,
        budget: str | float = "20m",
        *,
        policy: str = "coverage",
        questions: Sequence[str] | None = None,
        costs: str | None = None,
        url: str | None = None,
        api_key: str | None = None,
        device: str = "auto",
        seed: int = 0,
    ) -> Round:
        """Pull answers, retrain on any new ones, and top the open questions up to ``budget``."""
        space = self._space
        request = Request.of(budget, policy, questions, seed)
        pricing(space, costs)  # a wrong name should not wait for a server to be installed
        before = self.status()
        if not before.splits["pool"]:
            raise PartialabError("There is no text to ask about. Run `partialab import FILE`.")
        if not before.facets:
            space.progress.warn(
                "The project has no types, so annotators only mark spans. "
                "To have them typed, run `partialab init --types a,b`."
            )
        with space.exclusive():
            server = connect(space, url, api_key)
            exchange = Exchange(space, server)
            pulled = exchange.pull()
            tagger, trained = learning.current_tagger(space, device, save=True)
            selection = selecting.select(space, tagger, request, pricing(space, costs), device)
            selecting.store_selection(space, selection)
            asked = exchange.push()
        projects = {str(kind): project for kind, project in exchange.projects.items()}
        links = {kind: server.studio.link(project) for kind, project in projects.items()}
        waiting = self.status().open_by_kind
        return Round(pulled.pulled, asked, waiting, projects, links, trained, server.private)

    def pull(self, *, url: str | None = None, api_key: str | None = None) -> Pulled:
        """Fetch new, edited and deleted answers."""
        with self._space.exclusive():
            if not has_tasks(self._space, url):
                return Pulled()
            return Exchange(self._space, connect(self._space, url, api_key)).pull()
