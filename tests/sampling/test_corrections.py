"""The default policy when it corrects labels, on beliefs that are made by hand."""

from dataclasses import replace
from itertools import islice

import pytest

from partialab.errors import UsageError
from partialab.labels.annotation import Annotation, Span
from partialab.labels.schema import make_label
from partialab.labels.sentence import Vote
from partialab.sampling.planning import POLICIES, Request, plan
from tests.sampling.test_policies import DOUBTED, SURE, UNTYPED, candidate, name_of, pool_of

CALM = [candidate(f"calm{number}", number, (SURE,)) for number in range(100)]


def first(count, candidates, policy="coverage", **changes):
    pool = replace(pool_of(candidates), **{"goal": "labels", **changes})
    return list(islice(POLICIES[policy](pool), count))


@pytest.mark.parametrize("why", [{"goal": "labels"}, {"goal": "model", "voted": True}])
def test_each_doubt_gets_the_cheapest_question_that_settles_it(why):
    doubts = [
        candidate("type", 1, (SURE, UNTYPED)),
        candidate("missed", 2, (SURE, SURE, DOUBTED)),
        candidate("many", 3, [DOUBTED] * 11),
    ]
    asked = {name_of(q): (q.kind, q.highlight) for q in first(3, CALM + doubts, **why)}
    assert asked == {"type": ("type", (2, 3)), "missed": ("focus", (4, 5)), "many": ("full", None)}


def test_a_tenth_of_the_time_goes_to_random_sentences_spread_over_the_round():
    doubts = [candidate(f"doubt{number}", number, (DOUBTED,)) for number in range(200)]
    pool = replace(pool_of(CALM + doubts), goal="labels")
    chosen = plan(pool, Request.of("10m", "coverage", None))
    drawn = [at for at, question in enumerate(chosen) if "at random" in question.reason]
    assert 50 < sum(chosen[at].cost for at in drawn) < 75
    assert {chosen[at].kind for at in drawn} == {"full"}
    assert drawn[0] < len(chosen) / 3 < 2 * len(chosen) / 3 < drawn[-1]
    assert len({question.text for question in chosen}) == len(chosen)


def test_kinds_that_correct_no_span_are_chosen_by_coverage():
    (question,) = first(1, [candidate("doubt", 1)], kinds=("sentence",))
    assert (question.kind, "covers" in question.reason) == ("sentence", True)


def test_disputed_ranks_by_the_runs_disagreement():
    def with_runs(name, *labels):
        made = candidate(name, 1, (SURE,))
        said = (Annotation("full", (Span(0, 1, make_label(each)),)) for each in labels)
        votes = tuple(Vote("llm", str(run), each) for run, each in enumerate(said))
        return replace(made, sentence=replace(made.sentence, votes=votes))

    pool = [with_runs("agreed", *"aaa"), with_runs("split", *"abb"), with_runs("lone", *"aab")]
    assert [name_of(each) for each in first(3, pool, "disputed")] == ["split", "lone", "agreed"]


def test_an_unknown_goal_is_refused():
    with pytest.raises(UsageError, match="model, labels"):
        Request.of("1m", "coverage", None, goal="speed")
