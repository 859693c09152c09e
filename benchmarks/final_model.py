"""`train --preset best` against release 0.1.0's `random` policy and `fast` preset.

    python -m benchmarks.final_model --data DIR [--seeds 3] [--parts loop,random] [CORPUS...]

`loop` trains it after 30 and 54 minutes of the default policy's rounds, and `random` on 400 random
sentences. A training is kept in benchmarks/runs/final; delete that folder to start afresh.
"""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import corpora, yardstick
from benchmarks.savings import BUDGET
from benchmarks.trials import arguments, mean_and_margin, print_header, print_row, times
from partialab.labels.metrics import score_against
from partialab.model.device import one_thread, resolve_device
from partialab.model.encoding.features import features_of
from partialab.model.encoding.registry import open_encoder
from partialab.model.settings import INT8, PRESETS, Settings
from partialab.model.training.data import TrainingData
from partialab.model.training.trainer import train_tagger
from partialab.project.models.pool_sample import SENTENCES
from partialab.project.models.training import load_data
from partialab.sampling.costs import costs_named
from partialab.simulation.fitted_saving import geometric_mean
from partialab.simulation.replay import EncodedText, Replay
from partialab.simulation.runs import Run, round_budgets
from partialab.simulation.task import Task

_ROUNDS = (3, 4)
_RANDOM, _RELEASED = 400, 1200


def after_rounds(name: str, task: Task, seed: int, rounds: int) -> TrainingData:
    source, sentences = corpora.SOURCES[name], task.sentences
    features = features_of(sentences, open_encoder(source.encoder + INT8), cache=corpora.CACHE)
    budgets = round_budgets(BUDGET)[:rounds]
    run = Run("coverage", costs_named(source.costs), seed, budgets, Settings(), holdout_share=0)
    replay = Replay(task, EncodedText(dict(zip(sentences, features, strict=True))), run, "auto")
    with one_thread():
        list(replay.rounds())
    return load_data(replay.space)


def at_random(task: Task, seed: int) -> TrainingData:
    gold = corpora.shuffled(task.pool_gold, seed)
    labelled = [replace(each.sentence, annotations=(each.annotation,)) for each in gold[:_RANDOM]]
    return TrainingData(task.schema, labelled, [e.sentence for e in gold[_RANDOM:][:SENTENCES]])


def f1(name: str, task: Task, seed: int, part: str, data: Callable[[], TrainingData]) -> float:
    path = corpora.RUNS / "final" / f"{name}-{part}-{seed}.json"
    if not path.exists():
        own, given = corpora.SOURCES[name].encoder, data()
        began = time.process_time()
        tagger = train_tagger(
            given,
            Settings.of("best", seed=seed),
            device=resolve_device(),
            encoder=PRESETS["best"].encoders.get(own, own),
        )
        found = {"cpu_seconds": time.process_time() - began, "sentences": len(given.labelled)}
        guesses = tagger.tag([each.sentence for each in task.test])
        scores = score_against(task.test, (each.spans for each in guesses), task.schema.names)
        found |= {"f1": scores.f1, **{name: each.f1 for name, each in scores.per_type.items()}}
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(found), encoding="utf-8")
    return float(json.loads(path.read_text(encoding="utf-8"))["f1"])


def tasks(names: list[str], data: Path) -> Iterator[tuple[str, Task]]:
    for name in names:
        corpus = corpora.load(name, data)
        yield name, Task.of(corpus.train, corpus.test)


def loop(names: list[str], data: Path, seeds: int) -> None:
    budgets, savings = [round_budgets(BUDGET)[count - 1] for count in _ROUNDS], []
    print_header("Corpus", *(f"F1 at {each / 60:.0f} min" for each in budgets), "Saving")
    for name, task in tasks(names, data):
        scores = [
            [
                f1(name, task, s, f"loop{n}", partial(after_rounds, name, task, s, n))
                for n in _ROUNDS
            ]
            for s in range(seeds)
        ]
        savings.append(yardstick.saving(name, budgets, scores))
        print_row(name, *map(mean_and_margin, np.transpose(scores)), times(savings[-1]))
    print(f"Geometric mean: {times(geometric_mean(savings))}")


def random(names: list[str], data: Path, seeds: int) -> None:
    print_header("Corpus", f"`best`, {_RANDOM} labels", f"Release 0.1.0's `fast`, {_RELEASED:,}")
    both = []
    for name, task in tasks(names, data):
        own = [f1(name, task, s, "random", partial(at_random, task, s)) for s in range(seeds)]
        curves = yardstick.recorded()[name]
        released = np.array(curves["f1_by_seed"])[:, curves["sentences"].index(_RELEASED)]
        print_row(name, mean_and_margin(own), mean_and_margin(released))
        both.append((own, released))
    means = (np.exp(np.log(each).mean(axis=0)) for each in zip(*both, strict=True))
    print_row("Geometric mean", *map(mean_and_margin, means))


if __name__ == "__main__":
    parser = arguments(__doc__, seeds=3)
    parser.add_argument("--parts", default="loop,random")
    parser.add_argument("names", nargs="*", metavar="CORPUS", help=", ".join(corpora.FIVE))
    options = parser.parse_args()
    for each in options.parts.split(","):
        part = {"loop": loop, "random": random}[each]
        part(options.names or list(corpora.FIVE), options.data, options.seeds)
