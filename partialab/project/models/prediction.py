"""Tagging a file with a saved model, in this process or on an executor's workers."""

from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import chain, islice, tee
from operator import itemgetter
from pathlib import Path
from typing import Any, TextIO

from partialab import executors, formats, outputs
from partialab.atomic import new_file
from partialab.formats.inputs import with_partner
from partialab.formats.notes import Written
from partialab.formats.reading import read_documents
from partialab.formats.writers.jsonl import line
from partialab.labels import documents
from partialab.labels.annotation import Annotation
from partialab.labels.predictions import Prediction, check_threshold, joined
from partialab.labels.schema import Schema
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
    threshold: float = 0,
    progress: Progress = SILENT,
    **reading: Any,
) -> dict[str, int]:
    """Write the records of ``file`` with predictions for labels, and count what was tagged.

    A document is split as the model's project would split it, and written whole. With neither
    ``executor`` nor ``jobs``, this process does the work on all of its cores.
    """
    executors.check(executor, jobs)
    check_threshold(threshold)
    path = Path(output) if isinstance(output, str | Path) else None
    if path:
        outputs.check_file(path, inputs=with_partner(file))
    name, parallel = formats.output_format(path, output_format), bool(executor or jobs)
    tagger = Tagger.load(model, device="cpu" if parallel else device)
    with ExitStack() as stack:
        stack.enter_context(tokenizing(tagger.tokenizer))
        records, ahead = tee(_sentences(file, tagger, progress=progress, **reading))
        tagged: Iterable[list[Prediction]]
        if parallel:
            device = executors.worker_device(device, executor)
            job = tagging_job(Path(model), tagger.encoder, device)
            workers = stack.enter_context(executors.start(job, executor, jobs))
            done = executors.in_order(workers, _batches(ahead, _WORKER_BATCH))
            tagged = map(itemgetter(1), done)
        else:
            tagged = stack.enter_context(closing(_tagged(tagger, _batches(ahead, _BATCH))))
        if isinstance(output, str | Path):
            output = stack.enter_context(new_file(Path(output)))
        guesses = (each.above(threshold) for each in chain.from_iterable(tagged))
        return _write(records, guesses, output, name, tagger.schema, progress)


def predictions(
    model: str | Path,
    file: str | Path,
    *,
    device: str = "auto",
    threshold: float = 0,
    **reading: Any,
) -> Iterator[Prediction]:
    """The prediction for each sentence of ``file``, soon after it is read."""
    check_threshold(threshold)
    tagger = Tagger.load(model, device=device)
    batches = _batches(_sentences(file, tagger, **reading), _WORKER_BATCH)
    while True:
        with tokenizing(tagger.tokenizer):  # not while the caller's code runs
            batch = next(batches, None)
        if batch is None:
            return
        yield from (each.above(threshold) for each in tagger.tag(batch))


def _tagged(
    tagger: Tagger, batches: Iterator[list[Sentence]]
) -> Generator[list[Prediction], None, None]:
    """The predictions for each batch, in order.

    With ONNX Runtime, two batches are tagged at once. The encoder then has work for every core
    while the other batch is in a step that only one can do, such as decoding or writing.
    """
    if (first := next(batches, None)) is None:
        return
    if not tagger.concurrent:
        yield from map(tagger.tag, chain([first], batches))
        return
    with ThreadPoolExecutor(2) as threads:
        running = [threads.submit(tagger.tag, each) for each in (first, *islice(batches, 1))]
        while running:
            done = running.pop(0).result()
            running += [threads.submit(tagger.tag, each) for each in islice(batches, 1)]
            yield done


def _sentences(file: str | Path, tagger: Tagger, **reading: Any) -> Iterator[Record]:
    """The sentences of a file. Its labels are dropped first, so they cannot affect anything."""
    reading |= {"rule": tagger.sentences or "long", "keep_blank": True, "ignore_labels": True}
    for record in read_documents(file, lambda _: None, **reading):
        # Blank lines and rows give no record, so counting records would not lead back to the file.
        if record.id is None and "line" not in record.metadata:
            record = replace(record, extra={**record.extra, "line": record.line})
        yield from documents.split(replace(record, edited=None))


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
    counts = {"documents": 0, "sentences": 0, "spans": 0}

    def groups() -> Iterator[_Tagged]:
        with progress.task("Tagging") as advance:
            for group in documents.grouped(records):
                tagged = [(record, next(guesses)) for record in group]
                counts["documents"] += 1
                counts["sentences"] += len(tagged)
                counts["spans"] += sum(len(guess.spans) for _, guess in tagged)
                advance(len(tagged))
                yield tagged

    if output_format == "jsonl":
        stream.writelines(line(_as_json(group, schema)) + "\n" for group in groups())
    else:
        labelled = (
            replace(record, predicted=Annotation("full", guess.spans))
            for group in groups()
            for record, guess in group
        )
        left_out = formats.write(labelled, stream, schema=schema, format=output_format)
        for what, count in left_out.items():
            if not isinstance(what, Written):
                progress.warn(f"{what}: {count:,}")
    return counts


def _as_json(group: _Tagged, schema: Schema) -> dict[str, Any]:
    whole = documents.join([record for record, _ in group], schema)
    starts = [part.start for part in whole.parts] or [0]
    guess = joined(whole.text, [(at, each) for at, (_, each) in zip(starts, group, strict=True)])
    found = Annotation("full", guess.spans, labels=guess.labels)
    return formats.prediction_json(replace(whole, annotations=(found,)), schema, guess.evidence)
