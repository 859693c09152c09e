"""What recorded machine labels and a few minutes of people buy. docs/votes.md has the results.

    python -m benchmarks.votes --data DIR [--tuning] [--seeds N] [TABLE...]

With ``--tuning``, a quarter of each pool stands in for the test set. Choose defaults there.
A rerun resumes from benchmarks/runs/votes. Delete that folder after changing the code.
"""

from __future__ import annotations

import json
import random
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import astuple, dataclass, replace
from functools import lru_cache, partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from benchmarks import corpora
from benchmarks.trials import arguments, mean_and_margin, print_header, print_row
from partialab.atomic import new_file
from partialab.formats import read
from partialab.labels.annotation import Annotation, Span
from partialab.labels.metrics import score_against
from partialab.labels.questions import Question
from partialab.labels.sentence import Record, Sentence
from partialab.machines.protocol import Job
from partialab.machines.protocol import Task as MachineTask
from partialab.machines.terms import Terms
from partialab.model.device import one_thread, resolve_device
from partialab.model.encoding.features import features_of
from partialab.model.encoding.registry import open_encoder
from partialab.model.settings import DEFAULT_ENCODER, Settings
from partialab.model.training.data import TrainingData
from partialab.model.training.trainer import train_tagger
from partialab.project.annotators.gold import GoldAnnotator
from partialab.sampling.costs import PRESETS
from partialab.simulation.replay import EncodedText, Replay
from partialab.simulation.runs import Run
from partialab.simulation.savings import reached_at
from partialab.simulation.task import Task

Floats = np.ndarray
FACETS = {"polarity": ("polarity",), "both facets": ("category", "polarity")}
REVIEWS = [(name, facets) for name in ("restaurants", "hotels") for facets in FACETS]
MINUTES = (0, 15, 30, 60)


@dataclass(frozen=True)
class Trial:
    """One run, which gives an F1 for each of its ``minutes``. The examples count towards those."""

    corpus: str
    facets: str
    votes: str | None = "12345"
    """The numbers of the recorded runs, a kind of nonsense, or ``terms``. None is people alone."""

    minutes: tuple[float, ...] = MINUTES
    policy: str = "coverage"
    goal: str = "model"
    gold: int = 0
    """If not 0, the tagger is trained on at most this many random gold labels instead."""

    seed: int = 0


def _with_facets(path: Path, facets: Sequence[str]) -> list[Record]:
    return [
        replace(each, annotations=tuple(a.with_facets(facets) for a in each.annotations))
        for each in read(path)
    ]


def _nonsense(answers: list[Record], kind: str, rng: random.Random) -> list[Record]:
    """Shuffle the answers among the sentences, token by token, or only shuffle their types."""
    spans = [span for each in answers for said in each.annotations for span in said.spans]
    made = []
    for record, other in zip(answers, rng.sample(answers, len(answers)), strict=True):
        own, theirs = (Sentence.of(each.text).tokens for each in (record, other))
        starts = {a[0]: b[0] for a, b in zip(theirs, own, strict=False)}
        ends = {a[1]: b[1] for a, b in zip(theirs, own, strict=False)}
        runs = []
        for said, foreign in zip(record.annotations, other.annotations, strict=True):
            if kind == "shuffled types":
                new = [replace(span, label=rng.choice(spans).label) for span in said.spans]
            else:
                fitting = (s for s in foreign.spans if s.start in starts and s.end in ends)
                new = [Span(starts[s.start], ends[s.end], s.label) for s in fitting]
            runs.append(replace(said, spans=tuple(new)))
        made.append(replace(record, annotations=tuple(runs)))
    return made


def _term_answers(task: Task, development: Path, seed: int) -> list[Record]:
    """The answers of a term list made from a random half of the development set's mentions."""
    mentions = [
        (record.text[span.start : span.end], span.label[0][1])
        for record in read(development)
        for span in record.annotations[0].spans
    ]
    half = random.Random(seed).sample(mentions, len(mentions) // 2)
    file = corpora.RUNS / "votes" / f"terms-{seed}.tsv"
    with new_file(file) as stream:
        stream.writelines(f"{term}\t{name}\n" for term, name in [("term", "type"), *sorted({*half})])
    terms = Terms({"file": str(file)}, MachineTask(schema=task.schema))
    batches = terms.label((Job(each, terms.runs) for each in task.pool), None)
    return [Record(a.sentence.text, (a.annotation,)) for b in batches for a in b if a.annotation]


def _task(trial: Trial, data: Path, tuning: bool) -> Task:
    if trial.corpus == "bc5cdr":
        folder = data / "bc5cdr"
        pool, test = ([*read(folder / f"{name}.tsv")] for name in ("train", "test"))
    else:
        folder, facets = data / "llm-labels" / trial.corpus, FACETS[trial.facets]
        pool, test = (_with_facets(folder / f"{name}.jsonl", facets) for name in ("pool", "test"))
    if tuning:
        size, fold = len(pool) // 4, trial.seed % 4
        test = pool[fold * size : (fold + 1) * size]
    task = Task.of(pool, test)
    if trial.votes is None:
        return task
    if trial.votes == "terms":
        return task.with_machine(_term_answers(task, folder / "devel.tsv", trial.seed), ())
    answers = _with_facets(folder / "pool-llm-10.jsonl", facets)
    if trial.votes.isdigit():
        runs = {f"run-{number}" for number in trial.votes}
        answers = [
            replace(each, annotations=tuple(a for a in each.annotations if a.annotator in runs))
            for each in answers
        ]
    else:
        answers = _nonsense(answers, trial.votes, random.Random(trial.seed))
    return task.with_machine(answers, _with_facets(folder / "examples-10.jsonl", facets))


def _from_gold(task: Task, text: EncodedText, trial: Trial) -> float:
    """The F1 of a tagger trained on random gold labels, and self-trained on the rest."""
    pool, annotator = task.pool, GoldAnnotator(task.answers, task.schema)
    random.Random(trial.seed).shuffle(pool)
    labelled = [
        replace(each, annotations=(annotator.answer(Question("full", each)) or Annotation("full"),))
        for each in pool[: trial.gold]
    ]
    data = TrainingData(task.schema, labelled, pool[trial.gold :])
    settings = Settings(seed=trial.seed)
    tagger = train_tagger(data, settings, device=resolve_device("cpu"), encoder=text)
    guesses = tagger.tag([each.sentence for each in task.test])
    return score_against(task.test, [each.spans for each in guesses], task.schema.names).f1


def scores(data: Path, tuning: bool, trial: Trial) -> list[float]:
    """Do a trial, unless it is on record."""
    import os
    name = "-".join(map(str, astuple(trial))) + "-tuning" * tuning + os.environ.get("TAG", "")
    path = corpora.RUNS / "votes" / f"{name}.json"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with one_thread():
            task = _task(trial, data, tuning)
            features = features_of(task.sentences, open_encoder(DEFAULT_ENCODER), cache=corpora.CACHE)
            text = EncodedText(dict(zip(task.sentences, features, strict=True)))
            costs = PRESETS["entities" if trial.corpus == "bc5cdr" else "default"]
            budgets = tuple(60.0 * minutes for minutes in trial.minutes)
            run = Run(trial.policy, costs, trial.seed, budgets, Settings(), 0, None, 0, trial.goal)
            if trial.gold:
                found = [_from_gold(task, text, trial)]
            else:
                found = [point.f1 for point in Replay(task, text, run, "cpu").rounds()]
        with new_file(path) as stream:
            json.dump(found, stream)
    return list(json.loads(path.read_text(encoding="utf-8")))
