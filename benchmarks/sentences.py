"""Sentence and token F1 under each level of label and each loss of Rei & Søgaard 2019.

    python -m benchmarks.sentences --data DIR [--sentences N] [--tuning]

A cell holds the sentence F1, the token F1 of the evidence, the token F1 of the spans, and in
brackets the widest gap between seeds in any of the three.
With ``--tuning``, other training sentences stand in for the test sets.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import phrases
from benchmarks.corpora import as_kind, shuffled
from benchmarks.trials import VECTORS, Trial, arguments, print_header, print_row
from partialab.labels.annotation import Annotation
from partialab.labels.sentence import Record, Sentence
from partialab.model.settings import Settings

_FROZEN = Settings(epochs=4, attention=True, self_training=False)
_WORDS = Settings.of(
    "paper",
    architecture="crf",
    loss="lattice",
    width=100,
    dropout=0.3,
    optimiser="adamw",
    learning_rate=5e-3,
    weight_decay=0.1,
    batch_size=16,
    epochs=5,
    patience=0,
    adversarial=0.0,
    attention=True,
)
_MEASURES = ("sentence_f1", "token_f1", "span_token_f1")


def only(name: str, records: list[Record]) -> list[Record]:
    """The records with the spans of one type."""
    kept = ([s for s in each.annotations[0].spans if s.label[0][1] == name] for each in records)
    return [
        replace(each, annotations=(Annotation("full", tuple(spans)),))
        for each, spans in zip(records, kept, strict=True)
    ]


def chance(records: list[Record]) -> str:
    """The F1 of saying yes to everything, which no blind guess beats."""
    marked = [
        [
            any(s.start < end and start < s.end for s in each.annotations[0].spans)
            for start, end in tokens
        ]
        for each in records
        for tokens in [Sentence.of(each.text, (), each.tokens).tokens]
    ]
    shares = np.mean([any(row) for row in marked]), np.concatenate(marked).mean()
    return " / ".join(f"{200 * share / (1 + share):.1f}" for share in shares)


def conditions(train: list[Record]) -> Iterator[tuple[str, list[Record], Settings]]:
    labels, tenth = as_kind(train, "sentence"), len(train) // 10
    alone = replace(_FROZEN, attention=False)
    yield "Sentence labels", labels, _FROZEN
    yield "Sentence labels, no range loss", labels, replace(_FROZEN, range_weight=0.0)
    yield "Token labels", train, alone
    yield "Both", train, _FROZEN
    yield "Token labels on a tenth", train[:tenth], replace(alone, epochs=0)
    yield "The same, sentence labels on the rest", train[:tenth] + labels[tenth:], _FROZEN
    yield "Word embeddings, both", train, _WORDS
    for kind in ("word", "character"):
        yield f"The same, {kind} language model", train, replace(_WORDS, language_models=(kind,))


def main() -> None:
    parser = arguments(__doc__, seeds=1)
    parser.add_argument("--sentences", type=int, default=2000)
    parser.add_argument("--tuning", action="store_true")
    options = parser.parse_args()
    data: Path = options.data
    tasks = []
    for read, names, files in (
        (phrases.sst, ("positive", "negative"), ("sst/train.txt", "sst/test.txt")),
        (phrases.bioscope, ("hedge",), ("bioscope/abstracts.xml", "bioscope/full_papers.xml")),
    ):
        train = shuffled(read(data / files[0]))
        test = train[-500:] if options.tuning else read(data / files[1])
        tasks.append((train[: options.sentences], {name: only(name, test) for name in names}))
    print_header("Labels", "SST positive", "SST negative", "BioScope hedges")
    print_row("Yes to everything", *(chance(t) for _, tests in tasks for t in tests.values()))
    for row in zip(*(conditions(train) for train, _ in tasks), strict=True):
        cells = []
        for (_, records, settings), (_, tests) in zip(row, tasks, strict=True):
            vectors = data / VECTORS if settings.preset == "paper" else None
            found = [
                Trial(records, tests, replace(settings, seed=seed), vectors=vectors).result()
                for seed in range(options.seeds)
            ]
            for name in tests:
                table = 100 * np.array([[each[name][key] for key in _MEASURES] for each in found])
                means = " / ".join(f"{value:.1f}" for value in table.mean(axis=0))
                gap = f" ({np.ptp(table, axis=0).max():.1f})" if options.seeds > 1 else ""
                cells.append(means + gap)
        print_row(row[0][0], *cells)


if __name__ == "__main__":
    main()
