"""`train --preset best` against release 0.1.0's `random` policy and `fast` preset.

    python -m benchmarks.final_model --data DIR [--seeds 3] [--parts loop,random] [CORPUS...]

`loop` trains it after 30 and 54 minutes of the default policy's rounds, and `random` on 400 random
sentences. A training is kept in benchmarks/runs/final; delete that folder to start afresh.
"""

from __future__ import annotations

import gc
import json
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import corpora, yardstick
from benchmarks.savings import BUDGET, first_rounds
from benchmarks.trials import arguments, mean_and_margin, print_header, print_row, times
from partialab.labels.calibration import calibration_error
from partialab.labels.metrics import score_against
from partialab.model.device import one_thread, resolve_device
from partialab.model.settings import INT8, PRESETS, Settings
from partialab.model.training.data import TrainingData
from partialab.model.training.trainer import train_tagger
from partialab.project.models.pool_sample import SENTENCES
from partialab.project.models.training import load_data
from partialab.simulation.fitted_saving import geometric_mean
from partialab.simulation.replay import Replay
from partialab.simulation.runs import round_budgets
from partialab.simulation.task import Task

_ROUNDS = (3, 4)
_RANDOM, _RELEASED = 400, 1200
Labels = Callable[[str, Task, int], Iterator[TrainingData]]


def after_rounds(name: str, task: Task, seed: int) -> Iterator[TrainingData]:
    text, run = first_rounds(name, task, _ROUNDS[-1])
    replay = Replay(task, text, replace(run, seed=seed), "auto")
    with one_thread():
        data = [load_data(replay.space) for _ in replay.rounds()]
    return (data[count - 1] for count in _ROUNDS)


def at_random(name: str, task: Task, seed: int) -> Iterator[TrainingData]:
    gold = corpora.shuffled(task.pool_gold, seed)
    labelled = [replace(each.sentence, annotations=(each.annotation,)) for each in gold[:_RANDOM]]
    yield TrainingData(task.schema, labelled, [e.sentence for e in gold[_RANDOM:][:SENTENCES]])


def trained(name: str, task: Task, seed: int, data: TrainingData) -> dict[str, Any]:
    own, began = corpora.SOURCES[name].encoder, time.process_time()
    encoder, settings = PRESETS["best"].encoders.get(own, own), Settings.of("best", seed=seed)
    encoders = {"encoder": encoder, "partner_encoder": own + INT8, "cache": corpora.CACHE}
    tagger = train_tagger(data, settings, device=resolve_device(), **encoders)
    found = {"cpu_seconds": time.process_time() - began, "sentences": len(data.labelled)}
    guesses = tagger.tag([each.sentence for each in task.test], cache=corpora.CACHE)
    scores = score_against(task.test, (each.spans for each in guesses), task.schema.names)
    outcomes = [
        (span.score, span in gold.annotation.spans)
        for gold, guess in zip(task.test, guesses, strict=True)
        for span in guess.spans
    ]
    found["calibration_error"] = calibration_error(outcomes)
    return found | {"f1": scores.f1, **{key: each.f1 for key, each in scores.per_type.items()}}


def measure(name: str, task: Task, seed: int, labels: Labels, key: str = "f1") -> list[float]:
    """The test F1, or another figure, of a model for each set of ``labels``."""
    path = corpora.RUNS / "final" / f"{name}-{labels.__name__}-{seed}.json"
    if not path.exists():
        found = [trained(name, task, seed, data) for data in labels(name, task, seed)]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(found), encoding="utf-8")
    return [each[key] for each in json.loads(path.read_text(encoding="utf-8"))]


def tasks(names: list[str], data: Path) -> Iterator[tuple[str, Task]]:
    for name in names:
        corpus = corpora.load(name, data)
        yield name, Task.of(corpus.train, corpus.test)


def loop(names: list[str], data: Path, seeds: int) -> None:
    budgets, savings = [round_budgets(BUDGET)[count - 1] for count in _ROUNDS], []
    print_header("Corpus", *(f"F1 at {each / 60:.0f} min" for each in budgets), "Saving")
    for name, task in tasks(names, data):
        scores = [measure(name, task, seed, after_rounds) for seed in range(seeds)]
        savings.append(yardstick.saving(name, budgets, scores))
        print_row(name, *map(mean_and_margin, np.transpose(scores)), times(savings[-1]))
    print(f"Geometric mean: {times(geometric_mean(savings))}")


def random(names: list[str], data: Path, seeds: int) -> None:
    print_header(
        "Corpus",
        f"`best`, {_RANDOM} labels",
        f"Release 0.1.0's `fast`, {_RELEASED:,}",
        "Calibration error",
    )
    both = []
    for name, task in tasks(names, data):
        own, errors = (
            [measure(name, task, seed, at_random, key)[0] for seed in range(seeds)]
            for key in ("f1", "calibration_error")
        )
        curves = yardstick.recorded()[name]
        released = np.array(curves["f1_by_seed"])[:, curves["sentences"].index(_RELEASED)]
        print_row(name, mean_and_margin(own), mean_and_margin(released), f"{np.mean(errors):.3f}")
        both.append((own, released))
    means = (np.exp(np.log(each).mean(axis=0)) for each in zip(*both, strict=True))
    print_row("Geometric mean", *map(mean_and_margin, means), "")


if __name__ == "__main__":
    parser = arguments(__doc__, seeds=3)
    parser.add_argument("--parts", default="loop,random")
    parser.add_argument("names", nargs="*", metavar="CORPUS", help=", ".join(corpora.FIVE))
    options = parser.parse_args()
    gc.set_threshold(100_000)  # as the command line does
    for each in options.parts.split(","):
        part = {"loop": loop, "random": random}[each]
        part(options.names or list(corpora.FIVE), options.data, options.seeds)
