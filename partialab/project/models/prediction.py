"""Tagging a file with a saved model, in this process or on an executor's workers."""

from __future__ import annotations

import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from partialab import executors, formats, outputs
from partialab.atomic import new_file
from partialab.errors import DataError, PartialabError
from partialab.formats import documents
from partialab.formats.folders import with_partner
from partialab.formats.notes import TextNote
from partialab.formats.writers.jsonl import line
from partialab.labels.annotation import Annotation
from partialab.labels.predictions import Evidence, Prediction
from partialab.labels.schema import Label, Schema
from partialab.labels.sentence import Record, Sentence
from partialab.labels.tokenizers import tokenizing
from partialab.model.batches import batched
from partialab.model.jobs import tagging_job
from partialab.model.tagger import Tagger
from partialab.model.training.stages import Fitted
from partialab.progress import SILENT, Progress

if TYPE_CHECKING:
    from partialab.model.tagger import Tagger

_PIECE = 256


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
    """Write the predictions for ``file``, and give the numbers of ``sentences`` and ``spans``.

    With neither ``executor`` nor ``jobs``, this process does the work on all of its cores.
    """
    executors.check(executor, jobs)
    path = Path(output) if isinstance(output, str | Path) else None
    if path:
        outputs.check_file(path, inputs=with_partner(file))
    name, spread = formats.output_format(path, output_format), bool(executor or jobs)
    tagger = Tagger.load(model, device="cpu" if spread else device)
    with ExitStack() as stack:
        stack.enter_context(tokenizing(tagger.tokenizer))
        if spread:
            file = stack.enter_context(_rereadable(file))
            job = tagging_job(
                Path(model), tagger.encoder, executors.worker_device(device, executor)
            )
            workers = stack.enter_context(executors.start(job, executor, jobs))
            tagged = executors.in_order(workers, _pieces(file, reading))
            tagger = _Ahead(tagger, (guess for _, guesses in tagged for guess in guesses))
        if isinstance(output, str | Path):
            output = stack.enter_context(new_file(Path(output)))
        return predict_file(tagger, file, output, output_format=name, progress=progress, **reading)


def predictions(
    model: str | Path, file: str | Path, *, device: str = "auto", **reading: Any
) -> Iterator[Prediction]:
    """The prediction for each sentence of ``file``, soon after it is read."""
    tagger = Tagger.load(model, device=device)
    pieces = _pieces(file, reading)
    while True:
        with tokenizing(tagger.tokenizer):
            piece = next(pieces, None)
        if piece is None:
            return
        yield from tagger.tag(piece)


class _Ahead(Tagger):
    """Hands out what workers have found, reading the same file ahead so that none of them waits."""

    def __init__(self, tagger: Tagger, found: Iterator[Prediction]) -> None:
        fitted = Fitted(tagger.network, tagger.teacher)
        super().__init__(tagger.encoder, fitted, tagger.facts, tagger.tokenizer)
        self._found = found

    def tag(
        self,
        sentences: Sequence[Sentence],
        *,
        cache: Path | None = None,
        progress: Progress = SILENT,
    ) -> list[Prediction]:
        found = list(islice(self._found, len(sentences)))
        if [each.text for each in found] != [each.text for each in sentences]:
            raise PartialabError("The input changed while it was being tagged. Tag a copy of it.")
        return found


def _pieces(file: str | Path, reading: dict[str, Any]) -> Iterator[list[Sentence]]:
    """Of one size however many workers there are, as a batch's make-up affects rounding."""
    records = formats.read(file, keep_blank=True, **reading)
    while piece := [Sentence.of(r.text, (), r.tokens) for r in islice(records, _PIECE)]:
        yield piece


@contextmanager
def _rereadable(file: str | Path) -> Iterator[str | Path]:
    """``file``, or a copy if it is standard input or a pipe."""
    piped = str(file) == "-"
    if not piped and not (Path(file).is_fifo() or Path(file).is_char_device()):
        yield file
        return
    with ExitStack() as stack:
        copy = Path(stack.enter_context(tempfile.TemporaryDirectory()), Path(file).name)
        raw = sys.stdin.buffer if piped else stack.enter_context(Path(file).open("rb"))
        with copy.open("wb") as written:
            shutil.copyfileobj(raw, written)
        try:
            yield copy
        except DataError as error:
            name = "standard input" if piped else str(file)
            raise DataError(name, error.line, error.cause) from None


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
            for chunk in batched(groups, _size, _CHUNK):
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
        if isinstance(what, TextNote):  # the other notes are about labels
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
