"""Choosing the questions of a round."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from partialab.labels.lattice import implied_lattice, lattice_of
from partialab.labels.questions import Question
from partialab.labels.tags import TagSet
from partialab.labels.tokenizers import in_force, tokenizing
from partialab.project.data.suggestions import with_suggestions
from partialab.project.loop import holdout
from partialab.project.loop.pricing import Pricing
from partialab.project.models import pool_sample
from partialab.project.models.evaluation import stored_gold
from partialab.project.models.learner import Learner
from partialab.project.workspace import Workspace
from partialab.sampling.planning import BASELINES, Request, plan
from partialab.sampling.pool import Candidate, Pool, token_vectors
from partialab.sampling.terms import asked_terms
from partialab.store import corpus, queues, relabels
from partialab.store.queues import Asked

if TYPE_CHECKING:
    from pandas import DataFrame

_HOLDOUT_REASON = "drawn at random to score the model; never trained on"
_COLUMNS = ("kind", "text", "highlight", "seconds", "reason", "annotators")


@dataclass(frozen=True)
class Selection:
    """The questions of a round, best first, followed by the held-out ones that score the model."""

    questions: Sequence[Question] = ()
    _held_out: int = field(default=0, repr=False)
    _reserve: Sequence[Question] = field(default=(), repr=False)
    """The held-out questions that wait for a later round."""

    @property
    def seconds(self) -> float:
        """The expected clock time, including that of second annotators."""
        return sum(question.seconds * question.annotators for question in self.questions)

    def as_dict(self) -> dict[str, Any]:
        """The questions as JSON values."""
        return {
            "seconds": self.seconds,
            "cost": sum(question.cost * question.annotators for question in self.questions),
            "questions": [{key: getattr(q, key) for key in _COLUMNS} for q in self.questions],
        }

    def to_frame(self) -> DataFrame:
        """A row for each question."""
        import pandas

        return pandas.DataFrame(self.as_dict()["questions"], columns=_COLUMNS)


def open_costs(space: Workspace) -> list[float]:
    """The expected cost of each open question. Reviews do not count against a budget."""
    with space.database.transaction() as connection:
        waiting = queues.questions_in(connection, queues.WAITING)
    return [q.question.cost * q.question.annotators for q in waiting if q.purpose != "review"]


def select(
    space: Workspace, learner: Learner, request: Request, prices: Pricing, overlap: float
) -> Selection:
    """Questions for the part of the budget that the open ones leave. Nothing is stored.

    A share ``overlap`` of them is for two annotators.
    """
    room = _room_left(space, request.budget) / (1 + overlap)
    if room <= 0:
        return Selection()
    share = space.config.holdout_share
    scoring = share > 0 and stored_gold(space)[0] in (None, "holdout")
    with space.database.transaction() as connection:
        tags = TagSet(space.schema(connection))
        asked = queues.questions_in(connection, get_args(queues.State))
        held = corpus.load_sentences(connection, holdout.draw(connection, asked) if scoring else [])
        unseen = max(0, corpus.count_sentences(connection) - pool_sample.SENTENCES - len(asked))
    earlier = sum(each.state != "reserved" for each in asked)
    rng = np.random.default_rng([request.seed, earlier])
    pool = Pool([], tags, prices.learned, request.kinds, rng, request.goal, learner.prelabelled)
    # Without a belief, a question has no suggestion that could sway the answer.
    unswayed = (Candidate(sentence, lattice_of(sentence, tags)) for sentence in held.values())
    reserve = [
        pool.question(candidate, "full", reason=_HOLDOUT_REASON)
        for candidate in unswayed
        if not candidate.sentence.annotations
    ]
    costs = [question.cost for question in reserve]
    due = holdout.due(costs, asked, room, share) if "full" in request.kinds else 0

    with tokenizing(learner.tagger.tokenizer if learner.tagger else in_force()):
        candidates = _candidates(space, learner, tags, asked, held.keys(), room, request.policy)
    waiting = {each.question.kind for each in asked if each.state in queues.WAITING}
    terms = asked_terms(each.question for each in asked if each.state != "withdrawn")
    with space.progress.task("Choosing questions"):
        chosen = plan(
            replace(pool, candidates=candidates, asked_terms=terms, unseen=unseen),
            replace(request, budget=room - sum(costs[:due])),
            untimed=[kind for kind in prices.untimed if kind not in waiting],
        )
    if not any(each.available for each in candidates) and "full" in request.kinds:
        due = holdout.fitting(costs, room)  # only the reserve is left to label
    # Evenly spaced questions get a second annotator, counting on from the earlier rounds.
    questions = [
        replace(question, annotators=1 + int((n + 1) * overlap) - int(n * overlap))
        for n, question in enumerate([*with_suggestions(space, chosen), *reserve[:due]], earlier)
    ]
    return Selection(questions, due, reserve[due:])


def store_selection(space: Workspace, selection: Selection) -> None:
    """Store a selection's questions as planned, and the rest of the held-out sample as reserved."""
    if not selection.questions:
        return
    split = len(selection.questions) - selection._held_out
    chosen, due = selection.questions[:split], selection.questions[split:]
    # Spread among the others, the held-out questions get their share of a half-finished queue.
    values = [question.value for question in chosen if question.kind == "full"] or [0]
    ranks = np.quantile(values, 1 - (np.arange(len(due)) + 0.5) / max(len(due), 1))
    due = [replace(question, value=float(rank)) for question, rank in zip(due, ranks, strict=True)]
    with space.database.transaction(write=True) as connection:
        queues.clear_reserve(connection)
        queues.add_questions(connection, chosen, "train", "planned")
        queues.add_questions(connection, due, "holdout", "planned")
        queues.add_questions(connection, selection._reserve, "holdout", "reserved")


