"""Whether a chain of warm starts keeps its F1.

    python -m benchmarks.resuming --data DIR [--seeds 2] [CORPUS...]

A model is trained on 1,500 random sentences, and goes on from there twenty times with 25 more. A
fresh model on the same 2,000 stands beside it. Both are scored on development data.
"""

from __future__ import annotations

import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import corpora
from benchmarks.trials import arguments, mean_and_margin, print_header, print_row
from partialab.labels.metrics import score_against
from partialab.model.device import resolve_device
from partialab.model.settings import INT8, Settings
from partialab.model.tagger import Tagger
from partialab.model.training.data import TrainingData
from partialab.model.training.trainer import train_tagger
from partialab.simulation.task import Task

_SIZES = range(1500, 2001, 25)


def compare(name: str, data: Path, seed: int) -> list[float]:
    """The fresh model's F1 and CPU seconds, then those of the last warm start."""
    corpus = corpora.load(name, data, tuning=True)
    task = Task.of(corpus.train, corpus.test)
    gold = corpora.shuffled(task.pool_gold, seed)
    labelled = [replace(each.sentence, annotations=(each.annotation,)) for each in gold]

    def trained(size: int, earlier: Tagger | None = None) -> tuple[Tagger, float]:
        # A warm start takes the network from before self-training, so only the last needs any.
        unlabelled = [each.sentence for each in gold[size:]] if size == _SIZES[-1] else []
        began = time.process_time()
        tagger = train_tagger(
            TrainingData(task.schema, labelled[:size], unlabelled),
            Settings(seed=seed),
            device=resolve_device(),
            encoder=corpora.SOURCES[name].encoder + INT8,
            earlier=earlier,
            cache=corpora.CACHE,
        )
        return tagger, time.process_time() - began

    def f1(tagger: Tagger) -> float:
        found = tagger.tag([each.sentence for each in task.test], cache=corpora.CACHE)
        return score_against(task.test, (each.spans for each in found), task.schema.names).f1

    warm = None
    for size in _SIZES:
        warm, seconds = trained(size, warm)
    if warm.facts["warm_starts"] != len(_SIZES) - 1:
        raise SystemExit("The first model had too few labels for a warm start.")
    fresh, longer = trained(_SIZES[-1])
    return [f1(fresh), longer, f1(warm), seconds]


if __name__ == "__main__":
    parser = arguments(__doc__, seeds=2)
    parser.add_argument("names", nargs="*", metavar="CORPUS", default=["memd", "bc5cdr"])
    options = parser.parse_args()
    print_header("Corpus", "Seed", "Fresh F1", "CPU seconds", "Warm F1", "CPU seconds")
    changes = []
    for corpus in options.names:
        for seed in range(options.seeds):
            row = compare(corpus, options.data, seed)
            print_row(corpus, seed, *np.round(row, 3))
            changes.append(row[2] - row[0])
    print(f"Change in F1: {mean_and_margin(changes)}")
