"""Exporting a project's text and labels, with the gaps left unknown or filled by the model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from sqlalchemy import Connection

from partialab import formats
from partialab.atomic import new_file
from partialab.errors import UsageError
from partialab.formats.notes import Omitted, Written
from partialab.formats.registry import WRITERS
from partialab.formats.writers import spans
from partialab.labels import documents
from partialab.labels.annotation import Annotation
from partialab.labels.schema import Schema
from partialab.labels.sentence import Record, Sentence
from partialab.labels.settle import gap_in, in_conflict, settle, stated_spans
from partialab.labels.terms import Rules
from partialab.labels.tokenizers import in_force, tokenizing
from partialab.project.data.quality import AUDITED_SPLITS, quality_of
from partialab.project.workspace import Workspace
from partialab.store import corpus, votes
from partialab.store.records import SUBSETS, stored_sentences
from partialab.store.rows import chunks
from partialab.store.terms import stored_rules

if TYPE_CHECKING:
    from pandas import DataFrame

    from partialab.model.tagger import Tagger

_DISAGREED = "sentences not completed, because their labels conflict or the model cannot match them"
_UNSURE = "guessed spans left unknown, because they are not known to reach --min-precision"


def export(
    space: Workspace,
    output: str | Path | TextIO,
    output_format: str,
    tagger: Tagger | None,
    split: str | None = None,
    min_precision: float | None = None,
) -> dict[str, Any]:
    """Write the documents, or the sentences of one ``split``. See :meth:`Project.export`."""
    counts = dict.fromkeys(("records", "documents", "sentences", "completed", "conflicts"), 0)
    left_out: Counter[str] = Counter()
    threshold, quality = quality_of(
        space, tagger if split in AUDITED_SPLITS else None, min_precision
    )
    joins = getattr(WRITERS[output_format], "joins", False)

    def counted(records: Iterable[Record]) -> Iterator[Record]:
        last = None
        for group in documents.grouped(records):
            whole = group[0].piece and (group[0].id, group[0].piece.whole)
            counts["documents"] += len(group) > 1 or not whole or whole != last
            counts["records"] += 1 if joins else len(group)
            counts["sentences"] += len(group)
            last = whole
            for each in group:
                counts["completed"] += each.predicted is not None
                if len(each.annotations) > 1:
                    counts["conflicts"] += in_conflict(each.text, each.annotations, schema)
                yield each

    with (
        _sentences(space, tagger, split, left_out, threshold) as (records, schema),
        new_file(Path(output)) if isinstance(output, str | Path) else nullcontext(output) as stream,
    ):
        notes = formats.write(counted(records), stream, schema=schema, format=output_format)
    for what, count in notes.items():
        if isinstance(what, Written):
            counts["records"] = counts[f"{what}s"] = count
            continue
        left_out[what] += count
        if isinstance(what, Omitted):
            counts["records"] -= count
            counts["sentences"] -= count
    return {**counts, **quality, "left_out": dict(+left_out)}


@contextmanager
def _sentences(
    space: Workspace,
    tagger: Tagger | None,
    split: str | None,
    left_out: Counter[str],
    threshold: float | None,
) -> Iterator[tuple[Iterator[Record], Schema]]:
    if split not in (None, *SUBSETS):
        raise UsageError(f"Unknown --split {split!r}. Choose from {', '.join(SUBSETS)}.")
    with (
        tokenizing(tagger.tokenizer if tagger else in_force()),
        space.database.transaction() as connection,
    ):
        schema = space.schema(connection)
        records = stored_sentences(connection, schema, split)
        if tagger:
            records = _completed(space, connection, records, tagger, left_out, threshold)
        yield records, schema


def records_frame(records: list[dict[str, Any]]) -> DataFrame:
    """A row for each exported record."""
    import pandas

    # As objects first, so that an id stays a whole number in a column with gaps.
    frame = pandas.DataFrame(records or {"text": [], "kind": []}, dtype=object)
    return frame.infer_objects() if frame.notna().all(axis=None) else frame


def spans_frame(
    space: Workspace, tagger: Tagger | None, split: str | None, min_precision: float | None = None
) -> DataFrame:
    """The table of spans, indexed by document. A span's words are under ``span``."""
    import pandas

    threshold, _ = quality_of(space, tagger if min_precision else None, min_precision)
    with _sentences(space, tagger, split, Counter(), threshold) as (records, schema):
        columns, rows = spans.columns(schema), [*spans.rows(records, schema, Counter())]
    cells = []
    for _, text, values, more in rows:
        own = dict(zip(columns, values, strict=True))
        cells.append(own | {"text": text, "span": own["text"]} | more)
    columns.insert(columns.index("text") + 1, "span")
    columns = [*dict.fromkeys([*columns, *(name for *_, more in rows for name in more)])]
    return pandas.DataFrame(cells, pandas.Index([number for number, *_ in rows]), columns)


def _completed(
    space: Workspace,
    connection: Connection,
    records: Iterable[Record],
    tagger: Tagger,
    left_out: Counter[str],
    threshold: float | None,
) -> Iterator[Record]:
    """The records, with a prediction for each whose labels leave something open.

    With a ``threshold``, it has only the guesses that reach it, and the rest stays unknown.
    """
    schema, rules = space.schema(connection), Rules(stored_rules(connection))
    with space.progress.task("Completing") as advance:
        for chunk in chunks(records):
            gaps = {
                index: Sentence.of(each.text, each.annotations, each.tokens)
                for index, each in enumerate(chunk)
                if gap_in(settle(each.text, each.annotations, schema, each.tokens), each, schema)
            }
            if tagger.label_model:
                cast = votes.by_text(connection, [each.text for each in gaps.values()])
                gaps = {at: replace(s, votes=cast.get(s.text, ())) for at, s in gaps.items()}
            if rules:
                gaps |= _with_implied(connection, gaps, rules)
            guesses = tagger.complete(list(gaps.values()), cache=space.cache)
            for (index, sentence), guess in zip(gaps.items(), guesses, strict=True):
                whole = Annotation("full", guess.spans)
                known = schema.extended(whole.pairs())
                if in_conflict(guess.text, [*sentence.annotations, whole], known, sentence.tokens):
                    left_out[_DISAGREED] += 1
                    continue
                stated = stated_spans(
                    settle(guess.text, sentence.annotations, known, sentence.tokens)
                )
                # A score of 1 is for people's spans alone.
                found = [
                    replace(s, score=1.0 if s in stated else min(s.score or 0, 0.9999))
                    for s in guess.spans
                ]
                if threshold is None:
                    chunk[index] = replace(chunk[index], predicted=Annotation("full", (*found,)))
                    continue
                kept = [s for s in found if s in stated or (s.score or 0) >= threshold]
                left_out[_UNSURE] += len(found) - len(kept)
                if set(kept) - stated:
                    chunk[index] = replace(chunk[index], predicted=Annotation("spans", (*kept,)))
            yield from (replace(each, sourced=True) for each in chunk)
            advance(len(chunk))


def _with_implied(
    connection: Connection, sentences: Mapping[int, Sentence], rules: Rules
) -> dict[int, Sentence]:
    """Those of the sentences that are trainable, with what the rules say about them."""
    # A document of one sentence is exported with the whitespace around it.
    texts = {text for each in sentences.values() for text in (each.text, each.text.strip())}
    ids = votes.sentence_ids(connection, texts)
    trainable = set(corpus.trainable_among(connection, ids.values()))
    return {
        index: replace(each, implied=rules.implied(each))
        for index, each in sentences.items()
        if ids.get(each.text, ids.get(each.text.strip())) in trainable
    }