def _room_left(space: Workspace, budget: float) -> float:
    """What the open questions leave of ``budget``. Less than one question counts as nothing."""
    costs = open_costs(space)
    room = budget - sum(costs)
    return 0 if costs and room < sum(costs) / len(costs) else room


def _candidates(
    space: Workspace,
    learner: Learner,
    tags: TagSet,
    asked: Sequence[Asked],
    held: Collection[int],
    room: float,
    policy: str,
) -> list[Candidate]:
    """A sample of the unlabelled and partly labelled sentences, and those with open questions."""
    history: dict[int, list[Asked]] = defaultdict(list)
    for each in asked:
        if each.state != "withdrawn":
            history[each.sentence_id].append(each)
    # Whatever made an annotator skip a sentence would do so for any other question about it.
    excluded = {*held, *(each.sentence_id for each in asked if each.state == "skipped")}
    excluded.update(each.sentence_id for each in asked if each.purpose == "audit")
    open_ids = [q.sentence_id for q in asked if q.state in queues.WAITING and q.purpose == "train"]
    with space.database.transaction() as connection:
        labelled = relabels.learned_ids(connection)
        sample = (
            pool_sample.unlabelled_sample(connection)
            if learner.tagger
            else pool_sample.first_sample(connection, room)
        )
        voted = pool_sample.voted_sample(connection, for_questions=True) if learner.voted else []
        ids = dict.fromkeys([*sample, *voted, *open_ids, *labelled])
        sentences = corpus.load_sentences(connection, (key for key in ids if key not in excluded))
    found = (
        Candidate(
            sentence,
            implied_lattice(sentence, tags),
            asked={(q.question.kind, q.question.highlight) for q in history[key]},
            waiting=[
                (q.question.kind, q.question.highlight)
                for q in history[key]
                if q.state in queues.WAITING
            ],
        )
        for key, sentence in sentences.items()
    )
    useful = [c for c in found if c.available or (c.waiting and not c.lattice.conflict)]
    partial = [c.sentence.id for c in useful if c.sentence.annotations and not c.waiting]
    shuffled = np.random.default_rng(len(asked)).permutation(np.array(partial))
    surplus = set(shuffled[pool_sample.SENTENCES :].tolist())
    useful = [candidate for candidate in useful if candidate.sentence.id not in surplus]
    features, beliefs = learner.survey([c.sentence for c in useful], [c.lattice for c in useful])
    vectors = [c.vectors for c in useful] if policy in BASELINES else token_vectors(features)
    return [
        replace(candidate, vectors=own, belief=belief)
        for candidate, own, belief in zip(useful, vectors, beliefs, strict=True)
    ]
