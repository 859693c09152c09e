"""Having machines label sentences, and storing their answers as they come."""

import ipaddress
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any
from urllib.parse import urlsplit

from sqlalchemy import Connection

from partialab.errors import PartialabError, UsageError
from partialab.labels.tags import TagSet
from partialab.machines.protocol import Answer, Job, Machine
from partialab.project.data.machine_labels import known_only
from partialab.project.machines.catalogue import find, open_machine, task_of
from partialab.project.machines.jobs import Backlog
from partialab.project.machines.money import money
from partialab.project.machines.options import check_limits
from partialab.project.results import Result
from partialab.project.workspace import MachineBusyError, Workspace
from partialab.store import label_types, votes
from partialab.store.votes import NewVote, StoredMachine
from partialab.units import counted


@dataclass(frozen=True)
class Work:
    """What one machine did, or on a dry run would do."""

    name: str
    address: str | None = None
    answered: int = 0
    """The sentences for which at least one run gave a usable answer."""

    failed: int = 0
    """The answers that were refused, cut off, invented or invalid, as ``failures`` lists."""

    spent: float = 0.0
    failures: dict[str, int] = field(default_factory=dict)
    input_tokens: int = 0
    output_tokens: int = 0
    stopped: str | None = None
    """Why it left sentences unanswered: ``limit``, ``max-spend`` or ``busy``."""


@dataclass(frozen=True)
class MachineRun(Result):
    """The totals of the ``machines``. On a dry run they are estimates, and nothing was sent."""

    answered: int
    failed: int
    spent: float
    failures: dict[str, int]
    machines: list[Work]
    dry_run: bool


def runnable(space: Workspace) -> list[str]:
    """The machines that can be run, which are all but the imported ones."""
    with space.database.transaction() as connection:
        stored = votes.stored_machines(connection).values()
    return [each.name for each in stored if each.kind != votes.FILE]


def run_machines(
    space: Workspace,
    names: Sequence[str] = (),
    *,
    order: Sequence[int] | None = None,
    limit: int | None = None,
    max_spend: float | None = None,
    dry_run: bool = False,
    device: str = "auto",
    retry_failed: bool = False,
    wait: bool = False,
) -> MachineRun:
    """Run the named machines in turn, or else all, on what they have not answered.

    ``order`` holds the pool's sentence ids, best first. ``limit`` counts each machine's sentences,
    and ``max_spend`` is for all of them together. A machine that another command is running is
    skipped unless ``wait`` is true, which it must not be inside ``space.exclusive()``.
    """
    check_limits(limit, max_spend)
    for name in names:
        if find(space, name).kind == votes.FILE:
            raise UsageError(
                f"The machine {name!r} cannot be run, because its answers come from files. "
                "Add more of them with `partialab import FILE --machine NAME`."
            )
    if not (names := list(dict.fromkeys(names)) or runnable(space)):
        raise PartialabError(
            "The project has no machine that can be run. Add one with `partialab machine add`."
        )
    done: list[Work] = []
    for name in names:
        left = None if max_spend is None else max(0.0, max_spend - sum(w.spent for w in done))
        with ExitStack() as stack:
            try:
                if not dry_run:
                    stack.enter_context(space.machine_lock(name, wait=wait))
            except MachineBusyError:
                space.progress.note(f"Skipping {name}, which another command is running.")
                done.append(Work(name, stopped="busy"))
                continue
            run = _Run(space, find(space, name), device)
            jobs = Backlog(space, run.stored.id, run.machine, retry_failed).jobs(order)
            done.append((run.estimate if dry_run else run.label)(jobs, limit, left))
    failures = sum((Counter(each.failures) for each in done), Counter[str]())
    answered, spent = sum(each.answered for each in done), sum(each.spent for each in done)
    return MachineRun(answered, failures.total(), float(spent), dict(failures), done, dry_run)


def is_local(address: str) -> bool:
    """Whether an address is on this computer."""
    host = urlsplit(address).hostname or ""
    try:
        number = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return number.is_loopback or number.is_unspecified


