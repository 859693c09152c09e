"""Tagging a file, a chunk at a time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from partialab import formats
from partialab.formats import documents
from partialab.formats.writers.jsonl import line
from partialab.labels.annotation import Annotation
from partialab.labels.evidence import Evidence, Prediction
from partialab.labels.schema import Label, Schema
from partialab.labels.sentence import Record, Sentence
from partialab.model.portions import portions
from partialab.progress import SILENT, Progress

if TYPE_CHECKING:
    from partialab.model.tagger import Tagger

# In characters, so that memory depends neither on the number of records nor on their length.
_CHUNK = 100_000
_PER_RECORD = 20

_Tagged = list[tuple[Record, Prediction]]
"""The sentences of one input record, each with what was found in it."""


def predict_file(
    tagger: Tagger,
    file: str | Path,
    stream: TextIO,
    *,
    output_format: str = "jsonl",
    progress: Progress = SILENT,
    **reading: Any,
) -> dict[str, int]:
    """Write a record for each of ``file``'s, with predictions in place of any labels it had.

    A document is tagged a sentence at a time, and written whole. Gives the numbers of
    ``sentences`` and ``spans``.
    """
    counts = {"sentences": 0, "spans": 0}
    notes: Counter[str] = Counter()

    def tagged(records: Iterable[Record]) -> Iterator[_Tagged]:
        groups = documents.grouped(records)
        with progress.task("Tagging") as advance:
            for chunk in portions(groups, _size, _CHUNK):
                sentences = [Sentence.of(r.text, (), r.tokens) for group in chunk for r in group]
                found = tagger.tag(sentences)
                counts["sentences"] += len(found)
                counts["spans"] += sum(len(guess.spans) for guess in found)
                guesses = iter(found)
                yield from ([(record, next(guesses)) for record in group] for group in chunk)
                advance(len(found))

    groups = tagged(formats.read(file, keep_blank=True, notes=notes, **reading))
    if output_format == "jsonl":
        stream.writelines(line(_as_json(group, tagger.schema)) + "\n" for group in groups)
    else:
        records = (_as_record(*pair, output_format) for group in groups for pair in group)
        left_out = formats.write(records, stream, schema=tagger.schema, format=output_format)
        for what, count in left_out.items():
            progress.warn(f"{what}: {count:,}")
    for what, count in notes.items():
        if what.startswith(("files ", "workbooks ")):  # the other notes are about labels
            progress.note(f"{what}: {count:,}")
    return counts


def _size(group: list[Record]) -> int:
    return sum(len(record.text) + _PER_RECORD for record in group)


def _as_record(record: Record, guess: Prediction, output_format: str) -> Record:
    found = Annotation("full", guess.spans)
    if output_format == "conll":  # scoring scripts would trip over a comment
        return replace(record, annotations=(found,))
    return replace(record, annotations=(), predicted=found)


def _as_json(group: _Tagged, schema: Schema) -> dict[str, Any]:
    sentences = [replace(r, annotations=(Annotation("full", guess.spans),)) for r, guess in group]
    whole = documents.join(sentences, schema)
    # A document has a label if any sentence has it, with the evidence of all that do.
    evidence: dict[Label, Evidence] = {}
    for record, guess in group:
        start = record.piece.start if record.piece else 0
        for each in guess.evidence:
            held = evidence.get(each.label, replace(each, tokens=()))
            tokens = documents.moved(Annotation("spans", each.tokens), start).spans
            evidence[each.label] = Evidence(
                each.label, max(held.score, each.score), held.tokens + tokens
            )
    found = replace(whole.annotations[0], labels=tuple(evidence))
    return formats.prediction_json(
        replace(whole, annotations=(found,)), schema, [*evidence.values()]
    )
