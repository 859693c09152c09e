"""Choosing term questions, on beliefs that are made by hand."""

from dataclasses import replace

import numpy as np
import pytest

from partialab.labels.belief import Belief
from partialab.labels.lattice import lattice_of
from partialab.labels.questions import QUESTION_KINDS
from partialab.labels.sentence import Sentence
from partialab.sampling.planning import Request, plan
from partialab.sampling.pool import Candidate
from partialab.sampling.terms import Place, Terms
from tests.sampling.test_policies import OUTSIDE, SURE, TAGS, pool_of

SHAKY = (0.4, 0.55, 0.05)


def saying(text, tea=SHAKY):
    """A sentence in which the model has these chances for "tea", and sees no other span."""
    sentence = Sentence.of(text)
    marginals = np.zeros((len(sentence.tokens), TAGS.size), np.float32)
    marginals[:, [0, 4, 8]] = [tea if word.lower() == "tea" else OUTSIDE for word in text.split()]
    belief = Belief(marginals.argmax(axis=1).tolist(), 0, 0, marginals, marginals)
    return Candidate(sentence, lattice_of(sentence, TAGS), belief=belief)


def teas(count, *chances):
    chances = chances or (SHAKY,)
    return [saying(f"cup n{n} of tea", chances[n % len(chances)]) for n in range(count)]


def chosen(candidates, **changes):
    pool = replace(pool_of(candidates, kinds=QUESTION_KINDS), goal="labels", **changes)
    return plan(pool, Request.of("2m", "coverage", None))


def about_terms(candidates, **changes):
    return [question for question in chosen(candidates, **changes) if question.kind == "term"]


def test_a_frequent_uncertain_term_is_asked_once_in_place_of_its_occurrences():
    first, *rest = chosen(teas(30))
    assert (first.kind, first.shown[0].term, first.suggestion) == ("term", ("tea",), None)
    assert len({each.sentence.text for each in first.shown}) == 3
    assert "of about 30 occurrences" in first.reason
    assert {question.kind for question in rest} <= {"full"}


def test_term_questions_must_be_named_and_then_serve_the_goal_model_too():
    assert "term" not in Request.of("1m", "coverage", None).kinds
    candidates = [replace(each, vectors=np.eye(4, dtype=np.float32)) for each in teas(30)]
    request = Request.of("1m", "coverage", ["term"])
    (question,) = plan(pool_of(candidates, kinds=request.kinds), request)
    assert (question.shown[0].term, len(question.shown)) == (("tea",), 3)


def test_a_term_has_a_letter():
    candidates = [saying(f"tea - {n}") for n in "xyz"]
    terms = Terms(pool_of(candidates, kinds=("term",)))
    assert [terms.at(candidates[0], (0, 2)), terms.at(candidates[0], (1, 2))] == [
        ("tea", "-"),
        None,
    ]


def test_every_token_that_is_shown_is_paid_for():
    long = saying("a b c d e f g TEA h i j k l m n")
    pool = pool_of([saying("tea"), saying("my tea now"), long], kinds=("term",))
    question = Terms(pool).question(Place(long, (7, 8)), reason="")
    assert question.cost == question.seconds == pytest.approx(2.8 + 0.11 * (1 + 3 + 11) + 2)


def test_the_contexts_differ_in_their_words_and_in_what_the_model_believes():
    anchor, *copies = (saying(f"we drank some tea that day n{n}") for n in range(9))
    worded = saying("no tea here")
    believed = saying("we drank some tea that day too", (0.1, 0, 0.9))
    terms = Terms(pool_of([anchor, *copies, worded, believed], kinds=("term",)))
    question = terms.question(Place(anchor, (3, 4)), reason="")
    assert {each.sentence for each in question.contexts} == {worded.sentence, believed.sentence}
    assert terms.at(worded, (1, 2)) is None


def test_a_term_needs_three_sentences_however_often_they_repeat_it():
    twice = [saying("tea tea tea tea"), saying("more tea tea tea")]
    assert not about_terms(twice, unseen=1000)
    assert about_terms([*twice, saying("tea")], unseen=1000)


def test_a_term_is_never_asked_again():
    first, *rest = teas(30)
    earlier = [("term", (10, 13))]
    assert not about_terms(rest, asked_terms={("tea",)})
    assert not about_terms([replace(first, asked=earlier), *rest])
    assert {q.kind for q in chosen([replace(first, waiting=earlier), *rest])} <= {"full"}


def test_a_term_that_the_model_sees_differently_from_place_to_place_is_not_asked():
    assert not about_terms(teas(30, (0.9, 0.1, 0), (0.1, 0.9, 0)))


def test_a_term_whose_type_varies_is_asked_whether_it_is_a_span():
    assert about_terms(teas(30, (0.3, 0.7, 0), (0.3, 0, 0.7)))


def test_the_value_grows_with_the_uncertainty_and_the_size_of_the_pool():
    def value(candidates, **changes):
        return about_terms(candidates, kinds=("term",), **changes)[0].value

    assert value(teas(30), unseen=270) == pytest.approx(10 * value(teas(30)))
    assert value(teas(30)) > 50 * value(teas(30, SURE))
