"""The table of spans that partialab writes. Where it was edited, it corrects the project."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from partialab.errors import DataError
from partialab.formats.native import edits
from partialab.formats.readers import doccano
from partialab.formats.readers.span_table import span_at
from partialab.formats.records import objects, offsets, quotes
from partialab.formats.records.objects import Object, cell_in
from partialab.formats.records.offsets import Mark
from partialab.formats.source import BadRecord, Documents, Source
from partialab.formats.tables import fields
from partialab.formats.tables.output import unescape_formula
from partialab.formats.writers import spans as export
from partialab.formats.writers.spans import CONFLICT, HUMAN, MODEL, start_of
from partialab.labels import documents
from partialab.labels.annotation import Annotation, Span
from partialab.labels.schema import UNNAMED, Schema
from partialab.labels.sentence import Part, Record
from partialab.labels.settle import settle

_GUESSES = "predicted spans that were not edited, and so are not labels (see --keep-predicted)"
_NO_ROW = (
    "labelled documents that have no row, and are left as they are (to delete all of a document's "
    "spans, keep one of its rows, and clear its start, end and text)"
)
_NO_CHECKSUM = f"labelled sentences that differ, but stay as they are without {edits.KEY}"

_Spans = Sequence[tuple[Span, str]]


class _Row(NamedTuple):
    """A row, and the three parts of its checksum. A row that was added may have none."""

    line: int
    cells: Object
    text: str
    labels: str
    guess: str


def recognises(source: Source) -> bool:
    """Whether the table has an export's columns. A frame's may hold texts that are new here."""
    names = set(map(_name, objects.keys(source))) if objects.is_table(source) else set()
    if not {"start", "end"} <= names:
        return False
    if "span" in names:
        return edits.KEY in names and any(objects.known_ids(source, source.once(objects.sample))[1])
    return edits.KEY in names or {"source", "score", "held_out"} <= names


def read(source: Source) -> Iterator[Record | DataError]:
    """A record for each document, with labels for the sentences in which its rows are new."""
    if (stored := source.stored) is None:
        raise source.error(None, "this is a table of spans, without their texts; export JSON Lines")
    named: dict[tuple[str, str], list[_Row]] = defaultdict(list)

    def add(cells: Object, line: int) -> None:
        cells = {_name(name): unescape_formula(cell) for name, cell in cells.items()}
        word = cell_in(cells, edits.KEY).strip()[1:]
        parts = (word[at * edits.WIDTH : (at + 1) * edits.WIDTH] for at in range(3))
        key = cell_in(cells, "id").strip(), cell_in(cells, "row").strip()
        named[key].append(_Row(line, cells, *parts))

    for error in objects.records(source, add):
        if isinstance(error, DataError):
            raise error  # skipping the row would delete its span
    facets = _facets([*map(_name, objects.keys(source))], stored.schema)
    missing = stored.count_with_spans()
    for rows in (each for alike in named.values() for each in _by_text(alike)):
        row = rows[0]
        try:
            group = _document(stored, rows)
            missing -= any(each.spans for sentence in group for each in sentence.annotations)
            whole = documents.join(group, stored.schema)
            record = replace(whole, annotations=(), parts=(), line=row.line)
            found: dict[tuple[Span, str], None] = {}
            for row in rows:
                found |= dict.fromkeys(_spans(row, facets, record.text, source))
            row = rows[0]
            checksum = max(each.labels for each in rows)
            if source.lenient:
                yield _as_answer(record, tuple(span for span, _ in found), rows)
            else:
                yield _with_edits(record, group, [*found], checksum, stored.schema, source)
        except BadRecord as error:
            name = cell_in(row.cells, "id")
            yield source.error(row.line, f"{error} (id {name})" if name else str(error))
    source.notes[_NO_ROW] += 0 if source.lenient else max(0, missing)


def _name(heading: str) -> str:
    """A heading, spelled as the export does if it is one of the table's own."""
    own = fields.plain(heading) in export.OWN_COLUMNS
    return fields.plain(heading) if own else unescape_formula(heading)


def _by_text(rows: list[_Row]) -> list[list[_Row]]:
    """The rows of one id, divided among its documents if it has several."""
    if len({(row.text, row.cells.get("split")) for row in rows if row.text}) < 2:
        return [rows]
    groups = defaultdict(list)
    for row in rows:
        groups[row.text, row.cells.get("split")].append(row)
    return [*groups.values()]


