"""One run: the real sampler and trainer, round after round, with a simulated annotator."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from partialab import executors
from partialab.labels.annotation import Span
from partialab.labels.gold import score_against
from partialab.labels.lattice import lattice_of
from partialab.labels.questions import Question
from partialab.labels.tags import TagSet
from partialab.model.device import one_thread, resolve_device
from partialab.model.encoding.encoder import Features
from partialab.model.network.inference import infer
from partialab.model.training.stages import Fitted, fit
from partialab.progress import Progress
from partialab.project.annotators.gold import GoldAnnotator
from partialab.sampling.planning import POLICIES, policy_kinds
from partialab.sampling.pool import Candidate, Pool, token_vectors
from partialab.simulation.runs import Point, Run, save_points
from partialab.simulation.task import Task


@dataclass
class Encoded:
    """The features of a task's pool and test sentences."""

    pool: Sequence[Features]
    test: Sequence[Features]
    vectors: Sequence[Any] = field(init=False)

    def __post_init__(self) -> None:
        self.vectors = token_vectors(self.pool)


class Replay:
    """The state of one run. Gold labels reach it only as answers that it has paid for."""

    def __init__(self, task: Task, encoded: Encoded, run: Run, device: torch.device) -> None:
        self._task, self._encoded, self._run, self._device = task, encoded, run, device
        self._annotator = GoldAnnotator(task.answers, task.schema, noise=run.noise, seed=run.seed)
        self._tags = TagSet(task.schema)
        self._places = {sentence.text: index for index, sentence in enumerate(task.pool)}
        self._candidates = [
            Candidate(sentence, lattice_of(sentence, self._tags), vectors)
            for sentence, vectors in zip(task.pool, encoded.vectors, strict=True)
        ]
        self.fitted: Fitted | None = None
        self._cost = self._seconds = 0.0
        self.asked: list[Question] = []
        self.interrupted: list[Question] = []

    def rounds(self) -> Iterator[Point]:
        """Ask, train and score for each of the run's budgets."""
        for number, budget in enumerate(self._run.budgets):
            before = len(self.asked)
            spent = self._ask(number, budget)
            if len(self.asked) > before:
                self._train(number)
            scores = score_against(self._task.test, self._predictions(), self._task.schema.names)
            yield Point(
                cost=self._cost,
                seconds=self._seconds,
                f1=scores.f1,
                precision=scores.precision,
                recall=scores.recall,
                segmentation_f1=scores.segmentation_f1,
                per_type={
                    name: counts.f1 for name, counts in scores.per_type.items() if counts.gold
                },
                questions=dict(Counter(question.kind for question in self.asked[before:])),
                spent=spent,
            )

    def _ask(self, number: int, budget: float) -> dict[str, float]:
        """Answer the policy's questions in order until time is up. Gives the cost by kind."""
        run, candidates = self._run, self._candidates
        # Random selection reads no belief, and suggestions do not change a simulated answer.
        if self.fitted is not None and run.policy != "random":
            beliefs = infer(
                self.fitted.teacher, self._encoded.pool, [c.lattice for c in candidates]
            )
            candidates = [replace(c, belief=b) for c, b in zip(candidates, beliefs, strict=True)]
        kinds = policy_kinds(run.policy, run.questions)
        rng = np.random.default_rng([run.seed, number])
        spent: dict[str, float] = {}
        for question in POLICIES[run.policy](
            Pool([*candidates], self._tags, run.costs, kinds, rng)
        ):
            answer = self._annotator.answer(question)
            seconds = self._annotator.seconds(question, answer, run.costs)
            cost = seconds * run.costs.prices[question.kind].rate
            # The answer that the bell interrupts is never seen, and its time passes to next round.
            if self._cost + cost > budget * (1 + 1e-9):
                self.interrupted.append(question)
                break
            self._cost += cost
            self._seconds += seconds
            spent[question.kind] = spent.get(question.kind, 0) + cost
            self.asked.append(question)
            index = self._places[question.text]
            old = self._candidates[index]
            labels = (*old.sentence.annotations, *filter(None, [answer]))
            sentence = replace(old.sentence, annotations=labels)
            asked = {*old.asked, (question.kind, question.highlight)}
            lattice = lattice_of(sentence, self._tags)
            self._candidates[index] = replace(old, sentence=sentence, lattice=lattice, asked=asked)
        return spent

    def _train(self, number: int) -> None:
        sentences = [candidate.sentence for candidate in self._candidates]
        if any(label.spans or label.labels for s in sentences for label in s.annotations):
            settings = replace(self._run.settings, seed=1000 * self._run.seed + number)
            self.fitted = fit(
                self._task.schema,
                sentences,
                self._encoded.pool,
                settings=settings,
                device=self._device,
            )

    def _predictions(self) -> list[tuple[Span, ...]]:
        if self.fitted is None:
            return [()] * len(self._task.test)
        beliefs = infer(self.fitted.network, self._encoded.test)
        return [
            belief.spans(item.sentence.tokens, self._tags)
            for item, belief in zip(self._task.test, beliefs, strict=True)
        ]


@dataclass(frozen=True)
class Bench:
    """What all runs of a simulation share. A worker needs no file and no encoder besides."""

    task: Task
    features: Sequence[Features]
    """Of the pool, and then of the test set."""

    device: str

    def prepare(self, folders: Mapping[str, Path]) -> Callable[[Run], list[Point]]:
        """Gives the function that does one run."""
        size, device = len(self.task.pool), resolve_device(self.device)
        with one_thread():
            encoded = Encoded(self.features[:size], self.features[size:])

        def replay(run: Run) -> list[Point]:
            with one_thread():  # selection magnifies any difference in rounding
                return list(Replay(self.task, encoded, run, device).rounds())

        return replay


def execute(
    bench: Bench,
    runs: Mapping[Path, Run],
    *,
    executor: str | None,
    jobs: int | None,
    progress: Progress,
) -> None:
    """Do each run and save it under its path as soon as it ends."""
    paths = {id(run): path for path, run in runs.items()}
    job = executors.Job(bench.prepare, device=bench.device)
    with (
        executors.start(job, executor, jobs) as workers,
        progress.task("Simulating", len(runs)) as advance,
    ):
        for run, points in executors.as_finished(workers, runs.values()):
            save_points(paths[id(run)], points)
            advance(1)
