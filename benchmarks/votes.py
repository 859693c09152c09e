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
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from benchmarks import corpora
from benchmarks.trials import arguments, mean_and_margin, print_header, print_row
from partialab.atomic import new_file
from partialab.bundled import bundled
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
from partialab.simulation.savings import margin_of_mean, reached_at
from partialab.simulation.task import Task

FACETS = {"polarity": ("polarity",), "both facets": ("category", "polarity")}
REVIEWS = [(name, facets) for name in ("restaurants", "hotels") for facets in FACETS]
MINUTES = (0, 15, 30, 60)
FIXING_MINUTES = (0, 10, 20, 35, 60, 100, 160)
GAIN = 0.05
"""The goal ``labels`` is timed until the pool's labels have gained this much F1."""


@dataclass(frozen=True)
class Trial:
    """One run, which gives an F1 for each of its ``minutes``.

    The examples count towards those, except when the time to fix the pool's labels is measured.
    """

    corpus: str = "restaurants"
    facets: str = "polarity"
    votes: str | None = "12345"
    """The numbers of recorded runs, ``one``, a kind of nonsense, ``terms``, or None."""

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


def _half_of_mentions(development: Path, seed: int) -> Path:
    """A term list made from a random half of the development set's mentions."""
    mentions = [
        (record.text[span.start : span.end], span.label[0][1])
        for record in read(development)
        for span in record.annotations[0].spans
    ]
    half = random.Random(seed).sample(mentions, len(mentions) // 2)
    file = corpora.RUNS / "votes" / f"terms-{seed}.tsv"
    with new_file(file) as stream:
        stream.writelines(
            f"{term}\t{name}\n" for term, name in [("term", "type"), *sorted({*half})]
        )
    return file


def _term_answers(task: Task, file: Path) -> list[Record]:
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
        file = bundled("examples/reviews") / "terms.txt"
        if trial.corpus == "bc5cdr":
            file = _half_of_mentions(folder / "devel.tsv", trial.seed)
        return task.with_machine(_term_answers(task, file), ())
    answers = _with_facets(folder / "pool-llm-10.jsonl", facets)
    numbers = str(2 + trial.seed % 4) if trial.votes == "one" else trial.votes
    if numbers.isdigit():
        wanted = {f"run-{number}" for number in numbers}
        answers = [
            replace(each, annotations=tuple(a for a in each.annotations if a.annotator in wanted))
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
    name = "-".join(map(str, astuple(trial))) + "-tuning" * tuning
    path = corpora.RUNS / "votes" / f"{name}.json"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with one_thread():
            task = _task(trial, data, tuning)
            features = features_of(
                task.sentences, open_encoder(DEFAULT_ENCODER), cache=corpora.CACHE
            )
            text = EncodedText(dict(zip(task.sentences, features, strict=True)))
            costs = PRESETS["entities" if trial.corpus == "bc5cdr" else "default"]
            free = task.examples_cost(costs) if trial.goal == "labels" else 0
            budgets = tuple(free + 60.0 * minutes for minutes in trial.minutes)
            run = Run(trial.policy, costs, trial.seed, budgets, Settings(), 0, None, 0, trial.goal)
            if trial.gold:
                found = [_from_gold(task, text, trial)]
            else:
                found = []
                for point in Replay(task, text, run, "cpu").rounds():
                    found.append(point.f1)
                    if trial.goal == "labels" and point.f1 >= found[0] + GAIN:
                        break
        with new_file(path) as stream:
            json.dump(found, stream)
    return list(json.loads(path.read_text(encoding="utf-8")))


Seeded = Callable[[Trial], list[list[float]]]
"""Does a trial with each seed."""


def _cells(rows: Sequence[Sequence[float]]) -> list[str]:
    return [mean_and_margin(column) for column in zip(*rows, strict=True)]


def _table(seeded: Seeded, rows: dict[str, Trial]) -> None:
    """A row for each trial and each of its minutes, and a column for each review task."""
    print_header("Labels", *(f"{corpus}, {facets}" for corpus, facets in REVIEWS), "Mean")
    for name, trial in rows.items():
        # [tasks, seeds, minutes]
        found = np.array([seeded(replace(trial, corpus=c, facets=f)) for c, f in REVIEWS])
        for at, minutes in enumerate(trial.minutes):
            tasks = found[:, :, at]
            label = name + f", {minutes} min" * bool(minutes)
            print_row(label, *_cells(np.vstack([tasks, tasks.mean(axis=0)]).T))


def model(seeded: Seeded) -> None:
    """The tagger's F1 by minutes of people, with and without votes."""
    rows = {
        "300 random gold labels": Trial(votes=None, minutes=(0,), gold=300),
        "The whole gold pool": Trial(votes=None, minutes=(0,), gold=10**6),
        "Votes": Trial(),
        "People alone": Trial(votes=None, minutes=MINUTES[1:]),
        "Shuffled votes": Trial(votes="shuffled"),
    }
    _table(seeded, rows)


def runs(seeded: Seeded) -> None:
    """What the number and the quality of the runs change."""
    rows = {
        "Runs 1 to 5": Trial(minutes=(0,)),
        "Runs 2 to 5": Trial(votes="2345", minutes=(0,)),
        "Run 1": Trial(votes="1", minutes=(0,)),
        "One of runs 2 to 5": Trial(votes="one"),
        "Shuffled types": Trial(votes="shuffled types"),
    }
    _table(seeded, rows)


def labels(seeded: Seeded) -> None:
    """The minutes until the pool's own labels have gained five points."""
    print_header("Task", "F1 at the start", "Default", "`disputed`", "`random`")
    for corpus, facets in REVIEWS:
        needed = []
        for policy in ("coverage", "disputed", "random"):
            curves = seeded(Trial(corpus, facets, "12345", FIXING_MINUTES, policy, "labels"))
            needed.append(np.array([_minutes_to_gain(curve) for curve in curves]))
        cells = [f"{each.mean():.1f} ± {margin_of_mean(each):.1f}" for each in needed]
        ratios = [f" ({each.mean() / needed[0].mean():.2f} times)" for each in needed[1:]]
        start = mean_and_margin([curve[0] for curve in curves])
        print_row(f"{corpus}, {facets}", start, cells[0], *map(str.__add__, cells[1:], ratios))


def _minutes_to_gain(curve: Sequence[float]) -> float:
    minutes = np.array(FIXING_MINUTES[: len(curve)], float)
    return reached_at(minutes, np.array(curve), curve[0] + GAIN)[0]


def terms(seeded: Seeded) -> None:
    """A term list on bc5cdr, against people alone."""
    print_header("Labels", "F1")
    for name, votes, minutes in (
        ("Term list", "terms", (0, 7, 20)),
        ("People alone", None, (7, 20, 40, 60)),
    ):
        cells = _cells(seeded(Trial("bc5cdr", "types", votes, minutes)))
        for each, cell in zip(minutes, cells, strict=True):
            print_row(name + f", {each} min" * bool(each), cell)


def short_list(seeded: Seeded) -> None:
    """The demo's term list, which has no types and misses most spans, on restaurants."""
    print_header("Labels", *(f"{each} min" for each in MINUTES[1:]))
    for name, votes in (("Short list", "terms"), ("People alone", None)):
        print_row(name, *_cells(seeded(Trial(votes=votes, minutes=MINUTES[1:]))))


def main() -> None:
    tables = {each.__name__: each for each in (model, labels, terms, short_list, runs)}
    parser = arguments(__doc__, seeds=5)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(tables))
    args = parser.parse_args()
    with ProcessPoolExecutor(args.jobs, mp_context=get_context("spawn")) as workers:

        def seeded(trial: Trial) -> list[list[float]]:
            trials = [replace(trial, seed=seed) for seed in range(args.seeds)]
            return [*workers.map(partial(scores, args.data, args.tuning), trials)]

        for name in args.tables or tables:
            tables[name](seeded)
            print()


if __name__ == "__main__":
    main()
