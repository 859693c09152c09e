"""Bringing the label names of a file into line with those of a task."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from partialab.errors import PartialabError
from partialab.labels.annotation import Annotation
from partialab.labels.schema import UNNAMED, Label, Schema


class LabelError(PartialabError):
    """A label cannot be given a facet. The message is the cause and the way out."""


@dataclass
class Relabelling:
    """Renames types, drops facets, and matches a nameless facet with a named one.

    A type renamed to the empty string becomes unknown.
    """

    schema: Schema = field(default_factory=Schema)
    facets: Sequence[str] | None = None
    renames: Mapping[str, str] = field(default_factory=dict)
    seen: dict[tuple[str, str], None] = field(default_factory=dict)
    """Every ``(facet, type)`` that the files held, before any change."""

    _done: dict[Label, Label] = field(default_factory=dict, init=False, repr=False)
    _done_for: Schema | None = field(default=None, init=False, repr=False)

    def apply(self, annotation: Annotation) -> Annotation:
        """The annotation in the task's names."""
        labels = [span.label for span in annotation.spans]
        same = not (annotation.labels or annotation.unasked) and labels == [
            *map(self._label, labels)
        ]
        if same and len({span.start for span in annotation.spans}) == len(labels):
            return annotation
        changed = annotation.relabelled(self._label)
        return replace(changed, spans=tuple(dict.fromkeys(changed.spans)))

    def check_facets(self) -> None:
        """Refuse, once the files are read, a wanted facet that none of their labels had."""
        held = {facet for facet, _ in self.seen}
        missing = [name for name in self.facets or () if name not in held]
        if held and missing and UNNAMED not in held:
            raise PartialabError(
                f"No label has the facet {missing[0]!r}. "
                f"Give --facets some of {', '.join(sorted(held))}."
            )

    def _label(self, label: Label) -> Label:
        if self._done_for is not self.schema:
            self._done, self._done_for = {}, self.schema
        if label not in self._done:
            self._done[label] = self._renamed(label)
        return self._done[label]

    def _renamed(self, label: Label) -> Label:
        self.seen.update(dict.fromkeys(label))
        pairs = [(facet, self.renames.get(name, name)) for facet, name in label]
        pairs = [(self._facet(facet, name), name) for facet, name in pairs if name]
        pairs = [pair for pair in pairs if self.facets is None or pair[0] in self.facets]
        if self.schema.names != (UNNAMED,):
            return tuple(sorted(pairs))
        if len(pairs) > 1:
            raise LabelError(
                f"the label has the facets {', '.join(facet for facet, _ in pairs)}, and the task "
                "has one; say which to keep with --facets NAME"
            )
        return tuple((UNNAMED, name) for _, name in pairs)

    def _facet(self, facet: str, name: str) -> str:
        if facet != UNNAMED:
            return facet
        homes = [each.name for each in self.schema.facets if name in each.types]
        if len(homes) == 1 and len(self.schema.facets) > 1:
            return homes[0]
        for names in (self.facets or (), self.schema.names):
            if len(names) == 1:
                return names[0]
        if self.schema.facets and UNNAMED not in self.schema.names:
            raise LabelError(
                f"the label {name!r} could belong to any of the facets "
                f"{', '.join(self.schema.names)}; say which with --facets NAME"
            )
        return facet
