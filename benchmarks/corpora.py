"""The public corpora of the benchmarks, and their splits. docs/benchmarks.md credits them."""

from __future__ import annotations

import random
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from partialab.formats import read
from partialab.labels.schema import Schema
from partialab.labels.sentence import Record

RUNS = Path(__file__).parent / "runs"
CACHE = RUNS / "cache"


@dataclass(frozen=True)
class Source:
    """Where a corpus lies under ``--data``, and the cost preset that suits it."""

    train: tuple[str, ...]
    test: str | None
    facets: tuple[str, ...] | None = None
    limit: int | None = None
    costs: str = "default"


_SEMEVAL = Source(
    ("semeval2016/ABSA16_Restaurants_Train_SB1_v2.xml",), "semeval2016/EN_REST_SB1_TEST.xml.gold"
)
SOURCES = {
    "semeval": replace(_SEMEVAL, facets=("polarity",)),
    "semeval-two-facets": _SEMEVAL,
    "mitchell": Source(
        tuple(f"mitchell2013/en/test.{fold}.coll" for fold in range(2, 11)),
        "mitchell2013/en/test.1.coll",
    ),
    "mams": Source(("mams/train.xml",), "mams/test.xml", limit=2000),
    "wikigold": Source(("wikigold/wikigold.conll",), None, limit=1200, costs="entities"),
}


@dataclass(frozen=True)
class Corpus:
    train: list[Record]
    test: list[Record]
    schema: Schema


def load(name: str, data: Path, *, tuning: bool = False) -> Corpus:
    """A corpus with its test set or, for ``tuning``, with a quarter of its training data instead.

    That quarter is drawn by document, as the test sets are.
    """
    source = SOURCES[name]
    records = _read(source, (data / file for file in source.train))
    train = records[: source.limit]
    if tuning:
        groups = [record.document or str(index) for index, record in enumerate(train)]
        distinct = list(dict.fromkeys(groups))
        held = set(random.Random(0).sample(distinct, len(distinct) // 4))
        test = [record for record, group in zip(train, groups, strict=True) if group in held]
        train = [record for record, group in zip(train, groups, strict=True) if group not in held]
    else:
        test = _read(source, [data / source.test]) if source.test else records[source.limit :]
    pairs = (pair for record in train for label in record.annotations for pair in label.pairs())
    return Corpus(train, test, Schema().extended(sorted(set(pairs))))


def _read(source: Source, paths: Iterable[Path]) -> list[Record]:
    records = [record for path in paths for record in read(path)]
    if source.facets is None:
        return records
    return [
        replace(record, annotations=tuple(a.with_facets(source.facets) for a in record.annotations))
        for record in records
    ]
