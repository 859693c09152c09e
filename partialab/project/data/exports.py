"""Exporting a project's text and labels, with the gaps left unknown or filled by the model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from partialab import formats
from partialab.atomic import new_file
from partialab.formats.notes import Omitted
from partialab.formats.writers.whole_labels import gap_in
from partialab.labels.annotation import Annotation, Span
from partialab.labels.predictions import spans_frame
from partialab.labels.schema import UNNAMED, Schema, make_label
from partialab.labels.sentence import Record, Sentence
from partialab.labels.settle import in_conflict, settle
from partialab.labels.tokenizers import in_force, tokenizing
from partialab.project.workspace import Workspace
from partialab.store import corpus
from partialab.store.rows import chunks

if TYPE_CHECKING:
    from pandas import DataFrame

    from partialab.model.tagger import Tagger

_DISAGREED = "sentences not completed, because their labels conflict or the model cannot match them"


def export(
    space: Workspace, output: str | Path | TextIO, output_format: str, tagger: Tagger | None
) -> dict[str, Any]:
    """Write every occurrence. Counts ``records`` written, those ``completed``, and ``left_out``."""
    counts = {"records": 0, "completed": 0}
    left_out: Counter[str] = Counter()

    def counted(records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            counts["records"] += 1
            counts["completed"] += record.predicted is not None
            yield record

    with (
        tokenizing(tagger.tokenizer if tagger else in_force()),
        new_file(Path(output)) if isinstance(output, str | Path) else nullcontext(output) as stream,
        space.database.transaction() as connection,
    ):
        schema = space.schema(connection)
        records = corpus.records(connection, schema)
        if tagger is not None:
            records = _completed(space, records, tagger, schema, left_out)
        written = formats.write(counted(records), stream, schema=schema, format=output_format)
    counts["records"] -= sum(n for what, n in written.items() if isinstance(what, Omitted))
    return {**counts, "left_out": dict(left_out + written)}


def records_frame(records: list[dict[str, Any]]) -> DataFrame:
    """A row for each exported record."""
    import pandas

    # As objects first, so that an id stays a whole number in a column with gaps.
    frame = pandas.DataFrame(records or {"text": [], "kind": []}, dtype=object)
    return frame.infer_objects() if frame.notna().all(axis=None) else frame


def stored_spans_frame(records: list[dict[str, Any]], schema: Schema) -> DataFrame:
    """A row for each span of the exported records."""
    facets = schema.names or (UNNAMED,)

    def span(data: dict[str, Any]) -> Span:
        label = data.get("label")
        label = make_label({facets[0]: label} if isinstance(label, str) else label)
        return Span(data["start"], data["end"], label, score=data.get("score"))

    rows = ((n, each["text"], map(span, each.get("spans", ()))) for n, each in enumerate(records))
    return spans_frame(rows, facets)


def _completed(
    space: Workspace,
    records: Iterable[Record],
    tagger: Tagger,
    schema: Schema,
    left_out: Counter[str],
) -> Iterator[Record]:
    """The records, with a prediction for each whose labels leave something open."""
    with space.progress.task("Completing") as advance:
        for chunk in chunks(records):
            gaps = {
                index: Sentence.of(each.text, each.annotations, each.tokens)
                for index, each in enumerate(chunk)
                if gap_in(settle(each.text, each.annotations, schema, each.tokens), each, schema)
            }
            guesses = tagger.complete(list(gaps.values()), cache=space.cache)
            for (index, sentence), guess in zip(gaps.items(), guesses, strict=True):
                whole = Annotation("full", guess.spans)
                known = schema.extended(whole.pairs())
                if in_conflict(guess.text, [*sentence.annotations, whole], known, sentence.tokens):
                    left_out[_DISAGREED] += 1
                else:
                    chunk[index] = replace(chunk[index], predicted=whole)
            yield from chunk
            advance(len(chunk))
