"""The label model, on a toy language in which every word has a vector of its own."""

import random
import zlib
from dataclasses import replace

import numpy as np
import pytest

from partialab.labels.annotation import Annotation, Span, weakened
from partialab.labels.lattice import lattice_of
from partialab.labels.metrics import Comparison, score
from partialab.labels.schema import Schema, make_label
from partialab.labels.sentence import Sentence, Vote
from partialab.labels.tags import TagSet
from partialab.model.training.examples import voted_lattices
from partialab.model.votes.label_model import LabelModel
from tests.reviews import DISHES, SCHEMA, full, reviews, tea_is_missed, votes_on

RECORDS, TAGS = reviews(200), TagSet(SCHEMA)
POSITIVE, NEGATIVE = make_label("positive"), make_label("negative")


def vectors(sentences):
    def of(word):
        return np.random.default_rng(zlib.crc32(word.encode())).normal(size=32)

    return [np.array([of(s.text[a:b]) for a, b in s.tokens], np.float16) for s in sentences]


def voted(votes, labelled=0):
    return [
        replace(Sentence.of(record["text"], (full(record),) * (at < labelled)), votes=votes(record))
        for at, record in enumerate(RECORDS)
    ]


def fitted(sentences, tags=TAGS):
    return LabelModel(sentences, vectors(sentences), tags)


def guesses(sentences, tags=TAGS):
    lattices = [lattice_of(each, tags) for each in sentences]
    found = dict(fitted(sentences, tags).beliefs(sentences, vectors(sentences), lattices))
    return [found[at].spans(each.tokens, tags) for at, each in enumerate(sentences)]


def f1(sentences, skip=0):
    pairs = zip(RECORDS[skip:], guesses(sentences)[skip:], strict=True)
    return score(Comparison(full(record).spans, spans) for record, spans in pairs).f1


def weights(sentences):
    return {(e["machine"], e["run"]): e["weight"] for e in fitted(sentences).reliability()}


def flipped(spans):
    return [replace(s, label=NEGATIVE if s.label == POSITIVE else POSITIVE) for s in spans]


def nonsense(record):
    rng = random.Random(record["text"])
    span = Span(*rng.choice(Sentence.of(record["text"]).tokens), rng.choice([POSITIVE, NEGATIVE]))
    return (Vote("dice", "run-1", Annotation("full", (span,))),)


def test_with_no_labels_it_is_a_vote_in_which_a_contradicted_run_has_little_say():
    sentences = voted(lambda r: votes_on(r, 3, lambda run, s: flipped(s) if run == 1 else s))
    assert f1(sentences) == 1
    found = weights(sentences)
    assert found["llm", "run-1"] < 0.1 < 0.9 < found["llm", "run-2"]


def test_peoples_labels_teach_it_a_mistake_that_every_run_makes():
    def teas(labelled):
        sentences = voted(lambda record: votes_on(tea_is_missed(record), 3), labelled)
        unlabelled = zip(sentences[100:], guesses(sentences)[100:], strict=True)
        return sum(s.text[span.start : span.end] == "tea" for s, got in unlabelled for span in got)

    assert teas(labelled=0) == 0
    assert teas(labelled=100) == sum(record["text"].count("tea") for record in RECORDS[100:])


def test_peoples_labels_show_which_of_two_machines_is_right():
    def votes(record):
        return votes_on(record) + votes_on(record, change=lambda _, s: flipped(s), machine="liar")

    assert f1(voted(votes, labelled=20), skip=20) > 0.97


@pytest.mark.parametrize("labelled", [0, 30])
def test_labels_that_do_not_belong_to_their_text_are_ignored(labelled):
    sentences = voted(nonsense, labelled)
    assert voted_lattices(fitted(sentences), sentences, vectors(sentences), TAGS) == {}
    both = voted(lambda record: nonsense(record) + votes_on(record), labelled)
    assert weights(both)["dice", "run-1"] == 0
    assert f1(both) == 1


@pytest.mark.parametrize("kind", ["full", "segmentation", "type", "spans", "sentence"])
def test_people_always_win(kind):
    sentences = voted(lambda record: votes_on(record, 5))
    text = "the soup was great and the tea was cold."
    said = Annotation("full", (Span(4, 8, POSITIVE), Span(27, 30, POSITIVE)))
    label = weakened(Annotation("full", (Span(4, 12, NEGATIVE),)), kind)
    own = replace(Sentence.of(text, (label,)), votes=(Vote("llm", "run-1", said),))
    sentences = [own, *sentences]
    people = lattice_of(own, TAGS).allowed
    narrowed = voted_lattices(fitted(sentences), sentences, vectors(sentences), TAGS)
    if kind in ("full", "sentence"):
        assert own not in narrowed
    else:
        assert not narrowed[own].conflict
        assert (narrowed[own].allowed <= people).all()
    first, *rest = guesses(sentences)[0]
    assert (first.start, first.label) == (4, POSITIVE if kind == "segmentation" else NEGATIVE)
    # The machine fills in only what the person left open.
    assert [span.start for span in rest if span.label == POSITIVE] == [27] * (kind == "spans")


