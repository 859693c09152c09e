"""A summary of a project, made without loading a model."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any

from partialab.project.loop.pricing import pricing
from partialab.project.loop.review import conflicts
from partialab.project.loop.team import AnnotatorStats, team_of
from partialab.project.machines import scores
from partialab.project.models.saved import is_final, last_training, model_problem
from partialab.project.results import Result
from partialab.project.workspace import Workspace
from partialab.store import corpus, queues, votes
from partialab.store.guidelines import Version, versions
from partialab.store.records import count_records
from partialab.store.terms import stored_rules
from partialab.units import counted

_BEST = (
    "For the final model, run `partialab train --preset best`. It takes minutes, and is often "
    "worth several times the labels."
)


@dataclass(frozen=True)
class SettledTerm:
    """A term whose question was answered with a rule, and the Label Studio ``task`` that asked."""

    text: str
    label: dict[str, str] | None
    """The type that it always has in each facet where it has one. None if it is never in a span."""

    task: int | None


@dataclass(frozen=True)
class Status(corpus.Stats, Result):
    """What is stored, asked and spent. ``kinds`` counts each sentence under its fullest label."""

    facets: dict[str, list[str]]
    left_out: int
    """Pool sentences that are not trained on because dev or test has the same text."""

    held_out: int
    """Pool sentences that are not trained on because they score the model."""

    open_questions: int
    open_by_kind: dict[str, int]
    open_seconds: float
    answers: int
    spent_seconds: float
    spent_money: float | None
    annotators: list[AnnotatorStats]
    compared: int
    """Pairs of answers by two people to one question."""

    agreement: float | None
    """The share of those pairs that match exactly."""

    awaiting_second: int
    conflicts: int
    set_aside: int
    model: dict[str, Any] | None
    """The last training's result, and ``stale``: whether labels or types have changed since."""

    next: str
    model_fault: str | None = None
    """Why there is no ``model`` although one was trained: its files are gone or have changed."""

    documents: int = 0
    splitting: str | None = None
    """The rule for splitting texts into sentences, once it has been decided."""

    machines: list[scores.MachineSummary] = field(default_factory=list)
    machine_advice: list[str] = field(default_factory=list)
    """Whether a machine alone is a better choice than the tagger."""

    terms: list[SettledTerm] = field(default_factory=list)
    model_advice: str | None = None
    """How to get a better model from the same labels, if that has not been done."""

    guidelines: list[Version] = field(default_factory=list)
    """Each version of the guidelines, oldest first."""


def status(space: Workspace) -> Status:
    """Read the project's state."""
    with space.database.transaction() as connection:
        stats = corpus.stats(connection)
        schema = space.schema(connection)
        left_out = corpus.shared_with_scoring(connection)
        held_out = corpus.count_held_out(connection)
        waiting = queues.questions_in(connection, queues.WAITING)
        conflicting = conflicts(connection, schema)
        labelled = corpus.has_labels(connection) or votes.has_votes(connection)
        documents, rule = count_records(connection), space.sentence_rule(connection)
        terms = [
            SettledTerm(each.text, None if each.label is None else dict(each.label), each.task)
            for each in stored_rules(connection)
        ]
        history = versions(connection)
    prices = pricing(space)
    last, fresh = last_training(space)
    problem = model_problem(space, last) if last and not fresh else None
    model = None
    if last and not problem:
        model = {"model": last.folder, **last.summary, "name": last.name, "stale": not fresh}
        model.pop("fingerprint", None)
    machines = scores.summaries(space, model)
    if not stats.splits["pool"]:
        advice = "Import text to label: partialab import FILE"
    elif any(asked.state == "planned" for asked in waiting):
        advice = "Finish sending the questions: partialab annotate"
    elif waiting and not any(asked.queue_id for asked in waiting):
        advice = "Answer the open questions, then import their export, or pull with --annotator"
    elif waiting:
        advice = "Answer any open questions in Label Studio, then pull them: partialab annotate"
    elif conflicting:
        advice = "Send the conflicts to a reviewer: partialab review --send"
    elif stats.kinds["full"] < stats.sentences and any(not each.runs for each in machines):
        advice = "Have the machines label the pool: partialab machine run"
    elif labelled and problem:
        advice = "Train the model again: partialab train"
    elif labelled and not fresh:
        advice = "Train on the new labels: partialab train"
    elif not schema.facets and not labelled:
        advice = "Name the types of span that you want: partialab init --types a,b"
    elif stats.kinds["full"] == stats.sentences:
        advice = "Everything is labelled. Tag new text: partialab predict FILE"
    else:
        advice = "Ask for labels: partialab annotate --budget 20m"
    return Status(
        **asdict(stats),
        facets=schema.as_dict(),
        left_out=left_out,
        held_out=held_out,
        open_questions=len(waiting),
        open_by_kind=dict(Counter(asked.queue_kind for asked in waiting)),
        open_seconds=sum(asked.question.seconds * asked.question.annotators for asked in waiting),
        answers=len(prices.timings),
        spent_seconds=prices.seconds,
        spent_money=prices.money,
        **vars(team_of(prices.answers, schema, prices.learned)),
        conflicts=len(conflicting),
        set_aside=sum(each.outcome == "rejected" for each in prices.answers),
        model=model,
        next=advice,
        model_fault=problem,
        documents=documents,
        splitting=rule,
        machines=machines,
        machine_advice=scores.advice(machines, scores.tagger_score(model)),
        terms=terms,
        guidelines=history,
        model_advice=_BEST if labelled and not (last and fresh and is_final(last)) else None,
    )


def note_unpulled(space: Workspace) -> None:
    """Tell someone who has just been answering that their work is not here yet."""
    with space.database.transaction() as connection:
        count = sum(bool(each.queue_id) for each in queues.questions_in(connection, ["open"]))
    if count:
        space.progress.note(
            f"Label Studio had {counted(count, 'open question')} at the last pull. To include "
            "answers given since, run `partialab pull` first."
        )
