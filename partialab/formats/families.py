"""The built-in formats that have several readers, and the order in which readers are tried."""

from collections.abc import Iterator
from dataclasses import dataclass

from partialab.errors import DataError
from partialab.formats.protocols import Reader
from partialab.formats.readers import (
    brat,
    conll,
    doccano,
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
    span_export,
    span_table,
    token_table,
    webanno,
)
from partialab.formats.source import Source
from partialab.labels.sentence import Record


@dataclass(frozen=True)
class Family:
    """Readers that share a name. The first that recognises a file reads it, or else the last."""

    members: tuple[Reader, ...]

    def pick(self, source: Source) -> Reader:
        *likely, last = self.members
        return next((each for each in likely if each.recognises(source)), last)

    def recognises(self, source: Source) -> bool:
        return any(each.recognises(source) for each in self.members)

    def read(self, source: Source) -> Iterator[Record | DataError]:
        return self.pick(source).read(source)


_TABLES: tuple[Reader, ...] = (
    native_table,
    span_export,
    label_studio_flat,
    huggingface,
    span_table,
    token_table,
)
_JSON: tuple[Reader, ...] = (label_studio, prodigy, spacy, label_studio_flat, huggingface, doccano)
# Columns come before JSON and XML, because a token may be `{` or `<`.
DETECTED: tuple[Reader, ...] = (
    *(brat, webanno, semeval_phrases, conll, semeval, *_JSON[:3]),
    *(*_TABLES, doccano, sentence_table, jsonl),
)

JSON = Family((*_JSON, span_table, jsonl))
TABLE = Family((*_TABLES, sentence_table))
LABEL_STUDIO = Family((label_studio, label_studio_flat))
SEMEVAL = Family((semeval_phrases, semeval))
