"""One run: the rounds of a project that lives in memory, with gold labels as its annotator."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from partialab.labels.annotation import Span
from partialab.labels.metrics import Gold, score_against
from partialab.labels.sentence import Sentence
from partialab.model.device import one_thread, resolve_device
from partialab.model.encoding.encoder import Features, Source
from partialab.model.network.embedding import Embedder, Projection
from partialab.model.settings import Settings
from partialab.model.training.trainer import train_tagger
from partialab.progress import SILENT
from partialab.project.annotators.gold import GoldAnnotator
from partialab.project.annotators.protocol import collect
from partialab.project.config import Config
from partialab.project.loop.pricing import pricing
from partialab.project.loop.rounds import RoundOptions, run_round
from partialab.project.models.learner import Learner
from partialab.project.models.training import NothingToLearnError, load_data
from partialab.project.workspace import Workspace
from partialab.sampling.costs import Costs
from partialab.sampling.planning import Request, policy_kinds
from partialab.simulation.runs import Point, Run
from partialab.simulation.task import Task
from partialab.store import corpus, history, shuffle, votes
from partialab.store.database import Database
from partialab.store.importer import Importer
from partialab.store.rows import chunks


@dataclass
class EncodedText:
    """Features that were computed once for all runs, so that a worker needs no encoder."""

    features: Mapping[Sentence, Features]
    name: str = "precomputed"
    revision: str = ""
    cached: bool = True

    def encode(self, sentences: Sequence[Sentence]) -> list[Features]:
        return [self.features[replace(sentence, annotations=())] for sentence in sentences]

    def embedder(self, feature_size: int, settings: Settings) -> Embedder:
        return Projection(feature_size, settings)


class _MemoryWorkspace(Workspace):
    """A project with the task's unlabelled pool. It has no files, and nobody else can use it."""

    def __init__(self, task: Task, run: Run) -> None:
        super().__init__(Path(), "sqlite://", SILENT)
        self._config = Config(facets=task.schema.as_dict(), holdout_share=run.holdout_share)
        self._costs = run.costs
        self.database = Database("sqlite://")
        self.note_new_types()
        with self.database.transaction(write=True) as connection:
            importer = Importer(connection, [], {})
            helped = run.alone != "people"
            for records in chunks([*task.records, *(task.examples if helped else ())]):
                importer.add([(record, [record]) for record in records])
            if helped and task.votes:
                votes.store_votes(connection, "machine", task.votes)
            self.ids = votes.sentence_ids(connection, [each.text for each in task.pool])
            shuffle.reshuffle(connection, run.seed)

    @property
    def config(self) -> Config:
        return self._config

    def costs(self, name: str | None = None) -> Costs:
        return self._costs

    @contextmanager
    def exclusive(self, *, begin: bool = False) -> Iterator[None]:
        yield


class _MemoryLearner(Learner):
    """Keeps its tagger in memory, where a live project saves it."""

    def __init__(
        self, space: Workspace, text: EncodedText, settings: Settings, device: str
    ) -> None:
        super().__init__(space, device, save=False)
        self._text, self._digest, self._cache = text, "", None
        self._train = partial(train_tagger, settings=settings, device=resolve_device(device))

    def update(self) -> None:
        with self._space.database.transaction() as connection:
            if history.labels_digest(connection) == self._digest:
                return
        data = load_data(self._space)
        self._digest = data.digest
        if data.learnable:
            with suppress(NothingToLearnError):  # the only votes are ignored
                self.tagger = self._train(data, encoder=self._text, earlier=self.tagger)

    def encoder(self) -> Source:
        return self._text


class Replay:
    """The state of one run. Gold labels reach it only as answers that it has paid for."""

    def __init__(self, task: Task, text: EncodedText, run: Run, device: str) -> None:
        self._task, self._run = task, run
        self.space = _MemoryWorkspace(task, run)
        self.learner = _MemoryLearner(
            self.space, text, replace(run.settings, seed=run.seed), device
        )
        self._annotator = GoldAnnotator(
            task.answers, task.schema, costs=run.costs, noise=run.noise, seed=run.seed
        )

    def rounds(self) -> Iterator[Point]:
        """Run ``annotate --total-budget`` for each budget, and score what the answers yield."""
        task, run, before = self._task, self._run, 0
        kinds = policy_kinds(run.policy, run.questions)
        examples = 0 if run.alone == "people" else task.examples_cost(run.costs)
        for budget in run.budgets:
            if run.alone != "machine" and (left := budget - examples) > 0:
                request = Request(left, run.policy, kinds, run.seed, run.goal)
                options = RoundOptions(request, total=left)
                run_round(self.space, self._annotator, self.learner, options)
                # Answers can take longer than expected, and no policy may overspend.
                self._annotator.time_limit = left
                collect(self.space, self._annotator)
            self.learner.update()
            prices = pricing(self.space)
            new, before = prices.timings[before:], len(prices.timings)
            spent: dict[str, float] = defaultdict(float)
            for timing in new:
                spent[timing.kind] += run.costs.cost(timing.kind, timing.work)
            gold = task.pool_gold if run.goal == "labels" else task.test
            scores = score_against(gold, self._predictions(gold), task.schema.names)
            yield Point(
                cost=examples + prices.cost,
                seconds=examples / run.costs.prices["full"].rate + prices.seconds,
                f1=scores.f1,
                precision=scores.precision,
                recall=scores.recall,
                segmentation_f1=scores.segmentation_f1,
                per_type={name: each.f1 for name, each in scores.per_type.items() if each.gold},
                questions=dict(Counter(timing.kind for timing in new)),
                spent=dict(spent),
            )

    def _predictions(self, gold: Sequence[Gold]) -> list[tuple[Span, ...]]:
        """What ``predict`` would give or, for the goal ``labels``, ``export --complete``."""
        sentences = [item.sentence for item in gold]
        if (tagger := self.learner.tagger) is None:
            return [()] * len(sentences)
        if self._run.goal != "labels":
            return [prediction.spans for prediction in tagger.tag(sentences)]
        with self.space.database.transaction() as connection:
            stored = corpus.load_sentences(connection, [self.space.ids[s.text] for s in sentences])
        return [prediction.spans for prediction in tagger.complete([*stored.values()])]


def prepare(
    task: Task, text: EncodedText, device: str, folders: Mapping[str, Path]
) -> Callable[[Run], list[Point]]:
    """The function with which an executor's worker does one run."""

    def replay(run: Run) -> list[Point]:
        with one_thread():  # selection magnifies any difference in rounding
            return list(Replay(task, text, run, device).rounds())

    return replay
