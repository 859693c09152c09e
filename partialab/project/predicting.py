"""Tagging a file, a chunk at a time."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from partialab import formats
from partialab.labels.annotation import Annotation
from partialab.labels.sentence import Record, Sentence
from partialab.progress import SILENT, Progress

if TYPE_CHECKING:
    from partialab.model.tagger import Tagger

_CHUNK = 512


def predict_file(
    tagger: Tagger,
    file: str | Path,
    stream: TextIO,
    *,
    format: str | None = None,
    output_format: str = "jsonl",
    progress: Progress = SILENT,
) -> dict[str, int]:
    """Write a record for each of ``file``'s, with predictions in place of any labels it had.

    Gives the numbers of ``sentences`` and ``spans`` written.
    """
    counts = {"sentences": 0, "spans": 0}

    def tagged(records: Iterable[Record]) -> Iterator[Record]:
        iterator = iter(records)
        with progress.task("Tagging") as advance:
            while chunk := list(islice(iterator, _CHUNK)):
                found = tagger.tag([Sentence.of(each.text, (), each.tokens) for each in chunk])
                for record, guess in zip(chunk, found, strict=True):
                    counts["sentences"] += 1
                    counts["spans"] += len(guess.spans)
                    annotation = Annotation("full", guess.spans, labels=guess.labels)
                    yield replace(record, annotations=(annotation,))
                advance(len(chunk))

    records = tagged(formats.read(file, format=format, keep_blank=True))
    if output_format == "jsonl":
        for record in records:
            line = json.dumps(formats.prediction_json(record, tagger.schema), ensure_ascii=False)
            stream.write(line + "\n")
    else:
        left_out = formats.write(records, stream, schema=tagger.schema, format=output_format)
        for what, count in left_out.items():
            progress.warn(f"{what}: {count}")
    return counts
