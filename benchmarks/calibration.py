"""How far a span's score is from the probability that it is exactly right.

    python -m benchmarks.calibration --data DIR [--tuning] [--seeds 3] [CORPUS...]

A fast model learns from random sentences, and is scored on the test set, without and with a
held-out sample as large as a project would have. With --tuning it is scored on development data,
and the constants of `Calibration.expected` are fitted there.
"""

import gc
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import corpora
from benchmarks.trials import arguments, print_header, print_row
from partialab.labels.calibration import ambiguity, calibration_error, log_odds
from partialab.labels.metrics import Gold, compared
from partialab.labels.quality import Checked
from partialab.model.device import resolve_device
from partialab.model.settings import INT8, Settings
from partialab.model.tagger import Tagger
from partialab.model.training.data import TrainingData
from partialab.model.training.trainer import train_tagger
from partialab.project.models.pool_sample import SENTENCES
from partialab.simulation.task import Task

# Labelled sentences, and the held-out ones that 15% of their budget would buy.
_SIZES = {200: 35, 1000: 176}
Outcomes = list[tuple[float, bool]]


def task_of(name: str, data: Path, *, tuning: bool = False) -> Task:
    corpus = corpora.load(name, data, tuning=tuning)
    return Task.of(corpus.train, corpus.test)


def trained(name: str, task: Task, gold: Sequence[Gold], size: int, *, seed: int) -> Tagger:
    """It learns the labels of the first sentences, and the text of the next."""
    labelled = [replace(each.sentence, annotations=(each.annotation,)) for each in gold[:size]]
    data = TrainingData(task.schema, labelled, [e.sentence for e in gold[size:][:SENTENCES]])
    encoder, settings = corpora.SOURCES[name].encoder + INT8, Settings(seed=seed)
    return train_tagger(
        data, settings, device=resolve_device(), encoder=encoder, cache=corpora.CACHE
    )


def checked(tagger: Tagger, gold: Sequence[Gold]) -> list[Checked]:
    guesses = tagger.tag([each.sentence for each in gold], cache=corpora.CACHE)
    return [
        Checked([(span.score, span in item.gold) for span in item.predicted], len(item.gold))
        for item in compared(gold, (each.spans for each in guesses), tagger.schema.names)
    ]


def outcomes(tagger: Tagger, gold: Sequence[Gold]) -> Outcomes:
    return [guess for each in checked(tagger, gold) for guess in each.guesses]


def main() -> None:
    parser = arguments(__doc__, seeds=3)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("names", nargs="*", metavar="CORPUS", help=", ".join(corpora.FIVE))
    options, rows = parser.parse_args(), []
    gc.set_threshold(100_000)
    print_header("Corpus", "Labels", "Uncalibrated", "No held-out sample", "With one", "Over 0.9")
    for name in options.names or corpora.FIVE:
        task = task_of(name, options.data, tuning=options.tuning)
        for size, held in _SIZES.items():
            errors, sure = [], []
            for seed in range(options.seeds):
                gold = corpora.shuffled(task.pool_gold, seed)
                tagger = trained(name, task, gold[held:], size, seed=seed)
                expected = tagger.calibration
                corrected = expected.corrected(outcomes(tagger, gold[:held]))
                del tagger.facts["calibration"]
                raw = outcomes(tagger, task.test)
                scored = [[(c.probability(p), y) for p, y in raw] for c in (expected, corrected)]
                errors.append([calibration_error(each) for each in (raw, *scored)])
                sure += [right for score, right in scored[0] if score > 0.9]
                mixed = ambiguity((e.sentence.text, e.annotation) for e in gold[held:][:size])
                rows += [
                    (log_odds(p), mixed, math.log(size / 200), y, 1 / len(raw)) for p, y in raw
                ]
            cells = (
                f"{e.mean():.3f} ({e.min():.3f} to {e.max():.3f})" for e in np.transpose(errors)
            )
            print_row(name, f"{size:,}", *cells, f"{np.mean(sure):.0%}" if sure else "none")
    if options.tuning:
        from sklearn.linear_model import LogisticRegression

        odds, mixed, sizes, right, weights = np.array(rows).T
        inputs = np.column_stack([odds, odds * mixed, mixed, sizes])
        fitted = LogisticRegression(C=1e6).fit(inputs, right, weights)
        print("Slope, its change with ambiguity, and the intercept's with ambiguity and size:")
        print(fitted.coef_[0].round(2), "Intercept:", fitted.intercept_.round(2))


if __name__ == "__main__":
    main()
