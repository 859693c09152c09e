"""JSON Lines of ``tokens`` and ``ner_tags``, for the sentences in which every tag is known."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, TextIO

from partialab.formats.writers.jsonl import line
from partialab.formats.writers.whole_labels import tagged
from partialab.labels.schema import Schema
from partialab.labels.sentence import Record


def write(records: Iterable[Record], stream: TextIO, schema: Schema) -> Counter[str]:
    """Write tags as IOB2 names. Every line has the same keys and types, as Arrow needs."""
    left_out: Counter[str] = Counter()
    for record in records:
        if (found := tagged(record, schema, left_out)) is None:
            continue
        data: dict[str, Any] = {
            "id": None if record.id is None else str(record.id),
            "text": record.text,
            "tokens": found[0],
            "ner_tags": found[1],
            "document": record.document,
            "offset": record.offset,
            "split": record.split or "pool",
            "predicted": record.predicted is not None,
            "held_out": record.held_out,
            "meta_json": line(record.all_meta),
        }
        stream.write(line(data) + "\n")
    return +left_out
