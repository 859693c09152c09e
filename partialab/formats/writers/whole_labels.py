"""Labels for formats that cannot express "unknown", and so need fully labelled sentences."""

import re
from collections import Counter
from itertools import pairwise

from partialab.formats.notes import Omitted
from partialab.formats.tokens.schemes import NESTED
from partialab.labels.annotation import Span
from partialab.labels.schema import Label, Schema, label_name
from partialab.labels.sentence import Record, Sentence
from partialab.labels.settle import gap_in, settle
from partialab.labels.tokens import token_range

_WORD = re.compile(r"\S+")


def tagged(
    record: Record, schema: Schema, left_out: Counter[str]
) -> tuple[list[str], list[str]] | None:
    """The words and their IOB2 tags, which are bare if the schema has no facet.

    If one tag per word cannot express the labels, counts that in ``left_out`` and returns None.
    """
    settled = record.predicted or settle(record.text, record.annotations, schema, record.tokens)
    spans = sorted(set(settled.spans if settled else ()), key=lambda span: (span.start, span.end))
    obstacle = gap_in(settled, record, schema) or _overlap(spans)
    if record.scored_elsewhere:  # these formats are for training other models
        obstacle = obstacle or "of the pool that copy a dev, test or held-out one"
    if obstacle or settled is None:
        left_out[Omitted(f"sentences {obstacle} left out")] += 1
        return None
    # No span cuts these tokens, and they contain no whitespace, which would shift columns.
    cut = Sentence.of(record.text, (settled,), record.tokens).tokens
    tokens = [word.span() for token in cut for word in _WORD.finditer(record.text, *token)]
    tags = ["O"] * len(tokens)
    for span in spans:
        first, last = token_range(tokens, span.start, span.end)
        ending = _ending(span.label, left_out) if schema.facets else ""
        tags[first:last] = [("B" if i == first else "I") + ending for i in range(first, last)]
    return [record.text[start:end] for start, end in tokens], tags


def _overlap(spans: list[Span]) -> str | None:
    for span, following in pairwise(spans):
        if (span.start, span.end) == (following.start, following.end):
            return "with several labels on one span"
        if following.start < span.end:
            return "with overlapping spans"
    return None


def _ending(label: Label, left_out: Counter[str]) -> str:
    name = label_name(label)
    safe = NESTED.sub("_", "_".join(name.split()))
    left_out["labels written with their facets joined by /"] += len(label) > 1
    left_out["labels written with _ for a space or a bar"] += safe != name
    return f"-{safe}"
