"""The label schema: facets, their types, and the labels made of them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from partialab.errors import UsageError

Label = tuple[tuple[str, str], ...]
"""``(facet, type)`` pairs sorted by facet. A missing facet is unknown, so ``()`` is untyped."""

UNNAMED = "label"
"""The facet of a label that was written as a plain string."""


def make_label(value: str | Mapping[str, str] | None) -> Label:
    """Turn a type name, or a mapping of facet to type, into a label."""
    if value is None:
        return ()
    if isinstance(value, str):
        return ((UNNAMED, value),)
    return tuple(sorted(value.items()))


def label_name(label: Label) -> str:
    """A label's display name: its types, ordered by facet name and joined with slashes."""
    return "/".join(name for _, name in label) or "span"


def description_of(pair: tuple[str, str], descriptions: Mapping[str, str]) -> str:
    """What a ``(facet, type)`` means. The key ``facet.type`` wins over the type's name alone."""
    return descriptions.get(".".join(pair), descriptions.get(pair[1], ""))


@dataclass(frozen=True)
class Facet:
    """One attribute of a span, such as its polarity, and the types that it can take."""

    name: str
    types: tuple[str, ...]


@dataclass(frozen=True)
class Schema:
    """The facets of a task. If there are none, the task is only to find spans."""

    facets: tuple[Facet, ...] = ()

    @classmethod
    def of(cls, facets: Mapping[str, Sequence[str]]) -> Self:
        """Build a schema from a mapping of facet name to types. Empty facets are dropped."""
        return cls(
            tuple(
                Facet(name, tuple(dict.fromkeys(types))) for name, types in facets.items() if types
            )
        )

    @property
    def names(self) -> tuple[str, ...]:
        """The facets' names, in order."""
        return tuple(facet.name for facet in self.facets)

    def as_dict(self) -> dict[str, list[str]]:
        """The inverse of :meth:`of`."""
        return {facet.name: list(facet.types) for facet in self.facets}

    def extended(self, pairs: Iterable[tuple[str, str]]) -> Schema:
        """This schema with any new ``(facet, type)`` pairs added at the end."""
        facets = self.as_dict()
        for facet, name in dict.fromkeys(pairs):
            facets.setdefault(facet, []).append(name)
        return Schema.of(facets)

    def pairs(self) -> list[tuple[str, str]]:
        """Every ``(facet, type)``, in order."""
        return [(facet.name, name) for facet in self.facets for name in facet.types]

    def listed(self) -> str:
        """A sentence that names every type, for an error message."""
        known = "; ".join(f"{facet.name}: {', '.join(facet.types)}" for facet in self.facets)
        return f"The types are {known or 'none'}."

    def label(self, typed: str) -> Label:
        """The label that a user has typed: ``TYPE`` or ``FACET=TYPE``, joined with commas."""
        names = {pair: (pair[1], "=".join(pair)) for pair in self.pairs()}
        whole = any(typed in each for each in names.values())
        label: dict[str, str] = {}
        for word in [typed] if whole else map(str.strip, typed.split(",")):
            pairs = [pair for pair in names if word in names[pair]] or [
                pair for pair in names if word.casefold() in map(str.casefold, names[pair])
            ]
            if not pairs:
                raise UsageError(f"Unknown type {word!r}. {self.listed()}")
            if len(pairs) > 1:
                raise UsageError(f"Say which {word!r}: {' or '.join(map('='.join, pairs))}.")
            if label.setdefault(*pairs[0]) != pairs[0][1]:
                raise UsageError(f"A span has only one {pairs[0][0]}, so {typed!r} is no label.")
        return make_label(label)
