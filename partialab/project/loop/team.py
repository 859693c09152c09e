"""How much each annotator has done, and how far they agree."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from partialab.labels.annotation import Annotation
from partialab.labels.questions import Question
from partialab.labels.schema import Schema
from partialab.project.loop.pricing import timing_of
from partialab.sampling.costs import Costs
from partialab.sampling.question_types import question_type
from partialab.store.answers import StoredAnswer
from partialab.store.queues import Asked


@dataclass(frozen=True)
class AnnotatorStats:
    """One person's work. A share is None where there is nothing to count it on."""

    name: str
    answers: int
    skipped: int
    seconds: float
    """Clock time. An idle or untimed answer counts as the time that it should take."""

    suggested: int
    accepted: float | None
    """The share of the ``suggested`` answers that left the suggestion as it was."""

    compared: int
    agreement: float | None
    """The share of the ``compared`` answers that another person's answer matched exactly."""


@dataclass(frozen=True)
class Team:
    """Everyone's work, and the agreement over all ``compared`` pairs of answers."""

    annotators: list[AnnotatorStats]
    compared: int
    agreement: float | None
    awaiting_second: int


def team_of(answers: Sequence[StoredAnswer], schema: Schema, costs: Costs) -> Team:
    """Summarise the current answers."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    seconds: dict[str, float] = defaultdict(float)
    given: dict[int, dict[str, StoredAnswer]] = defaultdict(dict)
    for each in answers:
        name, question = each.annotator or "unknown", each.asked.question
        counts[name][each.outcome] += 1
        if timing := timing_of(each, len(schema.facets)):
            seconds[name] += timing.working_seconds(costs)
            given[each.asked.id][name] = each
            # A reviewer is shown a label, and no model's suggestion.
            if question.suggestion is not None and each.asked.purpose != "review":
                same = _content(each.annotation) == _content(_untouched(question))
                counts[name].update(suggested=1, accepted=same)
    pairs = [pair for people in given.values() for pair in combinations(people.items(), 2)]
    agreed = 0
    for (one, first), (other, second) in pairs:
        agreed += (same := _content(first.annotation) == _content(second.annotation))
        for name in (one, other):
            counts[name].update(compared=1, agreed=same)
    annotators = [
        AnnotatorStats(
            name,
            count["label"] + count["unsure"],
            count["skip"],
            seconds[name],
            count["suggested"],
            _share(count["accepted"], count["suggested"]),
            count["compared"],
            _share(count["agreed"], count["compared"]),
        )
        for name, count in sorted(counts.items())
    ]
    return Team(annotators, len(pairs), _share(agreed, len(pairs)), len(awaiting_second(answers)))


def awaiting_second(answers: Sequence[StoredAnswer]) -> list[Asked]:
    """The questions for two people that only one has answered."""
    given = [each.asked for each in answers if each.outcome != "skip"]
    counts = Counter(asked.id for asked in given)
    return [asked for asked in given if counts[asked.id] < asked.question.annotators]


def _untouched(question: Question) -> Annotation | None:
    """The answer of someone who accepts the suggestion. Label Studio's record misses some edits."""
    return question_type(question.kind).gold_answer(question, question.suggestion or ())


def _content(answer: Annotation | None) -> object:
    return answer and (set(answer.spans), set(answer.outside), set(answer.labels))


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
