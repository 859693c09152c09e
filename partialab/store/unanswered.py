"""Which sentences a machine could be asked about, and which of them it has answered."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from sqlalchemy import Connection, func, select

from partialab.labels.sentence import Sentence
from partialab.store.corpus import TRAINABLE
from partialab.store.rows import LEARNED, LIVE, select_in, stretches_from
from partialab.store.tables import annotation_rows, occurrences, questions, sentences, votes

_label = annotation_rows.c
_FULL = LEARNED & _label.complete & (_label.kind.in_(["full", "segmentation"]))


def fully_labelled(connection: Connection) -> list[int]:
    """The trainable sentences whose spans people have all marked, the earliest first."""
    query = select(sentences.c.id).join(annotation_rows).where(TRAINABLE, _FULL)
    return list(connection.scalars(query.group_by(sentences.c.id).order_by(func.min(_label.id))))


def scoring_ids(connection: Connection) -> list[int]:
    """The labelled test split, else dev, in a fixed shuffle. Else the held-out sample, as asked."""
    for split in ("test", "dev"):
        places = select(occurrences.c.sentence_id).where(occurrences.c.split == split)
        labelled = select(_label.sentence_id).where(LIVE, _label.complete)
        query = select(sentences.c.id).where(*map(sentences.c.id.in_, (places, labelled)))
        if ids := list(connection.scalars(query.order_by(sentences.c.digest))):
            return ids
    held = select(questions.c.sentence_id).where(questions.c.purpose == "holdout")
    return list(dict.fromkeys(connection.scalars(held.order_by(questions.c.id))))


def shuffled(connection: Connection, after: str, count: int) -> dict[str, int]:
    """The digests and ids of the next ``count`` trainable sentences ``after`` a digest."""
    query = select(sentences.c.digest, sentences.c.id).where(TRAINABLE, sentences.c.digest > after)
    return dict(connection.execute(query.order_by(sentences.c.digest).limit(count)).all())


def answered_runs(
    connection: Connection,
    machine_id: int,
    ids: Iterable[int],
    *,
    version: str | None,
    failed: bool,
) -> dict[int, set[str]]:
    """For each sentence, the runs that have answered it, as ``version`` if that is given.

    A failed answer counts only if ``failed`` is true.
    """
    vote = votes.c
    query = select(vote.sentence_id, vote.run).where(vote.machine_id == machine_id, ~vote.replaced)
    query = query if version is None else query.where(vote.version == version)
    query = query if failed else query.where(vote.outcome == "label")
    found = defaultdict(set)
    for key, run in select_in(connection, query, vote.sentence_id, ids):
        found[key].add(run)
    return found


def bare_sentences(connection: Connection, ids: Collection[int]) -> Iterator[Sentence]:
    """These sentences in order, without labels, and so with tokens that reveal none."""
    rows = {row.id: row for row in select_in(connection, select(sentences), sentences.c.id, ids)}
    for row in (rows[key] for key in ids if key in rows):
        tokens = Sentence.of(row.text, (), stretches_from(row.tokens)).tokens
        yield Sentence(row.text, tokens, id=row.id)
