"""Policies by name, and filling a budget from one."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Protocol, Self

from partialab.errors import UsageError
from partialab.labels.questions import QUESTION_KINDS, TERM, Question
from partialab.plugins import Registry
from partialab.sampling import baselines
from partialab.sampling.costs import parse_budget
from partialab.sampling.coverage import coverage
from partialab.sampling.pool import Pool
from partialab.sampling.question_types import QUESTION_TYPES, question_kinds, question_type


class Policy(Protocol):
    """Yields questions, the best first and at most one about each sentence.

    It asks ``full`` questions only, unless :func:`asks` says otherwise.
    """

    def __call__(self, pool: Pool, /) -> Iterator[Question]: ...


@dataclass(frozen=True)
class _PolicyWithKinds:
    kinds: tuple[str, ...]
    policy: Policy

    def __call__(self, pool: Pool, /) -> Iterator[Question]:
        return self.policy(pool)


def asks(*kinds: str) -> Callable[[Policy], Policy]:
    """A decorator that names the kinds of question which a policy can ask."""
    if not kinds or not all(kind in QUESTION_TYPES for kind in kinds):
        raise UsageError(f"A policy must ask some of {', '.join(QUESTION_TYPES)}, not {kinds}.")
    return partial(_PolicyWithKinds, kinds)


GOALS = ("model", "labels")
POLICIES: Registry[Policy] = Registry("policy")
# Term questions have saved no time in simulations, so they must be asked for.
COVERAGE = _PolicyWithKinds(tuple(kind for kind in QUESTION_KINDS if kind != TERM), coverage)
FIXED_MIX = _PolicyWithKinds(baselines.MIX, baselines.fixed_mix)
BASELINES = ("random", "mnlp", "entropy", "disputed", "fixed-mix")
"""The policies that never compare tokens, and so need no ``Candidate.vectors``."""

# Filling a budget stops once this many questions have been too expensive for what is left of it.
_MISFITS = 50
_TRIALS = 5
_TRIAL_SHARE = 0.03


def policy_kinds(policy: str, questions: Sequence[str] | None = None) -> tuple[str, ...]:
    """The kinds that a policy can ask, of those in ``questions``.

    ``coverage`` can ask any kind, but asks ``term`` or a plugin's only if ``questions`` names it.
    """
    found = POLICIES.named(policy)
    able: Sequence[str] = getattr(found, "kinds", ("full",))
    for name in questions or ():
        question_type(name)
    if questions and found is COVERAGE:
        able = question_kinds()
    kinds = tuple(kind for kind in able if not questions or kind in questions)
    if not kinds:
        raise UsageError(f"The {policy} policy only asks {', '.join(able)}. Change --questions.")
    return kinds


@dataclass(frozen=True)
class Request:
    """How much to ask, in seconds of cost, and how to choose it."""

    budget: float
    policy: str
    kinds: tuple[str, ...]
    seed: int = 0
    goal: str = "model"

    @classmethod
    def of(
        cls,
        budget: str | float,
        policy: str,
        questions: Sequence[str] | None,
        seed: int = 0,
        goal: str = "model",
    ) -> Self:
        """Check the options as a user gives them."""
        check_goal(goal)
        return cls(parse_budget(budget), policy, policy_kinds(policy, questions), seed, goal)


def check_goal(goal: str) -> None:
    """Refuse an unknown goal."""
    if goal not in GOALS:
        raise UsageError(f"Unknown goal {goal!r}. Choose from {', '.join(GOALS)}.")


def plan(pool: Pool, request: Request, *, untimed: Collection[str] = ()) -> list[Question]:
    """Questions whose expected cost fits the budget.

    A kind that is assumed to be expensive would never be asked, and so never be timed. Under
    ``coverage``, each ``untimed`` kind therefore gets a few questions first.
    """
    policy = POLICIES[request.policy]
    trials: list[Question] = []
    for kind in untimed if request.policy == "coverage" else ():
        if kind in pool.kinds:
            best = islice(policy(_after(pool, trials, (kind,))), _TRIALS)
            trials += [
                replace(question, reason=f"to time {kind} questions; {question.reason}")
                for question in _fitting(best, _TRIAL_SHARE * request.budget)
            ]
    room = request.budget - sum(question.cost for question in trials)
    chosen = [*_fitting(policy(_after(pool, trials, pool.kinds)), room), *trials]
    return sorted(chosen, key=lambda question: -question.value)


def _after(pool: Pool, questions: list[Question], kinds: tuple[str, ...]) -> Pool:
    """The pool with ``questions`` open, and only ``kinds`` to be asked."""
    opened = {question.text: [(question.kind, question.highlight)] for question in questions}
    candidates = [
        replace(each, waiting=opened[each.sentence.text]) if each.sentence.text in opened else each
        for each in pool.candidates
    ]
    return replace(pool, candidates=candidates, kinds=kinds)


def _fitting(questions: Iterable[Question], room: float) -> Iterator[Question]:
    misfits = 0
    for question in questions:
        if question.cost <= room:
            room -= question.cost
            yield question
        elif (misfits := misfits + 1) == _MISFITS:
            return
