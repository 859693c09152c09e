"""Conflicts and suspected label errors, and sending them to a reviewer."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection

from partialab.errors import UsageError
from partialab.labels.annotation import Annotation, Span, first_labels
from partialab.labels.consistency import InconsistentTerm, inconsistent_terms
from partialab.labels.questions import REVIEW, Question
from partialab.labels.schema import Schema, label_name
from partialab.labels.sentence import Sentence
from partialab.labels.settle import in_conflict, settle
from partialab.project.annotators.protocol import Annotator, Sent, ask
from partialab.project.loop.label_errors import Opinion, opinions
from partialab.project.loop.pricing import pricing
from partialab.project.workspace import Workspace
from partialab.sampling.costs import Price
from partialab.sampling.question_types import question_type
from partialab.store import answers, corpus, queues, relabels

if TYPE_CHECKING:
    from pandas import DataFrame

_FEWEST = 20
_TERMS = 20


@dataclass(frozen=True)
class Finding:
    """A sentence whose labels conflict or, if there is an ``opinion``, that a model suspects."""

    sentence_id: int
    sentence: Sentence
    opinion: Opinion | None = None
    sent: bool = False
    """Whether it is waiting for a reviewer."""

    note: str = ""
    """Why it is sent, if that is neither a conflict nor an ``opinion``."""

    def lines(self) -> list[str]:
        """Who says what."""
        text = self.sentence.text
        said = [
            f"{a.annotator or 'imported'}: {worded(a, text)}" for a in self.sentence.annotations
        ]
        if self.opinion:
            said.append(f"model: {worded(Annotation('full', self.opinion.spans), text)}")
        return [self.note, *said] if self.note else said

    def as_dict(self) -> dict[str, Any]:
        """The finding as JSON values."""
        labels = [
            {
                "kind": each.kind,
                "annotator": each.annotator,
                "spans": _spans(each.spans),
                "outside": each.outside,
                "labels": [dict(label) for label in each.labels],
            }
            for each in self.sentence.annotations
        ]
        values = {"text": self.sentence.text, "annotations": labels, "sent": self.sent}
        if opinion := self.opinion:
            values |= {"trust": opinion.trust, "word": opinion.word}
            values |= {"model": _spans(opinion.spans)}
        return values


@dataclass(frozen=True)
class Review:
    """What ``review`` found. ``doubts`` are the suspected errors, the likeliest first."""

    conflicts: list[Finding]
    doubts: list[Finding]
    set_aside: list[dict[str, Any]]
    """The answers that could not be read: their text, annotator, task and reason."""

    sent: int = 0
    link: str | None = None
    files: dict[str, int] = field(default_factory=dict)
    flagged: list[dict[str, Any]] = field(default_factory=list)
    """The answers that may be slips, in the same form as ``set_aside``."""

    terms: list[InconsistentTerm] = field(default_factory=list)
    """The terms that are labelled most inconsistently."""

    def as_dict(self) -> dict[str, Any]:
        """The review as JSON values."""
        findings = {"conflicts": self.conflicts, "doubts": self.doubts}
        listed = {k: [f.as_dict() for f in v] for k, v in findings.items()}
        return {**vars(self), **listed, "terms": [vars(each) for each in self.terms]}

    def to_frame(self) -> DataFrame:
        """A row for each conflict and suspected error, with who says what."""
        import pandas

        rows = [
            (name, each.sentence.text, each.lines(), each.opinion and each.opinion.trust, each.sent)
            for name, found in (("conflict", self.conflicts), ("doubt", self.doubts))
            for each in found
        ]
        return pandas.DataFrame(rows, columns=["finding", "text", "said", "trust", "sent"])


def conflicts(connection: Connection, schema: Schema) -> dict[int, Sentence]:
    """The pool sentences whose labels contradict each other."""
    sentences = corpus.load_sentences(connection, corpus.multiply_labelled(connection))
    return {
        key: sentence
        for key, sentence in sentences.items()
        if in_conflict(sentence.text, sentence.annotations, schema, sentence.tokens)
    }


def find_problems(space: Workspace, *, top: int, folds: int, device: str, seed: int) -> Review:
    """Every conflict, and the ``top`` suspected errors that no reviewer has been sent.

    Text that scores the model is never checked: correcting only what the model disagrees with
    would flatter it.
    """
    if top < 0 or folds < 2:
        raise UsageError("--top must be 0 or more, and --folds must be 2 or more.")
    with space.database.transaction() as connection:
        conflicting = conflicts(connection, schema := space.schema(connection))
        ids = [key for key in relabels.learned_ids(connection) if key not in conflicting]
        labelled = corpus.load_sentences(connection, ids)
        asked = queues.reviews(connection)
        given = answers.current_answers(connection)
    waiting = {each.sentence_id for each in asked if each.state in queues.WAITING}
    seen = {each.sentence_id for each in asked if each.state != "withdrawn"}
    doubts = []
    if top and len(labelled) >= _FEWEST:
        views = opinions(space, [*labelled.values()], folds=folds, device=device, seed=seed)
        ranked = sorted(views, key=lambda index: views[index].trust)
        doubts = [Finding(ids[i], labelled[ids[i]], views[i]) for i in ranked if ids[i] not in seen]
    elif top:
        space.progress.note(
            f"A model needs {_FEWEST} labelled sentences to look for errors in them."
        )
    settled = ((s, settle(s.text, s.annotations, schema, s.tokens)) for s in labelled.values())
    return Review(
        [Finding(key, sentence, sent=key in waiting) for key, sentence in conflicting.items()],
        doubts[:top],
        [_listed(each) for each in given if each.outcome == "rejected"],
        flagged=[
            _listed(each) for each in given if each.flagged and not _reviewed_since(each, asked)
        ],
        terms=inconsistent_terms([(s, label) for s, label in settled if label])[:_TERMS],
    )


def _listed(answer: answers.StoredAnswer) -> dict[str, Any]:
    return {
        "text": answer.asked.question.text,
        "annotator": answer.annotator,
        "task": answer.asked.task_id,
        "reason": answer.reason,
    }


def _reviewed_since(answer: answers.StoredAnswer, reviews: Iterable[queues.Asked]) -> bool:
    own = answer.asked
    return any(
        (each.sentence_id, each.state) == (own.sentence_id, "answered") and each.id > own.id
        for each in reviews
    )


def send_for_review(space: Workspace, review: Review, annotator: Annotator) -> Review:
    """Send the conflicts and the suspected errors."""
    sent = send_findings(space, [*review.conflicts, *review.doubts], annotator)
    conflicting, suspected = (
        [replace(finding, sent=True) for finding in findings]
        for findings in (review.conflicts, review.doubts)
    )
    found = replace(review, conflicts=conflicting, doubts=suspected)
    return replace(found, sent=sent.asked, link=sent.links.get(REVIEW), files=sent.files)


def send_findings(space: Workspace, findings: Iterable[Finding], annotator: Annotator) -> Sent:
    """Ask a full question about each finding that is not already waiting for a reviewer."""
    price = pricing(space).learned.prices["full"]
    with space.exclusive():
        with space.database.transaction(write=True) as connection:
            schema, asked = space.schema(connection), queues.reviews(connection)
            waiting = {each.sentence_id for each in asked if each.state in queues.WAITING}
            new = [each for each in findings if each.sentence_id not in waiting]
            chosen = [review_question(each, schema, price, -at) for at, each in enumerate(new)]
            queues.add_questions(connection, chosen, "review", "planned")
        return replace(ask(space, annotator), asked=len(new))


def review_question(finding: Finding, schema: Schema, price: Price, value: float = 0) -> Question:
    """The question shows who said what, and starts from the labels so far."""
    sentence, spans = finding.sentence, _starting_point(finding, schema)
    work = question_type("full").work(len(sentence.tokens), len(schema.facets), spans=len(spans))
    seconds, note = price.seconds(work), "\n".join(finding.lines())
    return Question("full", sentence, None, spans, seconds, seconds * price.rate, value, note)


def _starting_point(finding: Finding, schema: Schema) -> tuple[Span, ...]:
    """What the labels say together or, if they conflict, the newest of the fullest.

    The reviewer answers for the whole sentence, so the model fills in what is unknown.
    """
    sentence = finding.sentence
    if not sentence.annotations:
        return ()
    newest = max(reversed(sentence.annotations), key=lambda a: (a.kind == "full", a.complete))
    said = settle(sentence.text, sentence.annotations, schema, sentence.tokens) or newest
    known = [*((span.start, span.end) for span in said.spans), *said.outside]
    whole = said.complete and not said.labels
    guesses = (
        span
        for span in (finding.opinion.spans if finding.opinion and not whole else ())
        if not any(start < span.end and span.start < end for start, end in known)
    )
    return tuple(sorted((*first_labels(said.spans), *guesses), key=lambda span: span.start))


def worded(annotation: Annotation, text: str) -> str:
    """A label in words, such as ``«soup» positive, «staff» negative``."""
    parts = [
        *(f"«{text[span.start : span.end]}» {label_name(span.label)}" for span in annotation.spans),
        *(f"«{text[start:end]}» in no span" for start, end in annotation.outside),
        *(f"{label_name(label)} somewhere" for label in annotation.labels),
    ]
    return (", ".join(parts) or "no span") + ("" if annotation.complete else " (rest unknown)")


def _spans(spans: Iterable[Span]) -> Sequence[dict[str, Any]]:
    return [{"start": span.start, "end": span.end, "label": dict(span.label)} for span in spans]
