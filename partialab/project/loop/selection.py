"""Choosing the questions of a round."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from partialab.labels.belief import Belief
from partialab.labels.lattice import lattice_of
from partialab.labels.questions import Question
from partialab.labels.tags import TagSet
from partialab.project.data.suggestions import with_suggestions
from partialab.project.loop import holdout, pool_sample
from partialab.project.loop.pricing import Pricing
from partialab.project.models.evaluation import stored_gold
from partialab.project.models.options import encoder_name
from partialab.project.models.training import last_options
from partialab.project.workspace import Workspace
from partialab.sampling.planning import Request, plan
from partialab.sampling.pool import Candidate, Pool, token_vectors
from partialab.store import corpus, queues
from partialab.store.queues import Asked

if TYPE_CHECKING:
    from pandas import DataFrame

    from partialab.model.tagger import Tagger

_HOLDOUT_REASON = "drawn at random to score the model; never trained on"


@dataclass(frozen=True)
class Selection:
    """The questions of a round, best first, with those that score the model at the end."""

    questions: Sequence[Question] = ()
    _chosen: Sequence[tuple[int, Question]] = field(default=(), repr=False)
    _reserve: Sequence[tuple[int, Question]] = field(default=(), repr=False)
    _due: int = field(default=0, repr=False)

    @property
    def seconds(self) -> float:
        """Expected clock time, that of second annotators included."""
        return sum(question.seconds * question.annotators for question in self.questions)

    def as_dict(self) -> dict[str, Any]:
        """The questions as JSON values."""
        return {
            "seconds": self.seconds,
            "cost": sum(question.cost * question.annotators for question in self.questions),
            "questions": [
                {
                    "kind": question.kind,
                    "text": question.text,
                    "highlight": question.highlight,
                    "seconds": question.seconds,
                    "reason": question.reason,
                    "annotators": question.annotators,
                }
                for question in self.questions
            ],
        }

    def to_frame(self) -> DataFrame:
        """A row for each question."""
        import pandas

        columns = ["kind", "text", "highlight", "seconds", "reason", "annotators"]
        return pandas.DataFrame(self.as_dict()["questions"], columns=columns)


def open_costs(space: Workspace) -> list[float]:
    """What each open question is expected to cost. Reviews are a queue apart."""
    with space.database.transaction() as connection:
        waiting = queues.questions_in(connection, queues.WAITING)
    return [q.question.cost * q.question.annotators for q in waiting if q.purpose != "review"]


def room_left(space: Workspace, budget: float) -> float:
    """What the open questions leave of ``budget``. A gap of less than a question counts as none."""
    costs = open_costs(space)
    room = budget - sum(costs)
    return 0 if costs and room < sum(costs) / len(costs) else room


def select(
    space: Workspace,
    tagger: Tagger | None,
    request: Request,
    prices: Pricing,
    device: str,
    *,
    overlap: float | None = None,
) -> Selection:
    """Questions for what the open ones leave of the budget. Nothing is stored.

    A share ``overlap`` of them, by default that of partialab.toml, is for two annotators.
    """
    overlap = space.config.overlap if overlap is None else overlap
    room = room_left(space, request.budget) / (1 + overlap)
    if room <= 0:
        return Selection()
    share = space.config.holdout_share
    scoring = share > 0 and stored_gold(space)[0] in (None, "holdout")
    with space.database.transaction() as connection:
        tags = TagSet(space.schema(connection))
        asked = queues.questions_in(connection, get_args(queues.State))
        reserved = [each.sentence_id for each in asked if each.state == "reserved"]
        reserved = reserved + holdout.draw(connection, asked) if scoring else []
        held = corpus.load_sentences(connection, reserved)
    rng = np.random.default_rng([request.seed, sum(each.state != "reserved" for each in asked)])
    pool = Pool([], tags, prices.learned, request.kinds, rng)
    # Without a belief, a question has no suggestion that could sway the answer.
    reserve = [
        (
            key,
            pool.question(
                Candidate(sentence, lattice_of(sentence, tags)), "full", reason=_HOLDOUT_REASON
            ),
        )
        for key, sentence in held.items()
        if not sentence.annotations
    ]
    costs = [question.cost for _, question in reserve]
    due = holdout.due(costs, asked, room, share) if "full" in request.kinds else 0

    candidates = _candidates(space, tagger, tags, asked, held.keys(), room, device)
    ids = {candidate.sentence.text: key for key, candidate in candidates.items()}
    waiting = {each.question.kind for each in asked if each.state in queues.WAITING}
    with space.progress.task("Choosing questions"):
        chosen = plan(
            replace(pool, candidates=list(candidates.values())),
            replace(request, budget=room - sum(costs[:due])),
            untimed=[kind for kind in prices.untimed if kind not in waiting],
        )
    keyed = with_suggestions(space, [(ids[question.text], question) for question in chosen])
    put = sum(each.state != "reserved" for each in asked)
    both = _shared([*keyed, *reserve[:due]], overlap, put)
    keyed, reserve = both[: len(keyed)], [*both[len(keyed) :], *reserve[due:]]
    return Selection([question for _, question in both], keyed, reserve, due)


def _shared(
    chosen: Sequence[tuple[int, Question]], overlap: float, put: int
) -> list[tuple[int, Question]]:
    """Give evenly spaced questions a second annotator, counting on from the ``put`` before."""
    return [
        (key, replace(question, annotators=1 + int((n + 1) * overlap) - int(n * overlap)))
        for n, (key, question) in enumerate(chosen, start=put)
    ]


def store_selection(space: Workspace, selection: Selection) -> None:
    """Record a selection's questions as planned, and the rest of its random sample as reserved."""
    if not selection.questions:
        return
    due, later = selection._reserve[: selection._due], selection._reserve[selection._due :]
    # Spread among the others, the random questions get their share of a half-finished queue.
    values = [question.value for _, question in selection._chosen if question.kind == "full"] or [0]
    ranks = np.quantile(values, 1 - (np.arange(len(due)) + 0.5) / max(len(due), 1))
    due = [(key, replace(q, value=float(rank))) for (key, q), rank in zip(due, ranks, strict=True)]
    with space.database.transaction(write=True) as connection:
        queues.clear_reserve(connection)
        queues.add_questions(connection, selection._chosen, "train", "planned")
        queues.add_questions(connection, due, "holdout", "planned")
        queues.add_questions(connection, later, "holdout", "reserved")


