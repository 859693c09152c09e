"""Readers and writers by name, and format detection."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TextIO

from partialab.compat import means_omitted
from partialab.errors import DataError, UsageError
from partialab.formats.families import DETECTED, Family
from partialab.formats.notes import Omitted
from partialab.formats.protocols import Reader, Writer
from partialab.formats.readers import brat, text
from partialab.formats.records.json_values import holds_json
from partialab.formats.source import Source
from partialab.formats.tables import delimited
from partialab.labels.schema import Schema
from partialab.labels.sentence import Record
from partialab.plugins import Registry, warn_once

READERS: Registry[Reader] = Registry("reader")
WRITERS: Registry[Writer] = Registry("writer")

_ALIASES = {
    **{"native": "jsonl", "txt": "text", "xml": "semeval", "mams": "semeval"},
    **dict.fromkeys(("labelstudio", "ls"), "label-studio"),
    **dict.fromkeys(("hf", "hugging-face"), "huggingface"),
}
_READ_ALIASES = {**_ALIASES, **dict.fromkeys(delimited.FORMATS, "csv"), "json-min": "label-studio"}
_READ_ALIASES |= {"parquet": "json", "conllu": "conll"}
_SUFFIXES = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".conll", ".conllu", ".iob", ".iob2", ".bio", ".iobes", ".bioes"), "conll"),
    ".csv": "csv",
    ".xml": "semeval",
    ".txt": "text",
}
_UNWRITABLE = (".xlsx", ".xls", ".tsv", ".xml", ".ann", ".gz", ".zip", ".parquet", ".spacy")


def input_format(name: str | None) -> str | None:
    """The canonical name of an input format. Raises ``UsageError`` if there is no such format."""
    return name and _canonical(name, READERS, _READ_ALIASES, "--format")


def reader_of(source: Source) -> tuple[str, Reader] | None:
    """The reader that the user names, or else the one detected from the content or suffix.

    Returns its most specific ``--format`` name too, or None if the input is blank.
    """
    name = input_format(source.options.format) or _recognising_plugin(source, binary=True)
    if name and _is_binary(READERS[name]):
        return name, READERS[name]
    if not source.head and not (source.suffix == ".ann" and brat.recognises(source)):
        return None
    # Plugins go first, since theirs may be a special case of a built-in format.
    name = name or _recognising_plugin(source, binary=False)
    if name is None:
        if found := next((each for each in DETECTED if each.recognises(source)), None):
            return _specific_name(found), found
        name = "csv" if delimited.is_declared(source) else _SUFFIXES.get(source.suffix, "text")
        # Any file can be read as plain text, so that is the last resort.
        if name == "text" and (reason := text.why_not_text(source)):
            raise source.error(None, reason)
    if name == "csv" and holds_json(source):
        raise source.error(None, "this is JSON, not a table; omit --format")
    if isinstance(reader := READERS[name], Family):
        reader = reader.pick(source)
        return _specific_name(reader) or name, reader
    return name, reader


def _recognising_plugin(source: Source, *, binary: bool) -> str | None:
    """The first plugin that recognises the input."""
    for name, reader in READERS.added().items():
        try:
            if _is_binary(reader) == binary and reader.recognises(source):
                return name
        except DataError:  # the input is invalid, which the chosen reader will report
            continue
        except Exception as error:
            warn_once(str(READERS.plugins[name].failure(error)))
    return None


def _specific_name(reader: Reader) -> str:
    sizes = (
        (len(members), name)
        for name, each in READERS.built_in().items()
        if reader in (members := each.members if isinstance(each, Family) else (each,))
    )
    return min(sizes, default=(0, ""))[1]


def _is_binary(part: Reader | Writer) -> bool:
    return bool(getattr(part, "binary", False))


def write(
    records: Iterable[Record], stream: TextIO, *, schema: Schema, format: str = "jsonl"
) -> Counter[str]:
    """Write records, and count what the format could not hold.

    A binary format is written to ``stream.buffer``.
    """
    name = output_format(None, format)
    if binary := _is_binary(WRITERS[name]):
        if not hasattr(stream, "buffer"):
            raise UsageError(f"The {format} format is binary. Name an output file with -o.")
        stream.flush()
    notes = WRITERS[name].write(records, stream.buffer if binary else stream, schema)
    if name in WRITERS.built_in():
        return notes
    return Counter({Omitted(k) if means_omitted(k) else k: count for k, count in notes.items()})


def output_format(path: Path | None, name: str | None) -> str:
    """The format to write: ``name`` if given, or else the format of the suffix, or ``jsonl``."""
    if name is not None:
        return _canonical(name, WRITERS, _ALIASES, "--output-format")
    suffix = path.suffix.lower() if path else ""
    if suffix and suffix not in _SUFFIXES:
        for known, writer in WRITERS.added().items():
            if getattr(writer, "suffix", None) == suffix:
                return known
    if suffix in _UNWRITABLE:
        advice = "End the name with .jsonl, .csv, .conll or .txt, or use --output-format."
        raise UsageError(f"partialab cannot write {suffix} files without a plugin. {advice}")
    return _SUFFIXES.get(suffix, "jsonl")


def _canonical(
    name: str, formats: Mapping[str, object], aliases: Mapping[str, str], option: str
) -> str:
    spelled = name.lower().replace("_", "-")
    for each in (name, spelled, aliases.get(spelled)):
        if each is not None and each in formats:
            return each
    raise UsageError(f"Unknown {option} {name!r}. Choose from {', '.join(sorted(formats))}.")