def test_votes_cannot_deny_a_type_that_a_person_gave_the_sentence():
    sentences = voted(lambda record: votes_on(tea_is_missed(record), 3))
    said = (Annotation("sentence", labels=(POSITIVE,)),)
    missed, found = (
        replace(Sentence.of(text, said), votes=(Vote("llm", "run-1", Annotation("full", spans)),))
        for text, spans in (("the tea was great", ()), ("the soup is great", (Span(4, 8),)))
    )
    sentences += [missed, found]
    narrowed = voted_lattices(fitted(sentences), sentences, vectors(sentences), TAGS)
    assert (missed in narrowed, found in narrowed) == (False, True)


@pytest.mark.parametrize(
    "answer",
    [
        Annotation("sentence", labels=(POSITIVE,)),
        Annotation("full", (Span(0, 3, POSITIVE),), complete=False),
    ],
)
def test_a_sentence_whose_only_answer_failed_or_marks_nothing_is_left_to_the_tagger(answer):
    own = replace(Sentence.of("tea and soup were great"), votes=(Vote("llm", "run-1", answer),))
    sentences = [own, *voted(votes_on)]
    narrowed = voted_lattices(fitted(sentences), sentences, vectors(sentences), TAGS)
    assert own not in narrowed
    assert sentences[1] in narrowed


def test_a_vote_for_a_type_that_the_tagger_lacks_does_not_become_another_type():
    said = Annotation("full", (Span(4, 8, make_label("neutral")),))
    own = replace(Sentence.of("the view was there"), votes=(Vote("llm", "run-1", said),))
    assert guesses([own, *voted(votes_on)])[0] == ()


def test_a_disputed_type_stays_open_and_an_agreed_one_is_settled():
    sentences = voted(lambda record: votes_on(record, 2))
    text, spans = "the soup was great and the tea was cold.", (Span(4, 8), Span(27, 30))
    runs = [(POSITIVE, NEGATIVE), (POSITIVE, POSITIVE)]
    votes = tuple(
        Vote("llm", f"run-{n}", Annotation("full", tuple(map(labelled_as, spans, labels))))
        for n, labels in enumerate(runs, 1)
    )
    sentences.append(own := replace(Sentence.of(text), votes=votes))
    allowed = voted_lattices(fitted(sentences), sentences, vectors(sentences), TAGS)[own].allowed
    assert allowed.sum(axis=1).tolist() == [1, 1, 1, 1, 1, 1, 2, 1, 1, 1]


@pytest.mark.parametrize("labelled", [0, 3])
def test_a_term_list_leaves_few_of_its_unmatched_words_open(labelled):
    def votes(record):
        soups = (s for s in full(record).spans if record["text"][s.start : s.end] == "soup")
        return (Vote("terms", "run-1", Annotation("spans", tuple(soups), complete=False)),)

    sentences = voted(votes, labelled)
    lattices = voted_lattices(fitted(sentences), sentences, vectors(sentences), TAGS).values()
    allowed = np.concatenate([each.allowed for each in lattices])
    assert 0.01 < allowed[:, 1:].any(axis=1).mean() < 0.2


def test_it_defers_to_a_tagger_only_where_people_show_that_a_list_misses_most_spans():
    def deference(words, labelled, complete=False, kind="full"):
        def votes(record):
            spans = (s for s in full(record).spans if record["text"][s.start : s.end] in words)
            said = Annotation("full" if complete else "spans", tuple(spans))
            return (Vote("terms", "run-1", said),)

        sentences = [
            replace(each, annotations=tuple(weakened(a, kind) for a in each.annotations if a.spans))
            for each in voted(votes, labelled)
        ]
        return fitted(sentences).deference

    assert deference(["soup"], 0) == 0 < deference(["soup"], 8) < 0.7 < deference(["soup"], 60)
    assert deference(DISHES[1:], 60) == 0
    assert deference(["soup"], 60, complete=True) == 0
    assert deference(["soup"], 60, kind="spans") == 0


def labelled_as(span, label):
    return replace(span, label=label)


def test_an_incomplete_answer_is_no_vote_against_the_spans_that_it_lacks():
    def votes(complete):
        def of(record):
            silent = Annotation("full", complete=complete)
            return (*votes_on(record), *(Vote(name, "run-1", silent) for name in "abc"))

        return of

    assert f1(voted(votes(complete=False))) == 1
    assert f1(voted(votes(complete=True))) < 0.9


def test_it_works_without_types_and_without_vectors():
    sentences, tags = voted(votes_on, labelled=10), TagSet(Schema())
    lattices = [lattice_of(each, tags) for each in sentences]
    model = LabelModel(sentences, vectors(sentences), tags, vectors=False)
    found = dict(model.beliefs(sentences, vectors(sentences), lattices))
    for at, record in enumerate(RECORDS):
        spans = found[at].spans(sentences[at].tokens, tags)
        assert [(s.start, s.end) for s in spans] == [
            (s["start"], s["end"]) for s in record["spans"]
        ]
