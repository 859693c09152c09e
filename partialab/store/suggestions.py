"""Suggestions from another model. Annotators see them, but they are never used as labels."""

from collections.abc import Iterable, Mapping, Sequence

from sqlalchemy import Connection, delete, insert, select

from partialab.labels.annotation import Span
from partialab.store.rows import chunks, digest, select_in, spans_from, spans_json
from partialab.store.tables import sentences, suggestions


def store_suggestions(
    connection: Connection, guesses: Mapping[str, Sequence[Span]], source: str
) -> int:
    """Store suggestions for the sentences with these texts. Returns how many changed."""
    count = 0
    for chunk in chunks(guesses):
        query = select(sentences.c.id, sentences.c.text)
        rows = connection.execute(query.where(sentences.c.digest.in_(map(digest, chunk)))).all()
        before = suggestions_of(connection, (key for key, _ in rows))
        new = {key: guesses[text] for key, text in rows if before.get(key) != tuple(guesses[text])}
        if new:
            connection.execute(delete(suggestions).where(suggestions.c.sentence_id.in_(new)))
            values = [{"sentence_id": k, "spans": spans_json(spans)} for k, spans in new.items()]
            connection.execute(insert(suggestions).values(source=source), values)
        count += len(new)
    return count


def suggestions_of(connection: Connection, ids: Iterable[int]) -> dict[int, tuple[Span, ...]]:
    """The suggested spans for each of these sentences that has a suggestion."""
    query = select(suggestions.c.sentence_id, suggestions.c.spans)
    rows = select_in(connection, query, suggestions.c.sentence_id, ids)
    return {key: spans_from(spans) for key, spans in rows}