class _Run:
    """One machine's turn."""

    def __init__(self, space: Workspace, stored: StoredMachine, device: str) -> None:
        self._space, self.stored = space, stored
        task = task_of(space, stored.options, device)
        self.machine: Machine = open_machine(stored.kind, stored.options, task)
        with space.database.transaction() as connection:
            self._first_names = label_types.first_names(connection, task.schema)
        self._schema = task.schema
        self._taken = self._asked = 0
        self._cut_short = False

    def estimate(self, jobs: Iterator[Job], limit: int | None, max_spend: float | None) -> Work:
        """What :meth:`label` would do."""
        taken = self._limited(jobs, limit)
        used = self.machine.estimate(taken)
        for _ in taken:  # a machine that costs nothing need not look at them
            pass
        share, stopped = 1.0, "limit" if self._cut_short else None
        if max_spend is not None and used.price > max_spend:
            share, stopped = max_spend / used.price, "max-spend"
        return Work(
            self.stored.name,
            self.machine.address,
            answered=int(share * self._taken),
            spent=used.price if max_spend is None else min(used.price, max_spend),
            input_tokens=int(share * used.input_tokens),
            output_tokens=int(share * used.output_tokens),
            stopped=stopped,
        )

    def label(self, jobs: Iterator[Job], limit: int | None, max_spend: float | None) -> Work:
        """Ask, and store each batch of answers before the next is requested."""
        work, progress = Work(self.stored.name, self.machine.address), self._space.progress
        taken = self._limited(jobs, limit)
        if (first := next(taken, None)) is None:
            return replace(work, stopped="limit" if self._cut_short else None)
        self._announce()
        totals: Counter[Any] = Counter()
        outcomes: Counter[str] = Counter()
        seen: set[int] = set()
        answered: set[int] = set()
        with progress.task(f"Running {work.name}", limit) as advance:
            try:
                for batch in self.machine.label(chain([first], taken), max_spend):
                    before, stored = len(seen), self._store(batch)
                    seen.update(each.sentence_id for each in stored)
                    answered.update(each.sentence_id for each in stored if each.outcome == "label")
                    outcomes.update(each.outcome for each in stored)
                    totals["answers"] += len(batch)
                    for name in ("price", "input_tokens", "output_tokens"):
                        totals[name] += sum(getattr(each, name) for each in batch)
                    advance(len(seen) - before)
            except BaseException:
                if outcomes:
                    progress.note(
                        f"Stored {counted(outcomes.total(), 'answer')} from {work.name}, costing "
                        f"{money(totals['price'])}. Run it again to go on from there."
                    )
                raise
        unfinished = totals["answers"] < self._asked or next(taken, None) is not None
        del outcomes["label"]
        stopped = "max-spend" if unfinished and max_spend is not None else None
        return replace(
            work,
            answered=len(answered),
            failed=outcomes.total(),
            spent=float(totals["price"]),
            failures=dict(outcomes),
            input_tokens=totals["input_tokens"],
            output_tokens=totals["output_tokens"],
            stopped=stopped or ("limit" if self._cut_short else None),
        )

    def _limited(self, jobs: Iterator[Job], limit: int | None) -> Iterator[Job]:
        for job in islice(jobs, limit):
            self._taken += 1
            self._asked += len(job.runs)
            yield job
        self._cut_short = next(jobs, None) is not None

    def _announce(self) -> None:
        if (address := self.machine.address) is None:
            return
        what = f"{self.stored.name} sends the project's text, with its examples and guidelines, to"
        if is_local(address):
            self._space.progress.note(f"{what} {address}, a server on this computer.")
        else:
            self._space.progress.warn(f"{what} {address}. The text leaves this computer.")

    def _store(self, batch: Sequence[Answer]) -> list[NewVote]:
        """Another command may have erased a sentence, or changed a type, since it was asked."""
        with self._space.database.transaction(write=True) as connection:
            ids = votes.sentence_ids(connection, {each.sentence.text for each in batch})
            kept = (each for each in batch if each.sentence.text in ids)
            new = [
                NewVote(
                    ids[each.sentence.text],
                    each.run,
                    each.outcome,
                    each.annotation,
                    each.input_tokens,
                    each.output_tokens,
                    each.price,
                )
                for each in self._with_current_types(connection, kept)
            ]
            source: dict[str, Any] = {"model": self.machine.model, "version": self.machine.version}
            votes.add_votes(connection, self.stored.id, new, **source)
        return new

    def _with_current_types(
        self, connection: Connection, answers: Iterable[Answer]
    ) -> Iterator[Answer]:
        """The answers in the project's present types. A project with none takes the machine's."""
        schema, answers = self._space.schema(connection), list(answers)
        if not self._schema.facets:
            pairs = (
                pair for each in answers if each.annotation for pair in each.annotation.pairs()
            )
            TagSet(schema := schema.extended(pairs))  # refuses more labels than a model can have
            label_types.add_types(connection, schema)
            yield from answers
            return
        firsts = label_types.first_names(connection, schema)
        now = {(facet, firsts[facet, name]): (facet, name) for facet, name in schema.pairs()}
        renames = {old: now.get((old[0], first), old) for old, first in self._first_names.items()}
        known = set(schema.pairs())
        later = [
            p for p in schema.pairs() if p[0] in self._schema.names and p not in renames.values()
        ]
        for answer in answers:
            if said := answer.annotation:
                if schema != self._schema:
                    said = said.relabelled(lambda label: tuple(renames.get(p, p) for p in label))
                    said = replace(said, unasked=(*said.unasked, *later))
                fitted = known_only(said, known.__contains__)
                invented = fitted is not said and answer.outcome == "label"
                if fitted is not answer.annotation:
                    outcome = "invented" if invented else answer.outcome
                    answer = replace(answer, annotation=fitted, outcome=outcome)
            yield answer
