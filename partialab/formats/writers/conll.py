"""CoNLL columns in IOB2, for the sentences in which the tag of every token is known."""

from collections import Counter
from collections.abc import Iterable
from typing import TextIO

from partialab.formats.notes import Omitted
from partialab.formats.tokens.token_rows import DOCSTART, PREDICTED
from partialab.formats.writers.whole_labels import tagged
from partialab.labels.schema import Schema
from partialab.labels.sentence import Record

_UNWRITABLE = f"sentences with a token that would read back as {DOCSTART} or a byte order mark"


def write(records: Iterable[Record], stream: TextIO, schema: Schema) -> Counter[str]:
    """Write one token and tag per line, with a comment above each predicted sentence."""
    left_out: Counter[str] = Counter()
    document = None
    for record in records:
        if (found := tagged(record, schema, left_out)) is None:
            continue
        words, tags = found
        if any(word.upper() == DOCSTART or word.startswith("\ufeff") for word in words):
            left_out[Omitted(f"{_UNWRITABLE} left out")] += 1
            continue
        if record.document != document:
            document = record.document
            stream.write(f"{DOCSTART}\tO\n\n")
        if record.predicted:
            stream.write(PREDICTED + "\n")
        stream.writelines(f"{word}\t{tag}\n" for word, tag in zip(words, tags, strict=True))
        stream.write("\n")
        left_out["sentences written without their original spacing"] += (
            " ".join(words) != record.text
        )
        left_out["sentences written without their id or meta"] += (
            record.id is not None or record.meta is not None
        )
        left_out["sentences written without their split"] += record.split not in (None, "pool")
        left_out["held-out sentences written with no mark (see --split)"] += record.held_out
    return +left_out
