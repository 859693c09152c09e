"""Every occurrence of a term in the project, and how each is labelled."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from sqlalchemy import Connection

from partialab.errors import UsageError
from partialab.labels.annotation import Stretch
from partialab.labels.schema import Label, Schema
from partialab.labels.search import Pattern, Usage, usages
from partialab.labels.sentence import Record
from partialab.labels.settle import settle
from partialab.project.workspace import Workspace
from partialab.store import corpus, search
from partialab.store.corpus import LabelRow
from partialab.store.label_types import LateTypes

if TYPE_CHECKING:
    from pandas import DataFrame

_UNKNOWN = Usage("unknown")


class Match(NamedTuple):
    """An occurrence. ``start`` and ``end`` are offsets into the document with this ``id``."""

    id: str | int | None
    start: int
    end: int
    text: str
    label: str
    sentence: str
    offset: int
    """Where the ``sentence`` starts in that document."""

    split: str
    annotator: str | None = None
    date: str | None = None
    guidelines: int | None = None
    """These three describe the sentence's newest label."""


@dataclass(frozen=True)
class Found:
    """How many occurrences have each of the ``labels``, and the ``matches`` that are listed."""

    labels: dict[str, int]
    matches: list[Match]

    @property
    def occurrences(self) -> int:
        """How many there are in all."""
        return sum(self.labels.values())

    def as_dict(self) -> dict[str, Any]:
        """The result as JSON values."""
        matches = [each._asdict() for each in self.matches]
        return {"occurrences": self.occurrences, "labels": self.labels, "matches": matches}

    def to_frame(self) -> DataFrame:
        """A row for each match."""
        import pandas

        return pandas.DataFrame(self.matches, columns=Match._fields)


class Hit(NamedTuple):
    """A sentence, the places in it that match, and its current labels."""

    text: str
    places: Sequence[Stretch]
    labels: Sequence[LabelRow]


def hits_of(
    connection: Connection, pattern: Pattern, schema: Schema, most_unlabelled: int | None = None
) -> tuple[dict[int, Hit], int]:
    """The sentences that match, by id. Past ``most_unlabelled``, matches are only counted."""
    labelled = search.ever_labelled(connection)
    copies = {} if most_unlabelled is None else search.copies(connection)
    found, room, others = {}, math.inf if most_unlabelled is None else most_unlabelled, 0
    for key, text in search.texts_with(connection, pattern.needle):
        if not (places := pattern.places(text)):
            continue
        if key in labelled or (room := room - 1) >= 0:
            found[key] = text, places
        else:
            others += len(places) * copies.get(key, 1)
    labels = corpus.labels_of(connection, labelled & found.keys(), LateTypes(connection, schema))
    return {key: Hit(*each, labels.get(key, ())) for key, each in found.items()}, others


def usages_in(hit: Hit, labels: Sequence[LabelRow], schema: Schema) -> Iterator[Usage]:
    """What some of a sentence's labels say about each place that matches."""
    said = [each.annotation for each in labels]
    return usages(hit.places, said, settle(hit.text, said, schema))


def has_type(usage: Usage, wanted: Label | None) -> bool:
    """Whether a place is labelled with the ``wanted`` types, if any are."""
    return wanted is None or set(wanted) <= set(usage.label)


def find(space: Workspace, pattern: Pattern, type_name: str | None, limit: int | None) -> Found:
    """Count every occurrence, and list up to ``limit``. Each way of labelling gets its turn."""
    if limit is not None and limit < 0:
        raise UsageError(f"Invalid limit {limit}. Give 0 or more.")
    with space.database.transaction() as connection:
        schema = space.schema(connection)
        wanted = schema.label(type_name) if type_name is not None else None
        hits, others = hits_of(connection, pattern, schema, 0 if wanted else limit)
        counts, ranked = Counter[Usage](), []
        for key, places in search.places_of(connection, hits).items():
            hit = hits[key]
            for place in places:
                rows, said = hit.labels, [_UNKNOWN] * len(hit.places)
                if rows:
                    record = Record(hit.text, split=place.split)
                    rows = corpus.labels_in_force(place.occurrence, record, rows, schema)
                    said = list(usages_in(hit, rows, schema))
                for stretch, usage in zip(hit.places, said, strict=True):
                    if has_type(usage, wanted):
                        counts[usage] += 1
                        if limit is None or counts[usage] <= limit:
                            ranked.append((counts[usage], usage, hit.text, stretch, place, rows))
        listed = sorted(ranked, key=lambda each: each[0])[:limit]
        origins = search.origins(connection, {rows[-1].id for *_, rows in listed if rows})
        held_out = set(connection.scalars(corpus.HOLDOUT))
    counts += Counter({_UNKNOWN: 0 if wanted else others})
    held_texts = {hits[key].text for key in held_out & hits.keys()}
    order = sorted(counts, key=lambda usage: (usage == _UNKNOWN, -counts[usage]))
    matches = [
        Match(
            place.id,
            place.start + start,
            place.start + end,
            text[start:end],
            usage.name,
            text,
            place.start,
            "holdout" if place.split == "pool" and text in held_texts else place.split,
            *((rows[-1].annotation.annotator, *origins[rows[-1].id]) if rows else ()),
        )
        for _, usage, text, (start, end), place, rows in sorted(
            listed, key=lambda each: order.index(each[1])
        )
    ]
    names = Counter[str]()
    for usage in order:
        names[usage.name] += counts[usage]
    return Found(dict(names), matches)
