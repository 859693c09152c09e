"""What the rows of an exported span table, which may have been edited, say about a document."""

from collections.abc import Sequence
from dataclasses import replace

from partialab.formats.native import edits
from partialab.formats.readers import doccano
from partialab.formats.source import BadRecord, Source
from partialab.formats.writers.spans import CONFLICT, HUMAN, checksum_of, sourced, start_of
from partialab.labels import documents
from partialab.labels.annotation import Annotation, Span
from partialab.labels.schema import Schema
from partialab.labels.sentence import Part, Record
from partialab.labels.settle import settle

_Rows = Sequence[tuple[Span, str]]


def with_edits(record: Record, rows: _Rows, checksum: str | None, source: Source) -> Record:
    """The record with labels for the sentences in which the rows differ from the project.

    Rows do not say that a document has no other span. So the sentence's stored labels decide how
    much is known after an edit.
    """
    stored = source.stored
    overall = doccano.partial(tuple(span for span, origin in rows if origin == HUMAN))
    if not (stored and record.id is not None and stored.texts(record.id) == [record.text]):
        return replace(record, annotations=overall)
    group, schema = stored.sentences(record.id)
    current = sourced(group, schema)[0]
    before, after = checksum_of(current), checksum_of(rows)
    if before == after:
        return record
    edited = checksum not in (None, after)
    if edited and checksum != before:
        raise BadRecord(
            "the rows were edited, but the project's labels have also changed since the export; "
            "export again, and repeat the edit"
        )
    parts = [Part(start_of(each), start_of(each) + len(each.text)) for each in group]
    old, new = (_shares(each, (HUMAN, CONFLICT), parts) for each in (current, rows))
    was_human, human = (_shares(each, (HUMAN,), parts) for each in (current, rows))
    for at, sentence in enumerate(group):
        changed = (old[at], was_human[at]) != (new[at], human[at])
        own: tuple[Annotation, ...] = ()
        if changed and edited:
            own = _revised(sentence, new[at], schema)
        elif changed and not (checksum and sentence.annotations):
            own = doccano.partial(human[at])
        own = tuple(documents.moved(each, parts[at].start) for each in own)
        parts[at] = parts[at]._replace(annotations=own, edited=changed and edited)
    if len(parts) == 1:
        return replace(record, annotations=parts[0].annotations or (), edited=parts[0].edited)
    return replace(record, annotations=overall, parts=tuple(parts), edited=edited)


def _shares(rows: _Rows, sources: Sequence[str], parts: Sequence[Part]) -> list[tuple[Span, ...]]:
    """The spans from these sources in each sentence, in order."""
    spans = {span for span, origin in rows if origin in sources}
    marked = Annotation("full", tuple(sorted(spans, key=lambda s: (s.start, s.end, s.label))))
    return [share[0].spans for share in documents.divided([marked], parts)]


def _revised(sentence: Record, spans: tuple[Span, ...], schema: Schema) -> tuple[Annotation, ...]:
    """The label that has these spans, and says as much about other words as the stored ones."""
    settled = settle(sentence.text, sentence.annotations, schema, sentence.tokens)
    stated = [settled] if settled else sentence.annotations
    if bounded := next(filter(edits.is_bounded, stated), None):
        return (replace(doccano.complete(spans)[0], unasked=bounded.unasked),)
    outside = edits.without(settled.outside, spans) if settled else ()
    return (Annotation("spans", spans, outside),) if spans or outside else ()
