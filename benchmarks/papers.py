"""The default preset beside the TI(g) figures of Zhang & Goldwasser 2019.

    python -m benchmarks.papers --data DIR [--whole] [semeval] [mitchell] [conll] [sms]

So that two cores suffice, the largest corpora are subsampled. ``--whole`` lifts those limits.
"""

from __future__ import annotations

from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from benchmarks import corpora, phrases
from benchmarks.trials import (
    Trial,
    arguments,
    mean_and_margin,
    print_header,
    print_row,
    with_interval,
)
from partialab.labels.sentence import Record
from partialab.model.settings import encoder_for

_SEMEVAL = {
    ("category",): {"en": 64.74, "es": 66.13, "nl": 53.63},
    ("category", "polarity"): {"en": 51.24, "es": 53.47, "nl": 38.65},
}
_MITCHELL = {"en": 52.15, "es": 50.50}
_CONLL = {"nl": 84.51, "es": 85.92}
_SMS = 29.24
_CONLL_TOKENS = 40_000, 15_000
_TWEETS = 2350


def _with_spans(records: Sequence[Record]) -> list[Record]:
    return [each for each in records if any(label.spans for label in each.annotations)]


def _first(records: list[Record], tokens: int) -> list[Record]:
    return records[: bisect(list(accumulate(len(each.tokens or ()) for each in records)), tokens)]


def semeval(data: Path, whole: bool) -> None:
    for facets, published in _SEMEVAL.items():
        for language, figure in published.items():
            corpus, encoder = corpora.semeval(language, data, facets), encoder_for(language)
            task = f"SemEval-16 {language}, span + {' + '.join(facets)}"
            for name, kept, theirs in (("with a span", _with_spans, figure), ("all", list, "")):
                found = Trial(kept(corpus.train), {"test": kept(corpus.test)}, encoder=encoder)
                print_row(f"{task}, {name}", theirs, with_interval(found.result()["test"]))


def mitchell(data: Path, whole: bool) -> None:
    for language, figure in _MITCHELL.items():
        scores = []
        for fold in range(1, 11):
            corpus = corpora.mitchell(language, data, [fold], None if whole else _TWEETS // 10)
            # The paper holds a tenth for development. We have no use for it, and drop it.
            train = corpus.train[len(corpus.train) // 10 :]
            trial = Trial(train, {"test": corpus.test}, encoder=encoder_for(language))
            scores.append(trial.result()["test"]["f1"])
        print_row(f"Mitchell {language}, ten folds", figure, mean_and_margin(scores))


def conll(data: Path, whole: bool) -> None:
    for language, figure in _CONLL.items():
        corpus = corpora.conll(language, data)
        train, test = corpus.train, corpora.shuffled(corpus.test)
        if not whole:
            train, test = _first(train, _CONLL_TOKENS[0]), _first(test, _CONLL_TOKENS[1])
        found = Trial(train, {"test": test}, encoder=encoder_for(language)).result()
        task = f"CoNLL-2002 {language}, {len(train)} and {len(test)} sentences"
        print_row(task, figure, with_interval(found["test"]))


def sms(data: Path, whole: bool) -> None:
    records = corpora.shuffled(phrases.sms(data / "semeval2013/sms-test-gold-A.tsv"))
    scores = []
    for fold in range(5):
        train = [each for at, each in enumerate(records) if at % 5 != fold]
        scores.append(Trial(train, {"test": records[fold::5]}).result()["test"]["f1"])
    print_row("SemEval-13 SMS, five folds", _SMS, mean_and_margin(scores))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (semeval, mitchell, conll, sms)}
    parser = arguments(__doc__)
    parser.add_argument("--whole", action="store_true")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; default: all")
    options = parser.parse_args()
    print_header("Task", "Published", "Ours")
    for part in options.parts or parts:
        parts[part](options.data, options.whole)
