"""Machines and their votes, which are stored apart from people's labels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, case, delete, func, insert, select, update

from partialab.labels.annotation import Annotation
from partialab.labels.sentence import Vote
from partialab.store.corpus import TRAINABLE, votes_of
from partialab.store.label_types import LateTypes
from partialab.store.rows import annotation_values, chunks, digest, insert_rows, select_in
from partialab.store.tables import machines, sentences, votes

FILE = "file"
"""The kind of a machine whose answers were made elsewhere, and imported."""

_vote = votes.c
_CONTENT = ("outcome", "kind", "complete", "spans", "outside", "labels", "unasked")


@dataclass(frozen=True)
class StoredMachine:
    """A machine's row. ``options`` are JSON values, and hold no secret."""

    id: int
    name: str
    kind: str
    options: dict[str, Any]


class NewVote(NamedTuple):
    """One run's answer about a stored sentence, and what it cost."""

    sentence_id: int
    run: str
    outcome: str
    annotation: Annotation | None
    input_tokens: int = 0
    output_tokens: int = 0
    price: float = 0.0


def stored_machines(connection: Connection) -> dict[str, StoredMachine]:
    """Every machine by name, oldest first."""
    query = select(*(machines.c[name] for name in StoredMachine.__dataclass_fields__))
    rows = connection.execute(query.order_by(machines.c.id))
    return {row.name: StoredMachine(*row) for row in rows}


def add_machine(connection: Connection, name: str, kind: str, options: Mapping[str, Any]) -> int:
    """Store a machine, or update the one of that name. Returns its id."""
    values = {"kind": kind, "options": dict(options)}
    if known := stored_machines(connection).get(name):
        connection.execute(update(machines).where(machines.c.id == known.id).values(values))
        return known.id
    statement = insert(machines).values(name=name, **values).returning(machines.c.id)
    key: int = connection.execute(statement).scalar_one()
    return key


def has_votes(connection: Connection) -> bool:
    """Whether any trainable sentence has a vote that says something."""
    query = select(_vote.id).join(sentences).where(TRAINABLE, _vote.informative, ~_vote.replaced)
    return connection.scalar(query.limit(1)) is not None


def totals(connection: Connection) -> dict[int, dict[str, Any]]:
    """By machine id: its ``runs``, its ``answered`` sentences, its failures and what it cost."""
    usable = case(((_vote.outcome == "label") & ~_vote.replaced, _vote.sentence_id))
    paid = case((_vote.price > 0, _vote.sentence_id))
    distinct = (func.count(each.distinct()) for each in (_vote.run, usable, paid))
    query = select(_vote.machine_id, func.sum(_vote.price), *distinct).group_by(_vote.machine_id)
    found: dict[int, dict[str, Any]] = {
        key: {"runs": runs, "answered": answered, "spent": spent, "failed": 0, "failures": {}}
        | {"price_per_thousand": 1000 * spent / bought if bought else None}
        for key, spent, runs, answered, bought in connection.execute(query)
    }
    groups = _vote.machine_id, _vote.outcome
    failed = select(*groups, func.count()).where(_vote.outcome != "label", ~_vote.replaced)
    for key, outcome, count in connection.execute(failed.group_by(*groups).order_by(*groups)):
        found[key]["failed"] += count
        found[key]["failures"][outcome] = count
    return found


def store_votes(
    connection: Connection,
    name: str,
    votes: Mapping[str, Sequence[tuple[str, Annotation]]],
    *,
    import_id: int | None = None,
) -> int:
    """Store each ``(run, annotation)`` of the sentences with these texts. Returns how many are new.

    Texts that the project does not have are left out.
    """
    known = stored_machines(connection).get(name)
    machine_id, count = known.id if known else add_machine(connection, name, FILE, {}), 0
    for chunk in chunks(votes):
        found = sentence_ids(connection, chunk).items()
        new = [NewVote(key, run, "label", said) for text, key in found for run, said in votes[text]]
        count += add_votes(connection, machine_id, new, import_id=import_id, skip_repeats=True)
    return count


def sentence_ids(connection: Connection, texts: Iterable[str]) -> dict[str, int]:
    """The ids of those of these texts that are stored."""
    query = select(sentences.c.text, sentences.c.id)
    return dict(select_in(connection, query, sentences.c.digest, map(digest, texts)))


def by_text(connection: Connection, texts: Iterable[str]) -> dict[str, tuple[Vote, ...]]:
    """The votes on those of these texts that have any."""
    ids = sentence_ids(connection, texts)
    cast = votes_of(connection, ids.values(), LateTypes(connection))
    return {text: cast[key] for text, key in ids.items() if key in cast}


def add_votes(
    connection: Connection,
    machine_id: int,
    new: Iterable[NewVote],
    *,
    model: str | None = None,
    version: str | None = None,
    import_id: int | None = None,
    skip_repeats: bool = False,
) -> int:
    """Store answers, each in place of its run's older one. Returns how many were stored.

    The older row is kept if it was paid for, or if undoing an import may bring it back.
    """
    source = {"machine_id": machine_id, "model": model, "version": version, "import_id": import_id}
    rows = {(each.sentence_id, each.run): _values(each) | source for each in new}
    query = select(votes).where(_vote.machine_id == machine_id, ~_vote.replaced)
    kept: list[int] = []
    dropped: list[int] = []
    for old in select_in(connection, query, _vote.sentence_id, {key for key, _ in rows}):
        if (row := rows.get((old.sentence_id, old.run))) is None:
            continue
        if skip_repeats and all(getattr(old, name) == row[name] for name in _CONTENT):
            del rows[old.sentence_id, old.run]
        else:
            (kept if old.price or old.import_id != import_id else dropped).append(old.id)
    if rows:  # before any deletion, so that the new rows get new ids
        insert_rows(connection, votes, list(rows.values()))
    for chunk in chunks(kept):
        connection.execute(update(votes).where(_vote.id.in_(chunk)).values(replaced=True))
    for chunk in chunks(dropped):
        connection.execute(delete(votes).where(_vote.id.in_(chunk)))
    return len(rows)


def remove_imported(connection: Connection, import_id: int) -> None:
    """Delete an import's votes. Those that they replaced are current again."""
    if connection.execute(delete(votes).where(_vote.import_id == import_id)).rowcount:
        newest = select(func.max(_vote.id)).group_by(_vote.sentence_id, _vote.machine_id, _vote.run)
        restore = update(votes).where(_vote.replaced, _vote.id.in_(newest.correlate(None)))
        connection.execute(restore.values(replaced=False))


def _values(vote: NewVote) -> dict[str, Any]:
    said = vote.annotation
    values = vote._asdict() | annotation_values(said)
    del values["annotation"], values["annotator"], values["seconds"]
    informative = said is not None and bool(said.complete or said.spans or said.labels)
    return values | {"informative": informative, "replaced": False}
