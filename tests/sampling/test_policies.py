"""Policies on pools whose vectors and beliefs are made by hand, so the right choice is known."""

from collections import Counter
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from partialab.errors import UsageError
from partialab.labels.annotation import Annotation, Span
from partialab.labels.belief import Belief
from partialab.labels.lattice import lattice_of
from partialab.labels.questions import QUESTION_KINDS
from partialab.labels.schema import Schema, make_label
from partialab.labels.sentence import Sentence
from partialab.labels.tags import TagSet
from partialab.sampling.costs import PRESETS, costs_named
from partialab.sampling.planning import POLICIES, Request, plan
from partialab.sampling.pool import Candidate, Pool, unit

TAGS = TagSet(Schema.of({"label": ["a", "b"]}))
LENGTH = 12
# A term question depends on other sentences, and test_terms.py makes pools for it.
ONE_SENTENCE = [kind for kind in QUESTION_KINDS if kind != "term"]
# The chances of O, S-a and S-b for a token.
OUTSIDE, SURE, DOUBTED, UNTYPED = (1, 0, 0), (0.001, 0.998, 0.001), (0.5, 0.3, 0.2), (0, 0.5, 0.5)


def candidate(name, topic, chances=(DOUBTED,), *, labels=(), model=True):
    """A sentence whose tokens lie near those of every other sentence on its ``topic``."""
    sentence = Sentence.of(" ".join(["w"] * (LENGTH - 1) + [name]), labels)
    noise = np.random.default_rng(list(name.encode())).normal(size=(LENGTH, 64))
    vectors = np.random.default_rng(topic).normal(size=(LENGTH, 64)) + 0.1 * noise
    vectors = unit(vectors.astype(np.float32))
    marginals = np.zeros((LENGTH, TAGS.size), np.float32)
    marginals[:, [0, 4, 8]] = [*chances, *[OUTSIDE] * (LENGTH - len(chances))]
    entropy = float(-(marginals * np.log(marginals + 1e-12)).sum())
    best = float(np.log(marginals.max(axis=1)).sum())
    belief = Belief(marginals.argmax(axis=1).tolist(), best, entropy, marginals, vectors)
    return Candidate(sentence, lattice_of(sentence, TAGS), vectors, belief if model else None)


def pool_of(candidates, costs=PRESETS["default"], kinds=ONE_SENTENCE):
    return Pool(candidates, TAGS, costs, kinds, np.random.default_rng(0))


def first(count, candidates, **terms):
    return list(islice(POLICIES["coverage"](pool_of(candidates, **terms)), count))


def name_of(question):
    return question.text.split()[-1]


@pytest.mark.parametrize("model", [True, False])
@pytest.mark.parametrize("policy", POLICIES)
def test_every_policy_fills_a_budget_with_one_new_question_per_sentence(policy, model):
    candidates = [candidate(f"n{i}", i, (DOUBTED, SURE), model=model) for i in range(60)]
    everything = {(kind, place) for kind in QUESTION_KINDS for place in (None, (0, 1), (2, 3))}
    barred = [
        candidate("done", 61, labels=(Annotation("full"),), model=model),
        replace(candidate("open", 62, model=model), waiting=[("full", None)]),
        replace(candidate("asked", 63, model=model), asked=everything),
    ]
    request = Request.of("3m", policy, None)
    chosen, again = (plan(pool_of(barred + candidates, kinds=request.kinds), request) for _ in "12")
    assert chosen == again
    assert 160 < sum(question.cost for question in chosen) <= 180
    assert len({name_of(question) for question in chosen}) == len(chosen)
    for question in chosen:
        assert name_of(question) not in ("done", "open")
        assert name_of(question) != "asked" or (question.kind, question.highlight) not in everything
        assert question.reason
        assert (question.highlight is not None) == (question.kind in ("type", "focus"))
        assert (question.suggestion is not None) == model


@pytest.mark.parametrize("model", [True, False])
@pytest.mark.parametrize("kind", ONE_SENTENCE)
def test_any_one_kind_can_be_asked_alone(kind, model):
    candidates = [candidate(f"n{i}", i, model=model) for i in range(20)]
    assert [question.kind for question in first(5, candidates, kinds=(kind,))] == [kind] * 5


@pytest.mark.parametrize("model", [True, False])
def test_two_hundred_near_copies_yield_few_questions(model):
    copies = [candidate(f"copy{i}", 0, model=model) for i in range(200)]
    others = [candidate(f"other{i}", 1 + i, model=model) for i in range(100)]
    assert 1 <= sum("copy" in name_of(question) for question in first(30, copies + others)) <= 3


