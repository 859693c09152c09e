"""Tagging a file with a saved model, in this process or on an executor's workers."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, tee
from operator import itemgetter
from pathlib import Path
from typing import Any, TextIO

from partialab import executors, formats, outputs
from partialab.atomic import new_file
from partialab.formats import documents
from partialab.formats.inputs import with_partner
from partialab.formats.writers.jsonl import line
from partialab.labels.annotation import Annotation
from partialab.labels.predictions import Evidence, Prediction
from partialab.labels.schema import Label, Schema
from partialab.labels.sentence import Record, Sentence
from partialab.labels.tokenizers import tokenizing
from partialab.model.batches import batched
from partialab.model.jobs import tagging_job
from partialab.model.tagger import Tagger
from partialab.progress import SILENT, Progress

# Batches are limited in characters, so that memory depends neither on the number of records nor on
# their length. Workers get smaller ones, of the same size for any number of workers, because what
# a batch holds affects rounding.
_BATCH = 100_000
_WORKER_BATCH = 25_000
_PER_RECORD = 20

_Tagged = list[tuple[Record, Prediction]]
"""The sentences of one input record, each with its prediction."""


def predict(
    model: str | Path,
    file: str | Path,
    output: str | Path | TextIO,
    *,
    output_format: str | None = None,
    device: str = "auto",
    executor: str | None = None,
    jobs: int | None = None,
    progress: Progress = SILENT,
    **reading: Any,
) -> dict[str, int]:
    """Write the records of ``file`` with predictions for labels. Counts ``sentences``, ``spans``.

    A document is tagged a sentence at a time, and written whole. With neither ``executor`` nor
    ``jobs``, this process does the work on all of its cores.
    """
    executors.check(executor, jobs)
    path = Path(output) if isinstance(output, str | Path) else None
    if path:
        outputs.check_file(path, inputs=with_partner(file))
    name, parallel = formats.output_format(path, output_format), bool(executor or jobs)
    tagger = Tagger.load(model, device="cpu" if parallel else device)
    with ExitStack() as stack:
        stack.enter_context(tokenizing(tagger.tokenizer))
        records, ahead = tee(formats.read(file, keep_blank=True, progress=progress, **reading))
        tagged = map(tagger.tag, _batches(ahead, _BATCH))
        if parallel:
            device = executors.worker_device(device, executor)
            job = tagging_job(Path(model), tagger.encoder, device)
            workers = stack.enter_context(executors.start(job, executor, jobs))
            done = executors.in_order(workers, _batches(ahead, _WORKER_BATCH))
            tagged = map(itemgetter(1), done)
        if isinstance(output, str | Path):
            output = stack.enter_context(new_file(Path(output)))
        return _write(records, chain.from_iterable(tagged), output, name, tagger.schema, progress)


def predictions(
    model: str | Path, file: str | Path, *, device: str = "auto", **reading: Any
) -> Iterator[Prediction]:
    """The prediction for each sentence of ``file``, soon after it is read."""
    tagger = Tagger.load(model, device=device)
    batches = _batches(formats.read(file, keep_blank=True, **reading), _WORKER_BATCH)
    while True:
        with tokenizing(tagger.tokenizer):  # not while the caller's code runs
            batch = next(batches, None)
        if batch is None:
            return
        yield from tagger.tag(batch)


def _batches(records: Iterable[Record], characters: int) -> Iterator[list[Sentence]]:
    sentences = (Sentence.of(record.text, (), record.tokens) for record in records)
    return batched(sentences, lambda sentence: len(sentence.text) + _PER_RECORD, characters)


def _write(
    records: Iterable[Record],
    guesses: Iterator[Prediction],
    stream: TextIO,
    output_format: str,
    schema: Schema,
    progress: Progress,
) -> dict[str, int]:
    counts = {"sentences": 0, "spans": 0}

    def groups() -> Iterator[_Tagged]:
        with progress.task("Tagging") as advance:
            for group in documents.grouped(records):
                tagged = [(record, next(guesses)) for record in group]
                counts["sentences"] += len(tagged)
                counts["spans"] += sum(len(guess.spans) for _, guess in tagged)
                advance(len(tagged))
                yield tagged

    if output_format == "jsonl":
        stream.writelines(line(_as_json(group, schema)) + "\n" for group in groups())
    else:
        labelled = (_as_record(*pair, output_format) for group in groups() for pair in group)
        left_out = formats.write(labelled, stream, schema=schema, format=output_format)
        for what, count in left_out.items():
            progress.warn(f"{what}: {count:,}")
    return counts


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
