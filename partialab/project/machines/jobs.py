"""The order in which a machine is given sentences."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from partialab.machines.protocol import Job, Machine
from partialab.project.workspace import Workspace
from partialab.store import corpus, unanswered
from partialab.store.rows import CHUNK

_CHECKED = 100
"""How many of the sentences that people labelled are asked, to measure a machine's reliability."""

_SCORED = 300
"""How many sentences of the scoring set are paid for."""

_PAID_CHUNK = 100
_PAGE = 10_000


@dataclass(frozen=True)
class Backlog:
    """What one machine has yet to answer. No transaction stays open while it works."""

    space: Workspace
    machine_id: int
    machine: Machine
    retry_failed: bool

    def jobs(self, order: Sequence[int] | None) -> Iterator[Job]:
        """The pool, in this ``order`` or else shuffled, mixed with sentences that people labelled.

        Of every five jobs, one checks the machine against a trainable label and one scores it.
        Without an ``order``, what is left of those follows the pool.
        """
        paid = self.machine.address is not None
        shown = {sentence.text for sentence in getattr(self.machine, "examples", ())}
        with self.space.database.transaction() as connection:
            full = unanswered.fully_labelled(connection)
            earliest = unanswered.bare_sentences(connection, full[: _CHECKED + len(shown)])
            checked = [each.id or 0 for each in earliest if each.text not in shown][:_CHECKED]
            scored = unanswered.scoring_ids(connection)[: _SCORED if paid else None]
            chosen = corpus.trainable_among(connection, dict.fromkeys(order or ()))
        skipped = set(full if paid else checked)
        ids = self._shuffled() if order is None else chosen
        pool = self._open(key for key in ids if key not in skipped)
        checks, scoring = self._open(checked), self._open(scored)
        while batch := list(islice(pool, 3)):
            yield from batch
            batch += (fourth := list(islice(checks, 1)) or list(islice(pool, 1)))
            yield from fourth
            yield from islice(scoring, int(len(batch) == 4))
        if order is None:
            yield from checks
            yield from scoring

    def _shuffled(self) -> Iterator[int]:
        after = ""
        while True:
            with self.space.database.transaction() as connection:
                page = unanswered.shuffled(connection, after, _PAGE)
            if not page:
                return
            yield from page.values()
            after = next(reversed(page))

    def _open(self, ids: Iterable[int]) -> Iterator[Job]:
        """A job for each of these sentences that some run has not answered."""
        machine, waiting = self.machine, iter(ids)
        version, size = (None, _PAID_CHUNK) if machine.address else (machine.version, CHUNK)
        while chunk := list(islice(waiting, size)):
            with self.space.database.transaction() as connection:
                done = unanswered.answered_runs(
                    connection,
                    self.machine_id,
                    chunk,
                    version=version,
                    failed=not self.retry_failed,
                )
                runs = {key: [run for run in machine.runs if run not in done[key]] for key in chunk}
                wanted = [key for key in chunk if runs[key]]
                sentences = list(unanswered.bare_sentences(connection, wanted))
            yield from (Job(each, runs[each.id or 0]) for each in sentences)