def test_an_open_question_covers_its_neighbours():
    common = [candidate(f"common{i}", 0) for i in range(10)]
    rest = [candidate(f"rare{i}", 1 + i // 3) for i in range(9)]
    assert "common" in name_of(first(1, common + rest)[0])
    common[0] = replace(common[0], waiting=[("full", None)])
    assert "rare" in name_of(first(1, common + rest)[0])


def test_the_kind_of_question_fits_the_doubt():
    candidates = [
        candidate("word", 1, (DOUBTED,)),
        candidate("types", 2, (UNTYPED, SURE, SURE)),
        candidate("all", 3, (DOUBTED,) * 8),
        candidate("nothing", 4, (SURE, SURE)),
    ]
    chosen = {name_of(question): question for question in first(3, candidates)}
    assert chosen["all"].kind == "full"
    assert chosen["word"].kind in ("focus", "type", "sentence")
    assert (chosen["types"].kind, chosen["types"].highlight) == ("type", (0, 1))


@pytest.mark.parametrize("kind", ONE_SENTENCE)
def test_a_kind_that_is_much_cheaper_gets_bought(kind):
    costs = costs_named("own", {"own": {kind: {"rate": 0.02}}})
    candidates = [candidate(f"n{i}", i, (DOUBTED, DOUBTED, UNTYPED)) for i in range(30)]
    assert {question.kind for question in first(10, candidates, costs=costs)} == {kind}


def test_a_sentence_with_known_boundaries_is_completed_by_a_type_question():
    labels = (Annotation("segmentation", (Span(0, 1),)),)
    marked = replace(
        candidate("marked", 1, (UNTYPED,), labels=labels), asked={("segmentation", None)}
    )
    (question,) = first(5, [marked])
    assert (question.kind, question.highlight) == ("type", (0, 1))


def test_a_rare_type_comes_before_more_of_a_common_one():
    known = Annotation("full", (Span(0, 1, make_label("a")),))
    labelled = [candidate(f"known{i}", 100 + i, (SURE,), labels=(known,)) for i in range(30)]
    common = [candidate(f"common{i}", i, ((0.3, 0.7, 0),)) for i in range(60)]
    rare = [candidate(f"rare{i}", 200 + i, ((0.7, 0, 0.3),)) for i in range(3)]
    assert sum("rare" in name_of(question) for question in first(10, labelled + common + rare)) == 3


def test_untimed_kinds_get_a_small_trial():
    costs = costs_named("own", {"own": {"segmentation": {"open": 30}}})
    candidates = [candidate(f"n{i}", i) for i in range(400)]
    request = Request.of("30m", "coverage", None)
    usual, trying = (
        Counter(
            question.kind for question in plan(pool_of(candidates, costs), request, untimed=kinds)
        )
        for kinds in ([], ["segmentation"])
    )
    assert usual["segmentation"] == 0 < trying["segmentation"] <= 5


def test_the_baselines_rank_by_doubt():
    candidates = [candidate(f"n{i}", i, (DOUBTED,) * i) for i in (1, 3, 2)]
    for policy in ("mnlp", "entropy"):
        assert [name_of(q) for q in POLICIES[policy](pool_of(candidates))] == ["n3", "n2", "n1"]


def test_the_fixed_mix_is_about_a_third_of_each_kind():
    questions = POLICIES["fixed-mix"](pool_of([candidate(f"n{i}", i) for i in range(300)]))
    counts = Counter(question.kind for question in questions)
    assert set(counts) == {"full", "segmentation", "type"}
    assert min(counts.values()) > 75


@pytest.mark.parametrize(
    ("policy", "kinds"), [("best", None), ("mnlp", ["type"]), ("random", ["x"])]
)
def test_impossible_requests_are_misuse(policy, kinds):
    with pytest.raises(UsageError):
        Request.of("1m", policy, kinds)


@pytest.mark.parametrize(("marked", "searches"), [(5, True), (20, False)])
def test_rare_spans_are_searched_for_by_their_likeliest_word(marked, searches):
    faint = [candidate(f"n{i}", 0, [(0.95, 0.05, 0)] * LENGTH) for i in range(500)]
    sure = [candidate(f"s{i}", i, (SURE,)) for i in range(marked)]
    chosen = first(6, [*faint, candidate("likely", 99, (DOUBTED,)), *sure])
    assert (
        [name_of(each) for each in chosen] == [*(f"s{i}" for i in range(5)), "likely"]
    ) == searches
    assert all("rare" in each.reason for each in chosen) == searches
