"""Reading any input, with the checks and repairs that every record passes on its way in."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from partialab.errors import DataError
from partialab.formats import documents
from partialab.formats.inputs import Input, error_in, files_of
from partialab.formats.limits import MAX_SENTENCE
from partialab.formats.options import Reading
from partialab.formats.readers import brat, document
from partialab.formats.registry import input_format, reader_of
from partialab.formats.segmenter import LONG
from partialab.formats.source import BadRecord, Source, opened
from partialab.labels.annotation import Annotation, Span
from partialab.labels.relabelling import LabelError
from partialab.labels.sentence import Record, quoted


def read(
    path: Input,
    *,
    on_bad: Callable[[DataError], None] | None = None,
    notes: Counter[str] | None = None,
    formats: Counter[str] | None = None,
    keep_blank: bool = False,
    **options: Any,
) -> Iterator[Record]:
    """The valid sentences of a file, a folder, or standard input for ``-``, one at a time.

    ``options`` are those of :class:`Reading`, such as ``format``. A bad record raises
    :class:`DataError`, or goes to ``on_bad`` and is skipped. A fault of a whole file always
    raises. ``notes`` counts what was repaired or left out, by a plain phrase, and ``formats``
    the files. A record whose text is blank is a bad one, unless ``keep_blank``.
    """
    reading = Reading(**options)
    input_format(reading.format)
    counts = Counter() if notes is None else notes

    def records() -> Iterator[Record]:
        for file in files_of([path], counts):
            with opened(file, reading, counts) as source:
                yield from _records(source, on_bad, keep_blank, formats)

    return records()


def _records(
    source: Source,
    on_bad: Callable[[DataError], None] | None,
    keep_blank: bool,
    formats: Counter[str] | None,
) -> Iterator[Record]:
    if (found := reader_of(source)) is None:
        return
    format, reader = found
    if formats is not None:
        formats[format] += 1
    mode = source.options.sentences
    mode = "split" if mode == "auto" and reader in (brat, document) else mode
    for item in reader.read(source):
        if isinstance(item, Record):
            try:
                yield from _sentences(_checked(item, source, keep_blank), mode, source)
                continue
            except BadRecord as fault:
                name = f"id {item.id}" if item.id is not None else quoted(item.text.strip(), 30)
                item = source.error(item.line, f"{fault} ({name})" if name != "''" else str(fault))
        if on_bad is None:
            raise item
        on_bad(item)


def _checked(record: Record, source: Source, keep_blank: bool) -> Record:
    text = record.text
    if not keep_blank and not text.strip():
        raise BadRecord("the text is blank; fill it in or remove the record")
    if "\0" in text:
        raise BadRecord("the text holds a NUL character; remove it")
    padded = False
    for annotation in record.annotations:
        if fault := annotation.problem(text):
            raise BadRecord(fault)
        padded |= any(
            text[s.start].isspace() or text[s.end - 1].isspace() for s in annotation.spans
        )
    if padded:
        mended = tuple(_trimmed(each, text, source) for each in record.annotations)
        record = replace(record, annotations=mended)
    if record.parts and (fault := documents.fault(record)):
        raise BadRecord(fault)
    return record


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


def _sentences(record: Record, mode: str, source: Source) -> list[Record]:
    size = len(record.text)
    is_document = mode == "split" or (mode == "auto" and size > LONG and record.tokens is None)
    found = documents.split(record) if record.parts or is_document else [record]
    if size > MAX_SENTENCE and any(len(each.text) > MAX_SENTENCE for each in found):
        advice = "break it up" + ("" if is_document else ", or give --sentences split")
        raise BadRecord(f"a sentence is past the limit of {MAX_SENTENCE:,} characters; {advice}")
    if found[0].piece:
        source.notes["documents split into sentences"] += 1
    return found


def read_relabelled(
    path: Input,
    change: Callable[[Annotation], Annotation | None],
    *,
    on_bad: Callable[[DataError], None] | None = None,
    notes: Counter[str] | None = None,
    **options: Any,
) -> Iterator[Record]:
    """Like ``read``, with each annotation changed or dropped. A label with no place is a fault."""
    for record in read(path, on_bad=on_bad, notes=notes, **options):
        try:
            changed = tuple(filter(None, map(change, record.annotations)))
        except LabelError as error:
            fault = error_in(path, record.line, str(error))
            if on_bad is None:
                raise fault from None
            on_bad(fault)
        else:
            yield record if changed == record.annotations else replace(record, annotations=changed)
