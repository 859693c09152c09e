"""The public corpora of the benchmarks, and their splits. docs/benchmarks.md credits them."""

from __future__ import annotations

import random
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from partialab.formats import read
from partialab.labels.annotation import Kind, weakened
from partialab.labels.schema import Schema
from partialab.labels.sentence import Record
from partialab.model.settings import DEFAULT_ENCODER, MULTILINGUAL_ENCODER

RUNS = Path(__file__).parent / "runs"
CACHE = RUNS / "cache"
_T = TypeVar("_T")


@dataclass(frozen=True)
class Source:
    """Where a corpus lies under ``--data``, and the cost preset and encoder that suit it."""

    train: tuple[str, ...]
    test: str | None
    facets: tuple[str, ...] | None = None
    limit: int | None = None
    costs: str = "default"
    dev: str | None = None
    encoder: str = DEFAULT_ENCODER


_SEMEVAL = Source(
    ("semeval2016/ABSA16_Restaurants_Train_SB1_v2.xml",), "semeval2016/EN_REST_SB1_TEST.xml.gold"
)
_LANGUAGES = {
    "en": _SEMEVAL,
    "es": Source(("semeval2016/SP_REST_SB1_TRAIN.xml",), "semeval2016/SP_REST_SB1_TEST.xml.gold"),
    "nl": Source(("semeval2016/restaurants_dutch_training.xml",), "semeval2016/gold-nl-test.txt"),
}
SOURCES = {
    "semeval": replace(_SEMEVAL, facets=("polarity",)),
    "semeval-two-facets": _SEMEVAL,
    "mitchell": Source(
        tuple(f"mitchell2013/en/test.{fold}.coll" for fold in range(2, 11)),
        "mitchell2013/en/test.1.coll",
    ),
    "wikigold": Source(("wikigold/wikigold.conll",), None, limit=1200, costs="entities"),
    "bc5cdr": Source(
        ("bc5cdr/train.tsv",), "bc5cdr/test.tsv", costs="entities", dev="bc5cdr/devel.tsv"
    ),
    "dutch": Source(
        ("conll2002/ned.train",),
        "conll2002/ned.testb",
        costs="entities",
        dev="conll2002/ned.testa",
        encoder=MULTILINGUAL_ENCODER,
    ),
    "memd": Source(("memd-restaurant/train.jsonl",), "memd-restaurant/test.jsonl"),
    "mams": Source(("mams/train.xml",), "mams/test.xml", dev="mams/val.xml"),
    "wnut": Source(
        ("wnut17/wnut17train.conll",),
        "wnut17/emerging.test.annotated",
        costs="entities",
        dev="wnut17/emerging.dev.conll",
    ),
}
FIVE = ("bc5cdr", "dutch", "memd", "mams", "wnut")
"""The corpora on which savings are measured."""

_MOST_SCORED = 1500


@dataclass(frozen=True)
class Corpus:
    train: list[Record]
    test: list[Record]

    @property
    def schema(self) -> Schema:
        pairs = {
            pair for each in self.train for label in each.annotations for pair in label.pairs()
        }
        return Schema().extended(sorted(pairs))


def load(name: str, data: Path, *, tuning: bool = False) -> Corpus:
    """A corpus with its test set or, for ``tuning``, with its development set instead.

    If it has none, a quarter of its training data is drawn by document, as the test sets are.
    Of a larger set, a fixed sample of 1,500 sentences is scored.
    """
    source = SOURCES[name]
    records = _read(source, (data / file for file in source.train))
    train = records[: source.limit]
    if tuning and source.dev:
        test = _read(source, [data / source.dev])
    elif tuning:
        groups = [record.document or str(index) for index, record in enumerate(train)]
        distinct = list(dict.fromkeys(groups))
        held = set(random.Random(0).sample(distinct, len(distinct) // 4))
        test = [record for record, group in zip(train, groups, strict=True) if group in held]
        train = [record for record, group in zip(train, groups, strict=True) if group not in held]
    else:
        test = _read(source, [data / source.test]) if source.test else records[source.limit :]
    return Corpus(train, shuffled(test)[:_MOST_SCORED] if len(test) > _MOST_SCORED else test)


def semeval(language: str, data: Path, facets: tuple[str, ...]) -> Corpus:
    """SemEval-16 restaurants in ``en``, ``es`` or ``nl``."""
    source = replace(_LANGUAGES[language], facets=facets)
    return Corpus(*(_read(source, [data / str(f)]) for f in (source.train[0], source.test)))


def mitchell(language: str, data: Path, tested: Collection[int], most: int | None = None) -> Corpus:
    """The tweets, the first ``most`` of each fold, with the folds in ``tested`` as the test set."""
    folder = data / "mitchell2013" / language
    folds = {k: list(read(folder / f"test.{k}.coll"))[:most] for k in range(1, 11)}
    train = [record for k, fold in folds.items() if k not in tested for record in fold]
    return Corpus(shuffled(train), [record for k in tested for record in folds[k]])


def conll(language: str, data: Path, test: str = "testb") -> Corpus:
    """CoNLL-2002 in ``es`` or ``nl``, with its training sentences shuffled."""
    stem = data / "conll2002" / {"es": "esp", "nl": "ned"}[language]
    train, tested = (list(read(stem.with_suffix(f".{part}"))) for part in ("train", test))
    return Corpus(shuffled(train), tested)


def shuffled(records: Sequence[_T], seed: int = 0) -> list[_T]:
    return random.Random(seed).sample(records, len(records))


def as_kind(records: Iterable[Record], kind: Kind | None) -> list[Record]:
    """The records with only what a label of ``kind`` would say, or with no label."""
    return [
        replace(r, annotations=tuple(w for a in r.annotations if kind and (w := weakened(a, kind))))
        for r in records
    ]


def _read(source: Source, paths: Iterable[Path]) -> list[Record]:
    records = [record for path in paths for record in read(path)]
    if source.facets is None:
        return records
    return [
        replace(record, annotations=tuple(a.with_facets(source.facets) for a in record.annotations))
        for record in records
    ]
