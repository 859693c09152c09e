"""Adding a machine to a project, opening it with the project's task, and removing it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from sqlalchemy import Connection

from partialab.errors import PartialabError, UsageError
from partialab.labels.schema import Schema
from partialab.labels.sentence import Sentence
from partialab.labels.settle import settle
from partialab.machines.protocol import MACHINES, Machine, Task
from partialab.project.machines.options import check_name, stored_options
from partialab.project.results import Result
from partialab.project.workspace import Workspace
from partialab.store import corpus, removal, unanswered, votes
from partialab.store.rows import chunks
from partialab.store.votes import StoredMachine

_EXAMPLES = 50
_SAMPLE_TEXT = "(The sentence to label goes here.)"


@dataclass(frozen=True)
class AddedMachine(Result):
    """A machine as it is stored. ``address`` is where it will send the text, if anywhere."""

    name: str
    kind: str
    options: dict[str, Any]
    address: str | None
    updated: bool
    """Whether the project already had it."""


@dataclass(frozen=True)
class RemovedMachine(Result):
    """What was removed with a machine, or on a dry run would be."""

    name: str
    votes: int
    spent: float
    types: list[str]
    dry_run: bool


def find(space: Workspace, name: str) -> StoredMachine:
    """The machine with this name."""
    with space.database.transaction() as connection:
        known = votes.stored_machines(connection)
    if name not in known:
        others = f"Its machines are {', '.join(known)}."
        way = others if known else "Add one with `partialab machine add`."
        raise PartialabError(f"The project has no machine {name!r}. {way}")
    return known[name]


def add(space: Workspace, name: str, kind: str | None, given: Mapping[str, Any]) -> AddedMachine:
    """Store a machine whose options work, or change the ``given`` options of an existing one."""
    check_name(name)
    with space.exclusive():
        with space.database.transaction() as connection:
            known = votes.stored_machines(connection).get(name)
        if known and (kind or known.kind) != known.kind:
            raise PartialabError(
                f"The machine {name!r} is of the kind {known.kind}, not {kind}. Choose another "
                "name, or remove it first with `partialab machine remove`."
            )
        if not (kind := kind or (known.kind if known else None)):
            raise UsageError("Say what the machine is with --llm, --hf, --terms or --kind.")
        if kind == votes.FILE:
            raise UsageError("For a file of answers, run `partialab import FILE --machine NAME`.")
        options = stored_options(space.folder, kind, known.options if known else {}, given)
        machine = open_machine(kind, options, task_of(space, options))
        with space.database.transaction(write=True) as connection:
            votes.add_machine(connection, name, kind, options)
    if summary := getattr(machine, "summary", None):
        space.progress.note(summary)
    return AddedMachine(name, kind, options, machine.address, known is not None)


def remove(space: Workspace, name: str, *, dry_run: bool) -> RemovedMachine:
    """Delete a machine and its votes. The text that its files brought stays."""
    with space.machine_lock(name), space.exclusive():
        stored = find(space, name)
        with space.database.transaction(write=True) as connection:
            count, spent = removal.remove_machine(connection, stored.id)
            types = removal.drop_unused_types(connection, space.config.declared) if count else []
            if dry_run:
                connection.rollback()
    return RemovedMachine(name, count, spent, types, dry_run)


def prompt(
    space: Workspace, name: str, text: str | None, *, template: bool, file: Path | None, reset: bool
) -> str:
    """An LLM's prompt for ``text``, or its ``template``, after any change to that template."""
    if file and reset:
        raise UsageError("--file and --reset cannot be used together.")
    stored = find(space, name)
    if stored.kind != "llm":
        raise UsageError(f"The machine {name!r} has no prompt, because it is not an LLM.")
    options = stored.options
    if file or reset:
        options = add(space, name, None, {"prompt": file or ""}).options
    machine: Any = open_machine(stored.kind, options, task_of(space, options))
    return str(machine.template if template else machine.prompt(text or _SAMPLE_TEXT))


def open_machine(kind: str, options: Mapping[str, Any], task: Task) -> Machine:
    """Create a machine, which checks its options and sends nothing."""
    return MACHINES.named(kind)(options, task)


def task_of(space: Workspace, options: Mapping[str, Any], device: str = "auto") -> Task:
    """The project's task, with as many examples as a machine with these options may want."""
    config, wanted = space.config, options.get("examples")
    with space.database.transaction() as connection:
        schema = space.schema(connection)
        count = max(_EXAMPLES, wanted if isinstance(wanted, int) else 0)
        examples = full_labels(connection, schema, count)
    return Task(
        schema=schema,
        descriptions=config.descriptions,
        guidelines=config.guidelines,
        examples=examples,
        folder=space.folder,
        device=device,
        progress=space.progress,
    )


def full_labels(connection: Connection, schema: Schema, count: int) -> list[Sentence]:
    """The earliest ``count`` trainable sentences that people labelled in full without conflict."""
    wanted = "full" if schema.facets else "segmentation"
    found = (
        replace(sentence, annotations=(label,), votes=())
        for chunk in chunks(unanswered.fully_labelled(connection))
        for sentence in corpus.load_sentences(connection, chunk).values()
        if (label := settle(sentence.text, sentence.annotations, schema, sentence.tokens))
        and label.complete
        and label.kind in ("full", wanted)
    )
    return list(islice(found, count))
