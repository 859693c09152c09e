"""Readers and writers by name, and the checks that every record passes on its way in."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Protocol, TextIO

from partialab.errors import DataError, UsageError
from partialab.formats import conll, conll_writer, foreign, jsonl, semeval, text
from partialab.formats.source import Source, opened
from partialab.labels.annotation import Annotation, Span
from partialab.labels.schema import Schema
from partialab.labels.sentence import Record


class Reader(Protocol):
    """A format that can be read. A module with these two functions is one."""

    def recognises(self, source: Source) -> bool:
        """Whether the first lines are unmistakably in this format."""

    def read(self, source: Source, notes: Counter[str]) -> Iterator[Record | DataError]:
        """The records, with an error in the place of each bad one. A bad file raises."""


class Writer(Protocol):
    """A format that can be written."""

    def write(self, records: Iterable[Record], stream: TextIO, schema: Schema) -> Counter[str]:
        """Write the records, and count what the format could not hold."""


# Detection asks in this order. Columns come first because a token may be `{` or `<`.
READERS: dict[str, Reader] = {"conll": conll, "semeval": semeval, "jsonl": jsonl, "text": text}
WRITERS: dict[str, Writer] = {"jsonl": jsonl, "conll": conll_writer, "text": text}
ALIASES = {"native": "jsonl", "txt": "text", "xml": "semeval", "mams": "semeval"}
SUFFIXES = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".conll", ".iob", ".iob2", ".bio", ".iobes", ".bioes"), "conll"),
    ".xml": "semeval",
    ".txt": "text",
}


def read(
    path: str | Path,
    *,
    format: str | None = None,
    on_bad: Callable[[DataError], None] | None = None,
    notes: Counter[str] | None = None,
    keep_blank: bool = False,
) -> Iterator[Record]:
    """The valid records of a file, or of standard input for ``-``, one at a time.

    A bad record raises :class:`DataError`, or goes to ``on_bad`` and is skipped. A fault of the
    whole file always raises. ``notes`` counts what was repaired or left out, by a plain phrase.
    A record whose text is blank is a bad one, unless ``keep_blank``.
    """
    name = None if format is None else _known(format, READERS, "--format")
    return _records(path, name, on_bad, Counter() if notes is None else notes, keep_blank)


def write(
    records: Iterable[Record], stream: TextIO, *, schema: Schema, format: str = "jsonl"
) -> Counter[str]:
    """Write records, and count what the format could not hold, by a plain phrase."""
    return WRITERS[_known(format, WRITERS, "--output-format")].write(records, stream, schema)


def output_format(path: Path | None, name: str | None) -> str:
    """The format to write: ``name`` if given, else the one of the suffix, else ``jsonl``."""
    if name is not None:
        return _known(name, WRITERS, "--output-format")
    by_suffix = SUFFIXES.get(path.suffix.lower(), "") if path else ""
    return by_suffix if by_suffix in WRITERS else "jsonl"


def _known(name: str, formats: Mapping[str, object], option: str) -> str:
    canonical = ALIASES.get(name.lower(), name.lower())
    if canonical not in formats:
        raise UsageError(f"{option} cannot be {name!r}. Choose from {', '.join(sorted(formats))}.")
    return canonical


def _detect(source: Source) -> str:
    for name, reader in READERS.items():
        if reader.recognises(source):
            return name
    # Any file can pass for plain text, so that is the last resort.
    name = SUFFIXES.get(source.suffix, "text")
    if name == "text" and (refusal := foreign.file_refusal(source)):
        raise source.error(None, refusal)
    return name


def _records(
    path: str | Path,
    name: str | None,
    on_bad: Callable[[DataError], None] | None,
    notes: Counter[str],
    keep_blank: bool,
) -> Iterator[Record]:
    with opened(path, notes) as source:
        if not source.head:
            return
        for item in READERS[name or _detect(source)].read(source, notes):
            if isinstance(item, Record):
                fault = _fault(item, keep_blank)
                if fault is None:
                    yield _trimmed(item, notes)
                    continue
                item = source.error(item.line, fault)
            if on_bad is None:
                raise item
            on_bad(item)


def _fault(record: Record, keep_blank: bool) -> str | None:
    if not keep_blank and not record.text.strip():
        return "the text is blank; fill it in or remove the record"
    if "\0" in record.text:
        return "the text holds a NUL character; remove it"
    return next(filter(None, (each.fault(record.text) for each in record.annotations)), None)


def _trimmed(record: Record, notes: Counter[str]) -> Record:
    """The record with no whitespace at either end of any span."""

    def trim(span: Span) -> Span:
        covered = record.text[span.start : span.end]
        if covered == covered.strip():
            return span
        notes["spans trimmed of whitespace"] += 1
        start = span.end - len(covered.lstrip())
        return replace(span, start=start, end=start + len(covered.strip()))

    def mend(annotation: Annotation) -> Annotation:
        spans = tuple(map(trim, annotation.spans))
        return annotation if spans == annotation.spans else replace(annotation, spans=spans)

    annotations = tuple(map(mend, record.annotations))
    return record if annotations == record.annotations else replace(record, annotations=annotations)
