"""Kinds of mistake, and their agreement with the score."""

import random
from collections import Counter

import pytest

from partialab.labels.annotation import Span, without_overlap
from partialab.labels.metrics import Comparison, score
from partialab.labels.mistakes import confusion, mismatches
from partialab.labels.schema import make_label


def spans(*rows):
    return tuple(Span(start, end, make_label(name)) for start, end, name in rows)


@pytest.mark.parametrize(
    ("gold", "predicted", "kinds"),
    [
        ([(0, 4, "A")], [(0, 4, "A")], []),
        ([(0, 4, "A")], [(0, 4, "B")], ["type"]),
        ([(0, 4, "A")], [(2, 6, "B")], ["boundary"]),
        ([(0, 4, "A")], [(4, 6, "A")], ["missed", "spurious"]),
        ([(0, 9, "A")], [(0, 2, "A"), (3, 9, "A")], ["boundary", "spurious"]),
        ([(0, 2, "A"), (3, 9, "A")], [(0, 9, "A")], ["missed", "boundary"]),
    ],
)
def test_each_difference_has_its_kind(gold, predicted, kinds):
    assert [each.kind for each in mismatches(Comparison(spans(*gold), spans(*predicted)))] == kinds


def test_gold_without_types_has_no_wrong_type():
    item = Comparison(spans((0, 4, None), (5, 7, None)), spans((0, 4, "A")), typed=False)
    assert [each.kind for each in mismatches(item)] == ["missed"]


def test_every_wrong_span_stands_once_and_the_table_adds_up_to_the_score():
    rng = random.Random(0)

    def drawn():
        starts = (rng.randrange(12) for _ in range(rng.randrange(5)))
        return without_overlap(
            spans(*((a, a + rng.randint(1, 3), rng.choice("AB")) for a in starts))
        )

    items = [Comparison(drawn(), drawn()) for _ in range(300)]
    for item in items:
        found = mismatches(item)
        assert Counter(e.gold for e in found if e.gold) == Counter({*item.gold} - {*item.predicted})
        assert Counter(e.predicted for e in found if e.predicted) == Counter(
            {*item.predicted} - {*item.gold}
        )
    table = confusion(items)
    for name, counts in score(items).per_type.items():
        assert (table[name][name], sum(table[name].values())) == (counts.correct, counts.gold)
