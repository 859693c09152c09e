"""Sorting the differences between gold and predicted spans into kinds of mistake."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple

from partialab.labels.annotation import Span, first_labels
from partialab.labels.metrics import Comparison
from partialab.labels.schema import label_name

Kind = Literal["missed", "spurious", "boundary", "type"]
NAMES: dict[Kind, str] = {
    "missed": "missed",
    "spurious": "spurious",
    "boundary": "wrong boundary",
    "type": "wrong type",
}
KINDS = tuple(NAMES)
NO_SPAN = "no span"


class Mismatch(NamedTuple):
    """A gold span and the predicted one that stands in its place. Either may be missing."""

    gold: Span | None
    predicted: Span | None

    @property
    def kind(self) -> Kind:
        """A span with the wrong ``boundary`` may have the wrong type too."""
        if self.gold is None or self.predicted is None:
            return "missed" if self.gold else "spurious"
        same = (self.gold.start, self.gold.end) == (self.predicted.start, self.predicted.end)
        return "type" if same else "boundary"

    @property
    def span(self) -> Span:
        """The gold span, if there is one."""
        return next(filter(None, self))


def mismatches(item: Comparison) -> list[Mismatch]:
    """Each wrong span once, from left to right. The spans that overlap most are paired first.

    If the gold spans have no types, only boundaries can be wrong.
    """

    def key(span: Span) -> Span:
        return span if item.typed else Span(span.start, span.end)

    right = {*map(key, first_labels(item.gold))} & {*map(key, item.predicted)}
    gold, predicted = (
        [span for span in spans if key(span) not in right]
        for spans in (first_labels(item.gold), dict.fromkeys(item.predicted))
    )
    pairs = ((one, other) for one in gold for other in predicted if _shared(one, other) > 0)
    found = []
    for one, other in sorted(pairs, key=lambda pair: -_shared(*pair)):
        if one in gold and other in predicted:
            gold.remove(one)
            predicted.remove(other)
            found.append(Mismatch(one, other))
    found += [*(Mismatch(span, None) for span in gold), *(Mismatch(None, s) for s in predicted)]
    return sorted(found, key=lambda each: each.span.start)


def confusion(comparisons: Iterable[Comparison]) -> dict[str, dict[str, int]]:
    """For each gold type, how many spans were predicted as each. Wrong boundaries count apart."""
    counts = Counter[tuple[str, str]]()
    for item in (each for each in comparisons if each.typed):
        right = set(first_labels(item.gold)) & set(item.predicted)
        counts.update((_name(span), _name(span)) for span in right)
        for each in mismatches(item):
            column = NAMES["boundary"] if each.kind == "boundary" else _name(each.predicted)
            counts[_name(each.gold), column] += 1
    types = sorted({name for pair in counts for name in pair} - {NO_SPAN, NAMES["boundary"]})
    columns = [*types, NAMES["boundary"], NO_SPAN]
    return {row: {each: counts[row, each] for each in columns} for row in (*types, NO_SPAN)}


def _name(span: Span | None) -> str:
    return label_name(span.label) if span else NO_SPAN


def _shared(one: Span, other: Span) -> float:
    """The share of the two spans' extent that both cover. If they are apart, it is negative."""
    starts, ends = (one.start, other.start), (one.end, other.end)
    return (min(ends) - max(starts)) / (max(ends) - min(starts))
