"""Keeping the queue filled for as long as people label."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace

from partialab.errors import UsageError
from partialab.project.annotators.label_studio import connect
from partialab.project.annotators.sync import Exchange
from partialab.project.loop import rounds, selection
from partialab.project.loop.pricing import pricing
from partialab.project.loop.rounds import Round, Terms
from partialab.project.workspace import Workspace
from partialab.studio.errors import StudioError
from partialab.units import counted, duration

# Training after every answer would keep a core busy for little gain. A round is due when this
# share of the queue has gone, or when an answer has waited for this many polls.
_USED_UP = 0.25
_PATIENCE = 12


def watch(
    space: Workspace,
    terms: Terms,
    url: str | None,
    api_key: str | None,
    *,
    interval: float,
    on_round: Callable[[Round], None] | None = None,
) -> Round:
    """Run rounds until a goal is reached, nothing is left or Ctrl-C. Gives their sum.

    The project is locked only while a poll or a round runs, so other commands can be used.
    """
    if not 0 < interval < 86400:
        raise UsageError(f"The interval is a number of seconds, such as 10, not {interval:g}.")
    watcher = _Watcher(space, terms, url, api_key, on_round)
    try:
        watcher.round(start=True)  # a fault at this point is no restart, and is raised
        while not watcher.total.stopped:
            time.sleep(interval)
            watcher.poll()
    except KeyboardInterrupt:
        return replace(watcher.total, stopped="interrupted")
    return watcher.total


class _Watcher:
    def __init__(
        self,
        space: Workspace,
        terms: Terms,
        url: str | None,
        api_key: str | None,
        on_round: Callable[[Round], None] | None,
    ) -> None:
        self.total = Round()
        self._space, self._terms, self._address = space, terms, (url, api_key)
        self._on_round = on_round
        self._queued = 0.0
        """The cost of the open questions after the last round."""

        self._waited: int | None = None
        """The polls since the first change that the model has not seen."""

        self._away = False

    def round(self, *, start: bool = False) -> None:
        """Pull, retrain and top up."""
        server = connect(self._space, *self._address, start=start)
        done, before = rounds.on_server(self._space, self._terms, server), self.total
        self.total = replace(
            done,
            pulled=before.pulled + done.pulled,
            asked=before.asked + done.asked,
            trained=done.trained or before.trained,
        )
        self._queued, self._waited = sum(selection.open_costs(self._space)), None
        if self._on_round:
            self._on_round(done)
        self._show()

    def poll(self) -> None:
        """Pull, and run a round if one is due. A server that is away is waited for."""
        try:
            self._poll()
        except StudioError as error:
            if not error.transient:
                raise
            if not self._away:
                self._space.progress.warn(f"{error} Waiting for it to come back.")
            self._away = True

    def _poll(self) -> None:
        space = self._space
        # Someone who stopped the private server meant to, so it is not started again.
        server = connect(space, *self._address, start=False)
        with space.exclusive():
            pulled = Exchange(space, server).pull()
        returned, self._away = self._away, False
        if returned:
            space.progress.note("Label Studio is back.")
        if changed := any(pulled.as_dict().values()):
            self.total = replace(self.total, pulled=self.total.pulled + pulled.pulled)
            self._waited = self._waited or 0
            self._show()
        if self._waited is not None:
            self._waited += 1
        used_up = sum(selection.open_costs(space)) <= (1 - _USED_UP) * self._queued
        total = self._terms.total
        spent = changed and total and pricing(space, self._terms.costs).cost >= total
        # A push may have been cut short when the server went away.
        if used_up or spent or returned or (self._waited or 0) > _PATIENCE:
            self.round()

    def _show(self) -> None:
        prices, total = pricing(self._space, self._terms.costs), self._terms.total
        waiting = sum(rounds.open_by_queue(self._space).values())
        parts = [
            counted(len(prices.timings), "answer"),
            f"{duration(prices.cost)} spent" + (f" of {duration(total)}" if total else ""),
            f"{waiting:,} open",
        ]
        if (trained := self.total.trained) and trained.scores:
            parts.append(f"F1 {trained.scores.f1:.3f} on the {trained.scored_on} set")
        self._space.progress.note(f"{time.strftime('%H:%M:%S')}  {', '.join(parts)}")
