import random

import pytest
from seqeval.metrics import classification_report
from seqeval.scheme import IOB2

from partialab.labels.annotation import Span
from partialab.labels.metrics import Comparison, score
from partialab.labels.schema import make_label


def random_tags(rng, length):
    tags = []
    while len(tags) < length:
        name = rng.choice(["O", "O", "PER", "LOC", "ORG"])
        tags += ["O"] if name == "O" else [f"B-{name}", *[f"I-{name}"] * rng.randint(0, 1)]
    return tags[:length]


def spans(tags):
    found = []
    for at, tag in enumerate(tags):
        if tag != "O":
            start = at if tag[0] == "B" else found.pop().start
            found.append(Span(start, at + 1, make_label(tag[2:])))
    return found


@pytest.mark.parametrize("seed", range(3))
def test_scores_agree_with_strict_seqeval(seed):
    rng = random.Random(seed)
    gold = [random_tags(rng, 6) for _ in range(80)]
    guessed = [tags if rng.random() < 0.4 else random_tags(rng, 6) for tags in gold]
    ours = score(Comparison(spans(a), spans(b)) for a, b in zip(gold, guessed, strict=True))
    theirs = classification_report(gold, guessed, mode="strict", scheme=IOB2, output_dict=True)
    for name, counts in {**ours.per_type, "micro avg": ours.spans}.items():
        row = [theirs[name][key] for key in ("precision", "recall", "f1-score", "support")]
        assert [counts.precision, counts.recall, counts.f1, counts.gold] == pytest.approx(row)
    assert ours.segmentation_f1 > ours.f1


def test_a_repeated_span_is_scored_on_its_first_label():
    first, second = Span(0, 1, make_label("a")), Span(0, 1, make_label("b"))
    assert score([Comparison([first, second], [first])]).f1 == 1
    assert score([Comparison([first, second], [second])]).f1 == 0


def test_the_interval_is_wider_when_errors_cluster_in_documents():
    span = Span(0, 1)

    def width(group):
        rows = (Comparison([span], [span] * (i < 50), group=group(i)) for i in range(100))
        low, high = score(rows).interval()
        assert low < 2 / 3 < high
        return high - low

    assert width(lambda i: i // 10) > 2 * width(lambda i: None)
