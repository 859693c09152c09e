"""Terms, and the rules that answers about them make for every sentence that they occur in."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from partialab.labels.annotation import Annotation, Span, Stretch
from partialab.labels.schema import Label
from partialab.labels.sentence import Sentence
from partialab.labels.tokens import token_range

Term = tuple[str, ...]
"""The tokens of a word or phrase, without their case."""

CONTEXTS = 3
"""How many occurrences a term question shows."""

WINDOW = 5
"""How many tokens it shows on either side of each."""


class Occurrence(NamedTuple):
    """A term where it occurs: the ``highlight`` in a sentence."""

    sentence: Sentence
    highlight: Stretch

    @property
    def tokens(self) -> tuple[int, int]:
        """The index of its first token, and that after its last."""
        return token_range(self.sentence.tokens, *self.highlight)

    @property
    def term(self) -> Term:
        """The term that occurs here."""
        return words_of(self.sentence, *self.tokens)

    @property
    def window(self) -> tuple[int, int]:
        """Like ``tokens``, for all that is shown of the sentence."""
        first, last = self.tokens
        return max(0, first - WINDOW), min(len(self.sentence.tokens), last + WINDOW)


def words_of(sentence: Sentence, first: int = 0, last: int | None = None) -> Term:
    """A range of a sentence's tokens, as terms are compared."""
    return tuple(sentence.text[start:end].casefold() for start, end in sentence.tokens[first:last])


def answer_at(highlight: Stretch, label: Label | None) -> Annotation:
    """Says that the highlight lies in a span with ``label`` or, if that is None, in no span."""
    if label is None:
        return Annotation("type", outside=(highlight,), complete=False)
    return Annotation("type", (Span(*highlight, label),), complete=False)


@dataclass(frozen=True)
class Rule:
    """That a term always lies in a span with ``label`` or, if that is None, never in any span."""

    term: Term
    text: str
    """The term as it was written where it was asked about."""

    label: Label | None
    unasked: tuple[tuple[str, str], ...] = ()
    """The types that were added later. "Never" says nothing about them."""

    task: int | None = None
    """The Label Studio task whose answers make it."""


def rule_of(asked: Occurrence, answers: Sequence[Annotation | None]) -> Rule | None:
    """The rule that everyone's answers about a term make. None among them is "it depends"."""
    given = [each for each in answers if each]
    # An annotator other than a screen can return any annotation.
    if len(given) < len(answers) or not all(each.spans or each.outside for each in given):
        return None
    labels = {span.label for each in given for span in each.spans}
    said = [*labels, *{None for each in given if not each.spans}]
    if len(said) != 1:
        return None
    text = asked.sentence.text[slice(*asked.highlight)]
    return Rule(asked.term, text, said[0], given[0].unasked)


class Rules:
    """Rules, indexed by their first words."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self._starting: dict[str, list[Rule]] = defaultdict(list)
        for rule in rules:
            self._starting[rule.term[0]].append(rule)

    def __bool__(self) -> bool:
        return bool(self._starting)

    def implied(self, sentence: Sentence) -> tuple[Annotation, ...]:
        """What they say about a sentence: an annotation for each occurrence, the longest first."""
        found = sorted(self._matches(sentence), key=lambda match: -len(match[0].term))
        return tuple(replace(answer_at(at, r.label), unasked=r.unasked) for r, at in found)

    def _matches(self, sentence: Sentence) -> Iterator[tuple[Rule, Stretch]]:
        words, tokens = words_of(sentence), sentence.tokens
        for first, word in enumerate(words):
            for rule in self._starting.get(word, ()):
                if words[first : (last := first + len(rule.term))] == rule.term:
                    yield rule, (tokens[first][0], tokens[last - 1][1])