def _candidates(
    space: Workspace,
    tagger: Tagger | None,
    tags: TagSet,
    asked: Sequence[Asked],
    held: Collection[int],
    room: float,
    device: str,
) -> dict[int, Candidate]:
    """A sample of the unlabelled and partly labelled sentences, and those with open questions."""
    from partialab.model.device import resolve_device
    from partialab.model.encoding.features import features_of
    from partialab.model.encoding.language_check import warn_of_language
    from partialab.model.encoding.registry import open_encoder

    history: dict[int, list[Asked]] = defaultdict(list)
    for each in asked:
        if each.state != "withdrawn":
            history[each.sentence_id].append(each)
    # Whatever made an annotator skip a sentence would do so for any other question about it.
    barred = {*held, *(each.sentence_id for each in asked if each.state == "skipped")}
    open_ids = [q.sentence_id for q in asked if q.state in queues.WAITING and q.purpose == "train"]
    with space.database.transaction() as connection:
        labelled = corpus.trainable_ids(connection, labelled=True)
        sample = (
            pool_sample.unlabelled_sample(connection)
            if tagger
            else pool_sample.first_sample(connection, room)
        )
        ids = dict.fromkeys([*sample, *open_ids, *labelled])
        sentences = corpus.load_sentences(connection, (key for key in ids if key not in barred))
    found = {
        key: Candidate(
            sentence,
            lattice_of(sentence, tags),
            asked={(q.question.kind, q.question.highlight) for q in history[key]},
            waiting=[
                (q.question.kind, q.question.highlight)
                for q in history[key]
                if q.state in queues.WAITING
            ],
        )
        for key, sentence in sentences.items()
    }
    useful = [k for k, c in found.items() if c.available or (c.waiting and not c.lattice.conflict)]
    partial = [key for key in useful if found[key].sentence.annotations and not found[key].waiting]
    surplus = set(
        np.random.default_rng(len(asked)).permutation(partial)[pool_sample.SENTENCES :].tolist()
    )
    found = {key: found[key] for key in useful if key not in surplus}

    texts = [candidate.sentence for candidate in found.values()]
    beliefs: Sequence[Belief | None] = [None] * len(found)
    if tagger:
        lattices = [candidate.lattice for candidate in found.values()]
        features, beliefs = tagger.survey(
            texts, lattices, cache=space.cache, progress=space.progress
        )
    else:
        name = encoder_name(space, last_options(space))
        encoder = open_encoder(name, device=resolve_device(device))
        warn_of_language(texts, encoder, space.progress)
        features = features_of(texts, encoder, cache=space.cache, progress=space.progress)
    return {
        key: replace(found[key], vectors=vectors, belief=belief)
        for key, vectors, belief in zip(found, token_vectors(features), beliefs, strict=True)
    }
