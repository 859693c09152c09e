"""Whether warm starts keep their F1.

    python -m benchmarks.resuming --data DIR

On SemEval-16 English, a model is trained on all but 100 of the training sentences, and goes on from
there twice with 50 more. A fresh model on the same sentences stands beside it. A fifth of the
training documents is the development set, and each seed takes another fifth.
"""

from __future__ import annotations

import time
from pathlib import Path

import numpy as np

from benchmarks import corpora
from benchmarks.trials import arguments, mean_and_margin, print_header, print_row
from partialab.labels.metrics import gold_of, score_against
from partialab.labels.sentence import Sentence
from partialab.model.device import resolve_device
from partialab.model.settings import Settings
from partialab.model.tagger import Tagger
from partialab.model.training.data import TrainingData
from partialab.model.training.trainer import train_tagger


def compare(data: Path, seed: int) -> list[float]:
    """The fresh model's F1 and CPU seconds, then those of the last warm start."""
    corpus, settings = corpora.load("semeval", data), Settings(seed=seed)
    held = set(list(dict.fromkeys(each.document for each in corpus.train))[seed % 5 :: 5])
    dev = gold_of([each for each in corpus.train if each.document in held], corpus.schema)
    records = corpora.shuffled([each for each in corpus.train if each.document not in held], seed)
    sentences = [Sentence.of(each.text, each.annotations) for each in records]

    def trained(size: int, earlier: Tagger | None = None) -> tuple[Tagger, float]:
        data, began = TrainingData(corpus.schema, sentences[:size]), time.process_time()
        device = resolve_device()
        tagger = train_tagger(data, settings, device=device, earlier=earlier, cache=corpora.CACHE)
        return tagger, time.process_time() - began

    def f1(tagger: Tagger) -> float:
        found = tagger.tag([each.sentence for each in dev], cache=corpora.CACHE)
        return score_against(dev, (each.spans for each in found), corpus.schema.names).f1

    warm = None
    for size in range(len(sentences) - 100, len(sentences) + 1, 50):
        warm, seconds = trained(size, warm)
    if warm.facts["warm_starts"] != 2:
        raise SystemExit("The first model had too few labels for a warm start.")
    fresh, longer = trained(len(sentences))
    return [f1(fresh), longer, f1(warm), seconds]


if __name__ == "__main__":
    options = arguments(__doc__, seeds=5).parse_args()
    table = np.array([compare(options.data, seed) for seed in range(options.seeds)]).T
    print_header("Start", "Development F1", "Change", "CPU seconds")
    for name, (scores, seconds) in (("Fresh", table[:2]), ("Warm, twice", table[2:])):
        change = mean_and_margin(scores - table[0])
        print_row(name, mean_and_margin(scores), change, f"{seconds.mean():.0f}")
