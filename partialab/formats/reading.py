"""Reading any input, with the checks and repairs that apply to every record."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from partialab.errors import DataError
from partialab.formats.inputs import Input, files_of
from partialab.formats.limits import MAX_SENTENCE
from partialab.formats.notes import TextNote, UnreadNote
from partialab.formats.options import Reading
from partialab.formats.readers import brat, doccano, document
from partialab.formats.records import objects, offsets
from partialab.formats.records.unread import Unread, markup_in
from partialab.formats.registry import input_format, reader_of
from partialab.formats.source import BadRecord, Documents, Source, opened
from partialab.labels import documents
from partialab.labels.annotation import Annotation, Span, weakened
from partialab.labels.relabelling import LabelError
from partialab.labels.sentence import Record, quoted
from partialab.progress import SILENT, Progress

SPLIT_NOTE = "documents split into sentences"
BLANK_TEXT = "the text is blank; fill it in or remove the record"
_EXPORTED = ("jsonl", "csv", "huggingface", "label-studio")
_BATCH = 1000
"""How many records are examined together for labels that were not read."""

Change = Callable[[Annotation], Annotation | None]
"""Replaces or drops an annotation, or rejects its record with ``LabelError``."""


def read(
    path: Input,
    *,
    on_bad: Callable[[DataError], None] | None = None,
    notes: Counter[str] | None = None,
    formats: Counter[str] | None = None,
    keep_blank: bool = False,
    progress: Progress = SILENT,
    **options: Any,
) -> Iterator[Record]:
    """The valid sentences of a file, a folder, or standard input for ``-``, one at a time.

    ``options`` are the fields of :class:`Reading`, such as ``format``. An invalid record raises
    :class:`DataError`, or is passed to ``on_bad`` and skipped. An error in the file as a whole is
    always raised. ``notes`` counts what was repaired or left out, and ``formats`` counts the files
    of each format. A record with blank text is invalid, unless ``keep_blank`` is true. At the end,
    ``progress`` is told the notes that concern the text, such as a guessed encoding.

    A long text is split, but never inside a span. So this is not for text that will be scored.
    """
    options |= {"on_bad": on_bad, "notes": notes, "formats": formats, "keep_blank": keep_blank}
    wholes = read_documents(path, None, keep_spans=True, progress=progress, **options)
    return chain.from_iterable(map(documents.split, wholes))


def read_documents(
    path: Input,
    change: Change | None,
    *,
    rule: str | None = "long",
    keep_spans: bool = False,
    stored: Documents | None = None,
    lenient: bool = False,
    on_bad: Callable[[DataError], None] | None = None,
    notes: Counter[str] | None = None,
    formats: Counter[str] | None = None,
    keep_blank: bool = False,
    progress: Progress = SILENT,
    **options: Any,
) -> Iterator[Record]:
    """Like :func:`read`, but each record is whole, and lists its sentences under ``rule``.

    The option ``sentences`` overrules that, as does a format of running text. With no rule at all,
    the caller must :func:`cut` the records. Labels without a text are for ``stored`` documents.
    If ``lenient``, a span that does not fit its text makes its label incomplete, and is no error.
    """
    reading = Reading(**options)
    input_format(reading.format)
    counts = Counter() if notes is None else notes

    def records(source: Source) -> Iterator[Record]:
        if (found := reader_of(source)) is None:
            return
        format, reader = found
        if formats is not None:
            formats[format] += 1
        stated = None if reading.sentences == "auto" else reading.sentences
        own = stated or ("split" if reader in (brat, document) else rule)
        for item in _examined(iter(reader.read(source)), format, source):
            if isinstance(item, Record):
                try:
                    record = _relabelled(_checked(item, source, keep_blank), change)
                    if own:
                        record = cut(record, own, forced=stated == "split", keep_spans=keep_spans)
                    if rule and record.parts:
                        counts[SPLIT_NOTE] += 1
                    yield record
                    continue
                except BadRecord as error:
                    item = source.error(item.line, cause_in(item, error))
                except LabelError as error:
                    item = source.error(item.line, str(error))
            if on_bad is None:
                raise item
            on_bad(item)

    def everything() -> Iterator[Record]:
        for file in files_of([path], counts):
            with opened(file, reading, counts) as source:
                source.stored, source.lenient = stored, lenient
                yield from records(source)
        for note, count in counts.items():
            if isinstance(note, TextNote | UnreadNote):
                progress.note(f"{note}: {count:,}")

    return everything()


def _examined(
    items: Iterator[Record | DataError], format: str, source: Source
) -> Iterator[Record | DataError]:
    """The records, of which none is fully labelled once the file has labels that were not read."""
    unread, options = source.once(Unread), source.options
    # An annotator's answer, or the key that the user names, outranks the file's other values.
    chosen = options.label_columns or format in ("label-studio", "prodigy")
    is_export = format in _EXPORTED and objects.is_export(source)
    is_first = input_format(options.format) != "text"  # the user has said that it is only text
    while batch := list(islice(items, _BATCH)):
        records = [item for item in batch if isinstance(item, Record)]
        unread.has_spans = unread.has_spans or any(a.spans for r in records for a in r.annotations)
        if is_first and not unread.has_spans and (marked := markup_in([r.text for r in records])):
            note = f"files with inline markup such as {marked}, read as text and not as labels"
            source.notes[TextNote(note)] += 1
            unread.named[note] = not is_export
        if is_first and not (is_export or options.offsets or source.lenient):
            offsets.reject_other_units(records, source)
        is_first = False
        for record in () if is_export or options.ignore_labels else records:
            if record.meta or record.extra:
                unread.examine({**record.extra, **record.metadata}, record)
        for key, value in unread.found().items():
            usable = format in ("jsonl", "csv", "doccano") and key in objects.keys(source)
            usable = usable and bool(doccano.span_keys([{key: value}], [key], stated=True))
            advice = f"read them with --label-column {shlex.quote(key)}" * usable
            unread.add(repr(key), advice, lacking=not (chosen and unread.has_spans))
        is_lost = source.missing_quote and not (unread.has_spans or source.lenient)
        change = _only_marked if is_lost or any(unread.named.values()) else None
        yield from (_relabelled(i, change) if change and type(i) is Record else i for i in batch)


def _only_marked(annotation: Annotation) -> Annotation | None:
    """What an annotation says of its own spans and types, with the rest of the text unknown."""
    kept = weakened(annotation, "spans") or annotation
    return replace(kept, outside=(), complete=False) if kept.spans or kept.labels else None


def cut(record: Record, rule: str, *, forced: bool = False, keep_spans: bool = False) -> Record:
    """The record with its sentences, none of which is too long. See :func:`documents.cut`."""
    record = documents.cut(record, rule, forced=forced, keep_spans=keep_spans)
    sizes = (part.end - part.start for part in record.parts)
    if (size := len(record.text)) > MAX_SENTENCE and max(sizes, default=size) > MAX_SENTENCE:
        tried = forced or (rule != "keep" and not record.tokens)
        advice = "shorten it" + ("" if tried else ", or use --sentences split")
        raise BadRecord(f"a sentence exceeds the limit of {MAX_SENTENCE:,} characters; {advice}")
    return record


def cause_in(record: Record, error: BadRecord) -> str:
    """The cause of an error, followed by the record's id or the start of its text."""
    name = f"id {record.id}" if record.id is not None else quoted(record.text.strip(), 30)
    return f"{error} ({name})" if name != "''" else str(error)


