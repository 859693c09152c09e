"""Readers and writers by name, and how a file's format is told."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Protocol, TextIO

from partialab.errors import DataError, UsageError
from partialab.formats import foreign, tables
from partialab.formats.json_values import holds_json
from partialab.formats.readers import (
    brat,
    conll,
    doccano,
    document,
    huggingface,
    jsonl,
    label_studio,
    label_studio_flat,
    native_table,
    prodigy,
    semeval,
    semeval_phrases,
    sentence_table,
    spacy,
    text,
    token_table,
)
from partialab.formats.source import Source
from partialab.formats.writers import conll as conll_writer
from partialab.formats.writers import huggingface as huggingface_writer
from partialab.formats.writers import jsonl as jsonl_writer
from partialab.formats.writers import label_studio as label_studio_writer
from partialab.formats.writers import table as table_writer
from partialab.formats.writers import text as text_writer
from partialab.labels.schema import Schema
from partialab.labels.sentence import Record


class Reader(Protocol):
    """A format that can be read. A module with these two functions is one."""

    def recognises(self, source: Source) -> bool:
        """Whether the first lines are unmistakably in this format."""

    def read(self, source: Source) -> Iterator[Record | DataError]:
        """The records, with an error in the place of each bad one. A bad file raises."""


class Writer(Protocol):
    """A format that can be written."""

    def write(self, records: Iterable[Record], stream: TextIO, schema: Schema) -> Counter[str]:
        """Write the records, and count what the format could not hold."""


_TABLES: tuple[Reader, ...] = (native_table, label_studio_flat, huggingface, token_table)
_JSON: tuple[Reader, ...] = (label_studio, prodigy, spacy, label_studio_flat, huggingface, doccano)
# Columns come before JSON and XML, because a token may be `{` or `<`.
_DETECTED: tuple[Reader, ...] = (
    *(brat, semeval_phrases, conll, semeval, *_JSON[:3]),
    *(*_TABLES, doccano, sentence_table, jsonl),
)
READERS: dict[str, tuple[Reader, ...]] = {
    "jsonl": (jsonl,),
    "json": (*_JSON, jsonl),
    "text": (text,),
    "document": (document,),
    "csv": (*_TABLES, sentence_table),
    "conll": (conll,),
    "label-studio": (label_studio, label_studio_flat),
    "doccano": (doccano,),
    "prodigy": (prodigy,),
    "brat": (brat,),
    "spacy": (spacy,),
    "huggingface": (huggingface,),
    "semeval": (semeval_phrases, semeval),
}
"""The readers of each name. The first that recognises a file reads it, or else the last."""

WRITERS: dict[str, Writer] = {
    "jsonl": jsonl_writer,
    "conll": conll_writer,
    "label-studio": label_studio_writer,
    "csv": table_writer,
    "huggingface": huggingface_writer,
    "text": text_writer,
}
_ALIASES = {
    **{"native": "jsonl", "txt": "text", "xml": "semeval", "mams": "semeval"},
    **dict.fromkeys(("labelstudio", "ls"), "label-studio"),
    **dict.fromkeys(("hf", "hugging-face"), "huggingface"),
}
_READ_ALIASES = {**_ALIASES, **dict.fromkeys(tables.FORMATS, "csv"), "json-min": "label-studio"}
_SUFFIXES = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".conll", ".conllu", ".iob", ".iob2", ".bio", ".iobes", ".bioes"), "conll"),
    ".csv": "csv",
    ".xml": "semeval",
    ".txt": "text",
}
_UNWRITTEN = (".xlsx", ".xls", ".tsv", ".xml", ".ann", ".gz", ".zip", ".parquet")


def input_format(name: str | None) -> str | None:
    """The usual name of a format that can be read."""
    return name and _known(name, READERS, _READ_ALIASES, "--format")


def reader_of(source: Source) -> Reader:
    """The reader that the user names, or else the one that the content or the suffix calls for."""
    name = input_format(source.options.format)
    if name is None:
        if found := next((each for each in _DETECTED if each.recognises(source)), None):
            return found
        name = "csv" if tables.is_declared(source) else _SUFFIXES.get(source.suffix, "text")
        # Any file can pass for plain text, so that is the last resort.
        if name == "text" and (refusal := foreign.file_refusal(source)):
            raise source.error(None, refusal)
    if name == "csv" and holds_json(source):
        raise source.error(None, "this is JSON, not a table; leave --format out")
    *likely, last = READERS[name]
    return next((each for each in likely if each.recognises(source)), last)


def name_of(reader: Reader) -> str:
    """The narrowest name that ``--format`` has for a reader."""
    return min((len(each), name) for name, each in READERS.items() if reader in each)[1]


def write(
    records: Iterable[Record], stream: TextIO, *, schema: Schema, format: str = "jsonl"
) -> Counter[str]:
    """Write records, and count what the format could not hold, by a plain phrase."""
    return WRITERS[output_format(None, format)].write(records, stream, schema)


def output_format(path: Path | None, name: str | None) -> str:
    """The format to write: ``name`` if given, else the one of the suffix, else ``jsonl``."""
    if name is not None:
        return _known(name, WRITERS, _ALIASES, "--output-format")
    suffix = path.suffix.lower() if path else ""
    if suffix in _UNWRITTEN:
        raise UsageError(
            f"partialab does not write {suffix} files. End the name with .jsonl, .csv, .conll or "
            ".txt, or give --output-format."
        )
    return _SUFFIXES.get(suffix, "jsonl")


def _known(
    name: str, formats: Mapping[str, object], aliases: Mapping[str, str], option: str
) -> str:
    spelled = name.lower().replace("_", "-")
    if (canonical := aliases.get(spelled, spelled)) not in formats:
        raise UsageError(f"{option} cannot be {name!r}. Choose from {', '.join(sorted(formats))}.")
    return canonical
