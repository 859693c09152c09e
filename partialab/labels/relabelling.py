"""Mapping the label names in a file to the facets and types of a task."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from partialab.errors import PartialabError
from partialab.labels.annotation import Annotation
from partialab.labels.schema import UNNAMED, Label, Schema


class LabelError(PartialabError):
    """A label does not fit the task's facets or types. The reader adds the file and line."""


@dataclass
class Relabelling:
    """Renames types, drops facets, and matches an unnamed facet with a named one.

    A type that is renamed to the empty string becomes unknown.
    """

    schema: Schema = field(default_factory=Schema)
    facets: Sequence[str] | None = None
    renames: Mapping[str, str] = field(default_factory=dict)
    seen: dict[tuple[str, str], None] = field(default_factory=dict)
    """Every ``(facet, type)`` that was in the files, before any change."""

    def apply(self, annotation: Annotation) -> Annotation:
        """The annotation with the task's facet and type names."""
        # Most annotations need no change, and copying them would slow an import by a fifth.
        spans = annotation.spans
        simple = not (annotation.labels or annotation.unasked)
        distinct = len({span.start for span in spans}) == len(spans)
        if simple and distinct and all(self._renamed(s.label) == s.label for s in spans):
            return annotation
        changed = annotation.relabelled(self._renamed)
        return replace(changed, spans=tuple(dict.fromkeys(changed.spans)))

    def check_facets(self) -> None:
        """After reading the files, fail if a requested facet is in none of their labels."""
        held = {facet for facet, _ in self.seen}
        missing = [name for name in self.facets or () if name not in held]
        if held and missing and UNNAMED not in held:
            raise PartialabError(
                f"No label has the facet {missing[0]!r}. "
                f"Choose --facets from {', '.join(sorted(held))}."
            )

    def _renamed(self, label: Label) -> Label:
        self.seen.update(dict.fromkeys(label))
        pairs = [(facet, self.renames.get(name, name)) for facet, name in label]
        pairs = [(self._facet(facet, name), name) for facet, name in pairs if name]
        pairs = [pair for pair in pairs if self.facets is None or pair[0] in self.facets]
        if self.schema.names != (UNNAMED,):
            return tuple(sorted(pairs))
        if len(pairs) > 1:
            raise LabelError(
                f"the label has the facets {', '.join(facet for facet, _ in pairs)}, but the task "
                "has only one; choose which to keep with --facets NAME"
            )
        return tuple((UNNAMED, name) for _, name in pairs)

    def _facet(self, facet: str, name: str) -> str:
        if facet != UNNAMED:
            return facet
        owners = [each.name for each in self.schema.facets if name in each.types]
        if len(owners) == 1 and len(self.schema.facets) > 1:
            return owners[0]
        for names in (self.facets or (), self.schema.names):
            if len(names) == 1:
                return names[0]
        if self.schema.facets and UNNAMED not in self.schema.names:
            raise LabelError(
                f"the label {name!r} could belong to any of the facets "
                f"{', '.join(self.schema.names)}; choose one with --facets NAME"
            )
        return facet


def without_type(
    annotation: Annotation, pair: tuple[str, str], into: str | None, *, only_facet: bool
) -> Annotation:
    """An annotation once a type has been merged ``into`` another, or else removed.

    If it was of the ``only_facet``, its spans are no spans. Otherwise that facet becomes unknown.
    """
    if pair not in annotation.pairs() and not annotation.unasked:
        return annotation
    new = (pair[0], into) if into else None
    # The merged type was looked for if either of the two was.
    sought = {pair} if pair in annotation.unasked else {pair, new}
    kept = replace(annotation, unasked=tuple(p for p in annotation.unasked if p not in sought))
    changed = kept.relabelled(
        lambda label: tuple(filter(None, (new if each == pair else each for each in label)))
    )
    spans, labels = tuple(dict.fromkeys(changed.spans)), tuple(filter(None, changed.labels))
    if into or not only_facet:
        vague = not into and any(pair in label for label in annotation.labels)
        return replace(changed, spans=spans, labels=labels, complete=kept.complete and not vague)
    spans = tuple(span for span in annotation.spans if pair not in span.label)
    freed = [
        (gone.start, gone.end)
        for gone in (() if annotation.complete else annotation.spans)
        if not any(span.start < gone.end and gone.start < span.end for span in spans)
    ]
    return replace(changed, spans=spans, labels=labels, outside=(*changed.outside, *freed))