def _checked(record: Record, source: Source, keep_blank: bool) -> Record:
    text = record.text
    if not keep_blank and not text.strip():
        raise BadRecord(BLANK_TEXT)
    if "\0" in text:
        raise BadRecord("the text contains a NUL character; remove it")
    if source.lenient:
        record = _relabelled(record, lambda annotation: _fitting(annotation, text))
    for annotation in record.annotations:
        if problem := annotation.fault(text):
            raise BadRecord(problem)
    if record.parts and (problem := documents.fault_in_parts(record)):
        raise BadRecord(problem)
    listed = [a for part in record.parts for a in part.annotations or ()]
    spans = (span for each in (*record.annotations, *listed) for span in each.spans)
    if any(text[span.start].isspace() or text[span.end - 1].isspace() for span in spans):
        return _relabelled(record, lambda annotation: _trimmed(annotation, text, source))
    return record


def _relabelled(record: Record, change: Change | None) -> Record:
    """The record with ``change`` applied to its annotations, and to those of its sentences."""
    if change is None or not (record.annotations or record.parts):
        return record
    changed = tuple(filter(None, map(change, record.annotations)))
    parts = record.parts and tuple(
        part._replace(annotations=tuple(filter(None, map(change, part.annotations))))
        if part.annotations
        else part
        for part in record.parts
    )
    if changed == record.annotations and parts == record.parts:
        return record
    return replace(record, annotations=changed, parts=parts)


def _fitting(annotation: Annotation, text: str) -> Annotation:
    """The annotation if it fits the text, or else an incomplete one with the spans that do."""
    if not annotation.fault(text):
        return annotation
    spans = tuple(s for s in annotation.spans if not Annotation("spans", (s,)).fault(text))
    return replace(annotation, spans=spans, outside=(), complete=False)


def _trimmed(annotation: Annotation, text: str, source: Source) -> Annotation:
    """The annotation with no whitespace at either end of any span."""

    def trim(span: Span) -> Span:
        covered = text[span.start : span.end]
        if covered == covered.strip():
            return span
        source.notes["spans trimmed of whitespace"] += 1
        start = span.end - len(covered.lstrip())
        return replace(span, start=start, end=start + len(covered.strip()))

    return replace(annotation, spans=tuple(map(trim, annotation.spans)))