def _facets(names: list[str], schema: Schema) -> dict[str, str]:
    """The facet under each column of types. Users may have added other columns anywhere."""
    headings = {facet: export.facet_column(facet) for facet in (UNNAMED, *schema.names)}
    named = {fields.named(names, heading): facet for facet, heading in headings.items()}
    if found := {name: facet for name, facet in named.items() if name}:
        return found
    ends = [names.index(name) if name in names else 0 for name in ("end", "source")]
    return {name: name for name in names[slice(*ends)] if name not in export.OWN_COLUMNS}


def _document(stored: Documents, rows: list[_Row]) -> list[Record]:
    """The sentences of the stored document that these rows are about."""
    row = max(rows, key=lambda each: each.text)
    name, number, text = cell_in(row.cells, "id").strip(), row.cells.get("row"), row.text
    found = []
    for group in stored.labelled(name or None, objects.whole_number(number)):
        if text in ("", export.text_checksum(group)):
            found.append(group)
            if text and cell_in(row.cells, "split") in ("", group[0].split):
                return group
    if len(set(map(export.text_checksum, found))) > 1:
        raise BadRecord(f"several texts have this id; copy {edits.KEY} from a row of the right one")
    if not found:
        raise BadRecord("the project lacks this document, or has another text; import it first")
    return found[0]


def _spans(row: _Row, facets: dict[str, str], text: str, source: Source) -> _Spans:
    """The spans of a row, with their source. A prediction counts if someone has changed it."""
    cells = {facet: cell for name, facet in facets.items() if (cell := row.cells[name].strip())}
    words = cell_in(row.cells, "span" if "span" in row.cells else "text")
    mark = Mark(0, 0, offsets.parse_label(cells, source), words or None)
    if (span := span_at(row.cells, ["start", "end"], mark, text, source)) is None:
        quoted = [quotes.Quote(words, mark.label)] if words.strip() else []
        return [(each, HUMAN) for each in quotes.located(quoted, text, source)[0]]
    origin = cell_in(row.cells, "source").strip().lower()
    if origin == MODEL or ("source" not in row.cells and row.guess):
        if not source.options.keep_predicted and row.guess in ("", export.guess_checksum(span)):
            source.notes[_GUESSES] += 1
            return []
        origin = HUMAN
    return [(span, origin if origin in export.SOURCES else HUMAN)]


def _as_answer(record: Record, spans: tuple[Span, ...], rows: list[_Row]) -> Record:
    """The record with a machine's spans. A prediction has them all, but an export may not."""
    if any(row.text for row in rows):
        return replace(record, annotations=doccano.partial(spans))
    if not cell_in(rows[0].cells, "id").strip():
        raise BadRecord("the row has no id to find its text by; predict to JSON Lines instead")
    return replace(record, annotations=doccano.complete(spans))


def _with_edits(
    record: Record, group: list[Record], rows: _Spans, checksum: str, schema: Schema, source: Source
) -> Record:
    """The record with labels for the sentences in which the rows differ from the project."""
    current = export.sourced(group, schema)[0]
    before, after = export.checksum_of(current), export.checksum_of(rows)
    if before == after:
        return record
    edited = checksum not in ("", after)
    if edited and checksum != before:
        cause = "the rows were edited, but the project's labels have also changed since the export"
        raise BadRecord(f"{cause}; export again, and repeat the edit")
    parts = [Part(start_of(each), start_of(each) + len(each.text)) for each in group]
    old, new = (_shares(each, (HUMAN, CONFLICT), parts) for each in (current, rows))
    was_human, human = (_shares(each, (HUMAN,), parts) for each in (current, rows))
    for at, sentence in enumerate(group):
        changed = (old[at], was_human[at]) != (new[at], human[at])
        own: tuple[Annotation, ...] = ()
        if changed and edited:
            own = _revised(sentence, new[at], schema)
        elif changed and not sentence.annotations:
            own = doccano.partial(human[at])
        else:
            source.notes[_NO_CHECKSUM] += changed and not checksum
        own = tuple(documents.moved(each, parts[at].start) for each in own)
        parts[at] = parts[at]._replace(annotations=own, edited=changed and edited)
    if len(parts) == 1:
        return replace(record, annotations=parts[0].annotations or (), edited=parts[0].edited)
    overall = doccano.partial(tuple(span for span, origin in rows if origin == HUMAN))
    return replace(record, annotations=overall, parts=tuple(parts), edited=edited)


def _shares(rows: _Spans, sources: Sequence[str], parts: Sequence[Part]) -> list[tuple[Span, ...]]:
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
