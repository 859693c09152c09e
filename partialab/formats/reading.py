"""Reading any input, with the checks and repairs that apply to every record."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from partialab.errors import DataError
from partialab.formats import documents
from partialab.formats.inputs import Input, error_in, files_of
from partialab.formats.limits import MAX_SENTENCE
from partialab.formats.notes import TextNote
from partialab.formats.options import Reading
from partialab.formats.readers import brat, document
from partialab.formats.registry import input_format, reader_of
from partialab.formats.segmenter import LONG
from partialab.formats.source import BadRecord, Source, opened
from partialab.labels.annotation import Annotation, Span
from partialab.labels.relabelling import LabelError
from partialab.labels.sentence import Record, quoted
from partialab.progress import SILENT, Progress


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
    """
    reading = Reading(**options)
    input_format(reading.format)
    counts = Counter() if notes is None else notes

    def records() -> Iterator[Record]:
        for file in files_of([path], counts):
            with opened(file, reading, counts) as source:
                yield from _records(source, on_bad, keep_blank, formats)
        for note, count in counts.items():
            if isinstance(note, TextNote):
                progress.note(f"{note}: {count:,}")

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
            except BadRecord as error:
                name = f"id {item.id}" if item.id is not None else quoted(item.text.strip(), 30)
                item = source.error(item.line, f"{error} ({name})" if name != "''" else str(error))
        if on_bad is None:
            raise item
        on_bad(item)


def _checked(record: Record, source: Source, keep_blank: bool) -> Record:
    text = record.text
    if not keep_blank and not text.strip():
        raise BadRecord("the text is blank; fill it in or remove the record")
    if "\0" in text:
        raise BadRecord("the text contains a NUL character; remove it")
    for annotation in record.annotations:
        if problem := annotation.fault(text):
            raise BadRecord(problem)
    spans = (span for each in record.annotations for span in each.spans)
    if any(text[span.start].isspace() or text[span.end - 1].isspace() for span in spans):
        trimmed = tuple(_trimmed(each, text, source) for each in record.annotations)
        record = replace(record, annotations=trimmed)
    if record.parts:
        documents.check_parts(record)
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
        advice = "shorten it" + ("" if is_document else ", or use --sentences split")
        raise BadRecord(f"a sentence exceeds the limit of {MAX_SENTENCE:,} characters; {advice}")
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
    """Like ``read``, but ``change`` replaces or drops each annotation, or rejects its record."""
    for record in read(path, on_bad=on_bad, notes=notes, **options):
        try:
            changed = tuple(filter(None, map(change, record.annotations)))
        except LabelError as error:
            bad = error_in(path, record.line, str(error))
            if on_bad is None:
                raise bad from None
            on_bad(bad)
        else:
            yield record if changed == record.annotations else replace(record, annotations=changed)
