"""Turning the names of types, as users write them, into a project's labels."""

import re
from collections.abc import Iterable
from itertools import product

from partialab.formats.source import BadRecord
from partialab.formats.tables import fields
from partialab.labels.schema import UNNAMED, Label, Schema
from partialab.labels.sentence import quoted

_SEVERAL = re.compile(r"\s*[,;|/\n]\s*")
_MAX_NEW_TYPES = 200


class TypeNames:
    """Finds a project's types in any letter case. If it has none, every name is a new type."""

    def __init__(self, schema: Schema) -> None:
        self.schema, self.pairs = schema, schema.pairs()
        self._names = {name.casefold() for pair in self.pairs for name in (pair[1], ".".join(pair))}

    def known(self, cell: str) -> bool:
        """Whether a cell holds only types of the project."""
        cell = cell.casefold()
        return cell in self._names or self._names.issuperset(_SEVERAL.split(cell))

    def labels(self, cells: Iterable[tuple[str | None, str]]) -> list[Label]:
        """The labels that ``(facet, cell)`` pairs allow. Types of one facet are alternatives."""
        facets: dict[str, dict[tuple[str, str], None]] = {}
        for facet, cell in cells:
            whole = cell.casefold() in self._names or not (self._names or re.search("[,;|]", cell))
            for name in filter(None, [cell] if whole else _SEVERAL.split(cell)):
                pair = self._pair(facet, name)
                facets.setdefault(pair[0], {})[pair] = None
        return list(product(*(facets[name] for name in sorted(facets))))

    def _pair(self, facet: str | None, name: str) -> tuple[str, str]:
        choices = [pair for pair in self.pairs if facet in (None, pair[0])]
        found = [pair for pair in choices if pair[1] == name]
        found = found or [pair for pair in choices if pair[1].casefold() == name.casefold()]
        found = found or [pair for pair in choices if ".".join(pair).casefold() == name.casefold()]
        if len({each for each, _ in found}) > 1:
            example = f"{found[0][0]}.{name}"
            raise BadRecord(f"{name!r} is a type of several facets; write it as in {example}")
        if found:
            return found[0]
        if self._names:
            known = fields.listed(each for _, each in choices)
            raise BadRecord(
                f"the project has no type {quoted(name)}; use one of {known}, or add it to "
                "partialab.toml"
            )
        if len(self.pairs) == _MAX_NEW_TYPES:
            raise BadRecord(
                f"the file has more than {_MAX_NEW_TYPES} types; add a header that names the "
                "columns term and type, or save a list without types as .txt"
            )
        self.pairs.append((facet or UNNAMED, name))
        return self.pairs[-1]
