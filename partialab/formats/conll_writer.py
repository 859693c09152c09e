"""CoNLL columns in IOB2, for the sentences in which the tag of every token is known."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from typing import TextIO

from partialab.formats.conll import DOCSTART, NESTED
from partialab.labels.annotation import Annotation, Span
from partialab.labels.schema import Label, Schema, label_name
from partialab.labels.sentence import Record, Sentence
from partialab.labels.settle import settle
from partialab.labels.tokens import Tokens, token_range

_WORD = re.compile(r"\S+")


def write(records: Iterable[Record], stream: TextIO, schema: Schema) -> Counter[str]:
    """Write a token and a tag a line. The tags are bare B, I and O if the schema has no facet.

    A sentence goes in whole or not at all, because a column has no way to say "unknown".
    """
    left_out: Counter[str] = Counter()
    document = None
    for record in records:
        settled = settle(record.text, record.annotations, schema, record.tokens)
        if settled is None:
            why = "without labels" if not record.annotations else "whose labels settle nothing"
            left_out[f"sentences {why} left out"] += 1
            continue
        spans = sorted(set(settled.spans), key=lambda span: (span.start, span.end))
        tokens = _tokens(record, settled)
        words = [record.text[start:end] for start, end in tokens]
        if obstacle := _obstacle(settled, spans, words, schema):
            left_out[f"sentences {obstacle} left out"] += 1
            continue
        tags = ["O"] * len(tokens)
        for span in spans:
            first, last = token_range(tokens, span.start, span.end)
            ending = _ending(span.label, left_out) if schema.facets else ""
            tags[first:last] = [("B" if i == first else "I") + ending for i in range(first, last)]
        if record.document != document:
            document = record.document
            stream.write(f"{DOCSTART}\tO\n\n")
        stream.writelines(f"{word}\t{tag}\n" for word, tag in zip(words, tags, strict=True))
        stream.write("\n")
        left_out["sentences written without their own spacing"] += " ".join(words) != record.text
        left_out["sentences written without their id or meta"] += (
            record.id is not None or record.meta is not None
        )
        left_out["dev and test sentences written unmarked"] += record.split in ("dev", "test")
    return +left_out


def _tokens(record: Record, settled: Annotation) -> Tokens:
    """Tokens that no span cuts and that hold no whitespace, which would shift the columns."""
    tokens = Sentence.of(record.text, (settled,), record.tokens).tokens
    return tuple(word.span() for token in tokens for word in _WORD.finditer(record.text, *token))


def _obstacle(
    settled: Annotation, spans: list[Span], words: list[str], schema: Schema
) -> str | None:
    """What keeps a sentence out of the file, as a phrase to follow "sentences"."""
    if settled.kind == "sentence":
        known = not settled.labels
    else:
        bounded = settled.kind != "type" or not spans
        known = bounded and all(len(span.label) >= len(schema.facets) for span in spans)
    if not (known and settled.complete):
        return "with partial labels"
    for span, following in pairwise(spans):
        if (span.start, span.end) == (following.start, following.end):
            return "with several labels on one span"
        if following.start < span.end:
            return "with overlapping spans"
    if any(word.upper() == DOCSTART or word.startswith("\ufeff") for word in words):
        return f"with a token that would read back as {DOCSTART} or a byte order mark"
    return None


def _ending(label: Label, left_out: Counter[str]) -> str:
    name = label_name(label)
    safe = NESTED.sub("_", "_".join(name.split()))
    left_out["labels written with their facets joined by /"] += len(label) > 1
    left_out["labels written with _ for a space or a bar"] += safe != name
    return f"-{safe}"
