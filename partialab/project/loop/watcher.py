"""``annotate --watch``: keeping the queues filled for as long as people label."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from partialab.errors import StudioError
from partialab.project.annotators.protocol import Annotator, collect
from partialab.project.loop.pricing import pricing
from partialab.project.loop.rounds import Round, RoundOptions, open_by_queue, run_round
from partialab.project.loop.selection import open_costs
from partialab.project.models.learner import Learner
from partialab.project.workspace import Workspace
from partialab.store import votes
from partialab.units import counted, duration, score_text

# Training after every answer would keep a core busy for little gain. A round is due when this
# share of the queue has been answered, or when an answer has waited for this many polls.
_USED_UP = 0.25
_PATIENCE = 12


@dataclass
class Watcher:
    """Runs rounds as answers come in.

    The project is locked only while a poll or a round runs, so other commands can be used.
    """

    space: Workspace
    annotator: Annotator
    learner: Learner
    options: RoundOptions
    on_round: Callable[[Round], None] | None = None
    _total: Round = field(default_factory=Round)
    _queued: float = 0.0
    """The cost of the open questions after the last round."""

    _waited: int | None = None
    """The number of polls since the first change that the model has not seen."""

    _offline: bool = False
    _spent_before: float | None = None

    def run(self, interval: float) -> Round:
        """Go on until a goal is reached, nothing is left, or Ctrl-C. Returns the rounds' sum."""
        try:
            self._round()  # an error in the first round is not a restart, and is raised
            while not self._total.stopped:
                time.sleep(interval)
                try:
                    self._poll()
                except StudioError as error:
                    if not error.transient:
                        raise
                    if not self._offline:
                        self.space.progress.warn(f"{error} Waiting for it to come back.")
                    self._offline = True
        except KeyboardInterrupt:
            return replace(self._total, stopped="interrupted")
        return self._total

    def _round(self) -> None:
        done = run_round(self.space, self.annotator, self.learner, self._left())
        self._total = replace(
            done,
            pulled=self._total.pulled + done.pulled,
            asked=self._total.asked + done.asked,
            trained=done.trained or self._total.trained,
            voted=self._total.voted + done.voted,
            spent=self._total.spent + done.spent,
        )
        self._queued, self._waited = sum(open_costs(self.space)), None
        if self.on_round:
            self.on_round(done)
        self._show()

    def _left(self) -> RoundOptions:
        """``max_spend`` is for all rounds, even one that failed after the machines had run."""
        if (most := self.options.max_spend) is None:
            return self.options
        with self.space.database.transaction() as connection:
            spent = sum(each["spent"] for each in votes.totals(connection).values())
        if self._spent_before is None:
            self._spent_before = spent
        return replace(self.options, max_spend=min(most, max(0, most + self._spent_before - spent)))

    def _poll(self) -> None:
        """Collect answers, and run a round if one is due."""
        space, total = self.space, self.options.total
        with space.exclusive():
            pulled = collect(space, self.annotator)
        returned, self._offline = self._offline, False
        if returned:
            space.progress.note("Label Studio is back.")
        if changed := any(pulled.as_dict().values()):
            self._total = replace(self._total, pulled=self._total.pulled + pulled.pulled)
            self._waited = self._waited or 0
            self._show()
        if self._waited is not None:
            self._waited += 1
        used_up = sum(open_costs(space)) <= (1 - _USED_UP) * self._queued
        spent = changed and total and pricing(space, self.options.costs).cost >= total
        # Sending questions may have been cut short when the server went offline.
        if used_up or spent or returned or (self._waited or 0) > _PATIENCE:
            self._round()

    def _show(self) -> None:
        prices, total = pricing(self.space, self.options.costs), self.options.total
        parts = [
            counted(len(prices.timings), "answer"),
            f"{duration(prices.cost)} spent" + (f" of {duration(total)}" if total else ""),
            f"{sum(open_by_queue(self.space).values()):,} open",
        ]
        if trained := self._total.trained:
            parts.append(score_text(trained.as_dict()["scores"], trained.scored_on))
        self.space.progress.note(f"{time.strftime('%H:%M:%S')}  {', '.join(parts)}")
