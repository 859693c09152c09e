"""Asking people about a random sample of the sentences whose labels are guessed.

No model ever learns the answers, and the sentences otherwise stay as they were. So one audit
measures every later model, exactly as it treats the sentences that were not audited.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from partialab.errors import PartialabError
from partialab.labels.annotation import Annotation
from partialab.labels.lattice import lattice_of
from partialab.labels.metrics import Gold, compared
from partialab.labels.quality import Audit, Checked
from partialab.labels.questions import Question
from partialab.labels.schema import Schema
from partialab.labels.sentence import Record, Sentence
from partialab.labels.settle import gap_in, settle, stated_spans
from partialab.labels.tags import TagSet
from partialab.project.annotators.protocol import Annotator, ask, collect
from partialab.project.loop.pricing import pricing
from partialab.project.results import Result
from partialab.project.workspace import Workspace
from partialab.sampling.question_types import question_type
from partialab.store import corpus, queues, shuffle
from partialab.store.label_types import LateTypes
from partialab.store.queues import Asked
from partialab.store.rows import chunks
from partialab.units import counted

if TYPE_CHECKING:
    from partialab.model.tagger import Tagger

_REASON = "drawn at random to measure the guessed labels; never trained on"
# The share of a sample that may be missing, because it is unanswered or was imported afterwards.
_MOST_MISSING = 0.05


@dataclass(frozen=True)
class Audited(Result):
    """How many audit questions were newly ``asked``, are ``open``, and have been ``answered``."""

    asked: int
    open: int
    answered: int
    seconds: float
    """The expected time of the open ones."""

    pulled: int = 0
    link: str | None = None
    files: dict[str, int] = field(default_factory=dict)


def audit(space: Workspace, annotator: Annotator, budget: float) -> Audited:
    """Collect answers, and top the open audit questions up to ``budget``."""
    with space.exclusive():
        pulled = collect(space, annotator).pulled
        price = pricing(space).learned.prices["full"]
        with space.database.transaction(write=True) as connection:
            schema = space.schema(connection)
            full, tags = question_type("full"), TagSet(schema)
            earlier = [each for each in queues.audits(connection) if each.state != "withdrawn"]
            room = budget - sum(q.question.cost for q in earlier if q.state in queues.WAITING)
            seen, chosen = (
                {q.sentence_id for q in earlier if q.state != "answered"},
                list[Question](),
            )
            seen.update(_answers(connection, schema, earlier))
            for sentence in _guessed(connection, schema, shuffle.audit_order(connection)):
                if sentence.id in seen:
                    continue
                seconds = price.seconds(full.expected_work(len(sentence.tokens), tags, None, 0))
                # Passing over a long sentence for a shorter one would bias the sample.
                if (room := room - seconds * price.rate) < 0 and (chosen or earlier):
                    break
                # There is no suggestion, which would sway the answer.
                cost, value = seconds * price.rate, -len(chosen) - len(earlier)
                chosen.append(Question("full", sentence, None, None, seconds, cost, value, _REASON))
            if not (chosen or earlier):
                raise PartialabError(
                    "There is nothing to audit: no sentence in the pool lacks labels."
                )
            queues.add_questions(connection, chosen, "audit", "planned")
        sent = ask(space, annotator)
    waiting = [*(q.question for q in earlier if q.state in queues.WAITING), *chosen]
    answered = sum(each.state == "answered" for each in earlier)
    seconds, link = sum(each.seconds for each in waiting), sent.links.get("full")
    return Audited(len(chosen), len(waiting), answered, seconds, pulled, link, sent.files)


def measured(space: Workspace, tagger: Tagger) -> Audit | None:
    """The tagger's guesses for the audited sentences, against the answers. None without any."""
    with space.database.transaction() as connection:
        asked = queues.audits(connection)
        if not (answered := {each.sentence_id for each in asked if each.state == "answered"}):
            return None
        schema, order = space.schema(connection), shuffle.audit_order(connection)
        answers = _answers(connection, schema, asked)
        done = {*answers, *(each.sentence_id for each in asked if each.state == "skipped")}
        sample = _representative(_guessed(connection, schema, order), done, len(asked))
        labelled = corpus.trainable_ids(connection, labelled=True)
        settled = {*labelled} - {each.id for each in _guessed(connection, schema, labelled)}
    guessed = {*order} - settled
    if left_out := len((answered & guessed) - {each.id for each in sample}):
        space.progress.warn(
            f"{counted(left_out, 'audit answer')} cannot be used, because earlier questions are "
            "open, or a type or text has been added since. Run `partialab audit`, and answer."
        )
    gold = [Gold(each, answers[each.id]) for each in sample if each.id in answers]
    guesses = tagger.complete([each.sentence for each in gold], cache=space.cache)
    items = compared(gold, (each.spans for each in guesses), tagger.labelled_facets)
    checked = []
    for each, item in zip((each.sentence for each in gold), items, strict=True):
        known = stated_spans(settle(each.text, each.annotations, schema, each.tokens))
        judged = [(s.score or 0, s in item.gold) for s in item.predicted if s not in known]
        checked.append(Checked(judged, len(set(item.gold) - known)))
    return Audit(checked, len(guessed - done)) if checked else None


def _answers(
    connection: Connection, schema: Schema, asked: Sequence[Asked]
) -> dict[int, Annotation]:
    """The full label of each audited sentence. One that is older than a type cannot judge it."""
    sentences = {q.sentence_id: q.question.sentence for q in asked if q.state == "answered"}
    found = {}
    for key, rows in corpus.labels_of(connection, sentences, LateTypes(connection, schema)).items():
        text, said = sentences[key].text, tuple(each.annotation for each in rows)
        answer = settle(text, said, schema, sentences[key].tokens)
        if answer and not gap_in(answer, Record(text, said), schema):
            found[key] = answer
    return found


def _guessed(connection: Connection, schema: Schema, order: Sequence[int]) -> Iterator[Sentence]:
    """The sentences that an export would complete, were it not for their audits."""
    tags = TagSet(schema)
    for chunk in chunks(order):
        for each in corpus.load_sentences(connection, chunk).values():
            settled = settle(each.text, each.annotations, schema, each.tokens)
            gap = gap_in(settled, Record(each.text, each.annotations), schema)
            if gap and each.tokens and not lattice_of(each, tags).conflict:
                yield each


def _representative(order: Iterator[Sentence], done: set[int], asked: int) -> list[Sentence]:
    """The longest start of a random order that people have dealt with, but for a few gaps."""
    sample, usable, missing = [], 0, 0
    for sentence in order:
        if sentence.id in done:
            sample.append(sentence)
            usable = len(sample) if missing <= _MOST_MISSING * len(sample) else usable
        elif (missing := missing + 1) > _MOST_MISSING * asked:
            break
    return sample[:usable]
