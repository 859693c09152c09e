"""What a rule about a term says of a sentence, beside people's own labels of it."""

from dataclasses import replace

import pytest

from partialab.labels.annotation import Annotation, Span
from partialab.labels.lattice import implied_lattice, lattice_of
from partialab.labels.schema import make_label
from partialab.labels.sentence import Sentence
from partialab.labels.tags import TagSet
from partialab.labels.terms import Rule, Rules, answer_at
from tests.reviews import SCHEMA

TAGS = TagSet(SCHEMA)
GOOD, BAD = make_label("positive"), make_label("negative")


def lattice(text, rules, *labels):
    sentence = Sentence.of(text, labels)
    index = Rules(Rule(tuple(words.split()), words, label) for words, label in rules.items())
    return implied_lattice(replace(sentence, implied=index.implied(sentence)), TAGS)


def possible(*arguments):
    """For each token, whether it may be outside (O), positive (+) or negative (-)."""
    values = lattice(*arguments).allowed @ TAGS.membership(1)
    return " ".join("".join(s for s, on in zip("O+-", row, strict=True) if on) for row in values)


def test_terms_match_whole_tokens_in_any_case():
    rules = {"tea": GOOD, "green curry": (), "and": None, "strasse": BAD}
    assert possible("TEA and teas, Green\n curry", rules) == "+ O O+- O+- +- +-"
    assert possible("Straße green", rules) == "- O+-"


def test_a_rule_leaves_the_boundaries_open():
    longer = Annotation("segmentation", (Span(0, 9),))
    assert possible("green tea now", {"tea": GOOD}, longer) == "+ + O"


def test_a_direct_label_overrules_one_occurrence_and_no_other():
    assert possible("tea or tea", {"tea": GOOD}, answer_at((0, 3), BAD)) == "- O+- +"
    assert possible("tea or tea", {"tea": GOOD}, answer_at((0, 3), None)) == "O O+- +"


def test_the_longer_of_two_terms_wins():
    assert possible("green tea or green", {"green": None, "green tea": GOOD}) == "+ + O+- O"


def test_a_rule_leaves_room_for_the_type_that_a_sentence_label_requires():
    ticked = Annotation("sentence", labels=(BAD,))
    assert possible("tea cake", {"tea": None, "cake": None}, ticked) == "O O-"


@pytest.mark.parametrize("other", [answer_at((4, 8), None), answer_at((4, 8), BAD)])
def test_a_conflict_is_neither_made_nor_hidden(other):
    labels = (answer_at((4, 8), BAD), other)
    own = lattice_of(Sentence.of("tea cake", labels), TAGS)
    assert lattice("tea cake", {"tea": None, "cake": GOOD}, *labels).conflict == own.conflict
