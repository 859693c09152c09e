"""The terms that are labelled one way in some sentences, and another way in others."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from partialab.labels.annotation import Annotation
from partialab.labels.search import Usage, usage_at
from partialab.labels.sentence import Sentence
from partialab.labels.terms import Occurrence, Term, words_of

_NO_SPAN = Usage("no span")
_LEAST_WEIGHT = 0.1
_LONGEST_ACRONYM = 3


@dataclass(frozen=True)
class InconsistentTerm:
    """A term, and how often it has each label or is in ``no span``."""

    text: str
    labels: dict[str, int]


def inconsistent_terms(labelled: Sequence[tuple[Sentence, Annotation]]) -> list[InconsistentTerm]:
    """Terms that are a span somewhere, by how many occurrences differ from their usual label.

    A different type counts as much as types follow from terms in this project. They do for names,
    and hardly at all for sentiment.
    """
    terms = {
        Occurrence(sentence, (span.start, span.end)).term
        for sentence, label in labelled
        for span in label.spans
    } - {()}
    counts, texts = defaultdict[Term, Counter[Usage]](Counter), dict[Term, str]()
    sizes = {len(term) for term in terms}
    for sentence, label in labelled:
        words, tokens = words_of(sentence), sentence.tokens
        for size, first in product(sizes, range(len(words))):
            if first + size <= len(words) and (term := words[first : first + size]) in terms:
                start, end = tokens[first][0], tokens[first + size - 1][1]
                text, usage = sentence.text[start:end], usage_at((start, end), label)
                if usage.kind in ("span", "no span"):
                    # "NO" and "US" are not "no" and "us".
                    term = (text,) if text.isupper() and len(text) <= _LONGEST_ACRONYM else term
                    texts.setdefault(term, text)
                    counts[term][usage] += 1
    types = {t: Counter({u: n for u, n in own.items() if u.label}) for t, own in counts.items()}
    weight = max(_LEAST_WEIGHT, _agreement([each for each in types.values() if each.total() > 1]))
    scores = {
        term: min(own[_NO_SPAN], own.total() - own[_NO_SPAN]) + weight * _minority(types[term])
        for term, own in counts.items()
    }
    return [
        InconsistentTerm(texts[term], {usage.name: n for usage, n in counts[term].most_common()})
        for term in sorted(scores, key=lambda term: (-scores[term], term))
        if scores[term]
    ]


def _minority(counts: Counter[Usage]) -> int:
    return counts.total() - max(counts.values(), default=0)


def _agreement(terms: Sequence[Counter[Usage]]) -> float:
    """The share of the errors of guessing the commonest type that knowing the term removes."""
    blind = _minority(sum(terms, Counter[Usage]()))
    return 1 - sum(map(_minority, terms)) / blind if blind else 1
