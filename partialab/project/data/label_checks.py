"""The labels of an import: converted to the project's types, counted, and checked for typos."""

import shlex
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from partialab.labels.annotation import Annotation, Kind, weakened
from partialab.labels.relabelling import LabelError, Relabelling
from partialab.labels.schema import Schema
from partialab.labels.sentence import Record
from partialab.labels.tokens import cuts_word

_OVERLAP = "labels with nested or overlapping spans (all are stored; training uses the longer)"
_REPEATED = "further labels on a span that has one (training allows any; scoring uses the first)"
_CUT = "spans that start or end inside a word, which is split there (if most do, see --offsets)"


class ImportLabels:
    """Collects the types in the files. ``kind`` is how much of a label to keep; None keeps none."""

    def __init__(
        self,
        schema: Schema,
        *,
        closed: bool,
        kind: Kind | None,
        facets: Sequence[str] | None,
        renames: Mapping[str, str],
        notes: Counter[str],
    ) -> None:
        self.relabelling = Relabelling(schema, facets, renames)
        self.used: dict[tuple[str, str], None] = {}
        self.kinds: Counter[str] = Counter()
        self.has_gold = False
        self._before, self._known = schema, set(schema.pairs())
        self._closed, self._kind, self._notes = closed, kind, notes

    @property
    def schema(self) -> Schema:
        """The project's types, with those that have been read."""
        return self._before.extended(self.used)

    def change(self, annotation: Annotation) -> Annotation | None:
        """The annotation as it will be stored. With declared types, any other is refused."""
        if self._kind is None:
            return None
        kept = weakened(self.relabelling.apply(annotation), self._kind)
        if kept is None:
            self._notes[f"labels left out because they say nothing as {self._kind} labels"] += 1
        elif self._closed:
            for pair in kept.pairs():
                if pair not in self._known:
                    raise LabelError(self._undeclared(*pair))
        return kept

    def count(self, record: Record) -> None:
        """Count a record that will be stored."""
        self.kinds[record.annotations[0].kind if record.annotations else "none"] += 1
        text, notes = record.text, self._notes
        for annotation in record.annotations:
            for pair in annotation.pairs():
                self.used[pair] = None
            self.has_gold |= record.split in ("dev", "test") and annotation.kind == "full"
            places = sorted({(span.start, span.end) for span in annotation.spans})
            if len(places) < len(annotation.spans):
                notes[_REPEATED] += len(annotation.spans) - len(places)
            if len(places) > 1 and any(a[1] > b[0] for a, b in pairwise(places)):
                notes[_OVERLAP] += 1
            for start, end in places:
                if cuts_word(text, start) or cuts_word(text, end):
                    notes[_CUT] += 1

    def warnings(self, again: str) -> Iterator[str]:
        """Warnings about likely typos in type names. ``again`` says how to repeat the import."""
        first: dict[tuple[str, str], str] = {}
        new = []
        for facet, name in self.schema.pairs():
            usual = first.setdefault((facet, _folded(name)), name)
            if (facet, name) in self._known:
                continue
            if usual == name:
                new.append(name)
            else:
                how = "case" if usual.casefold() == name.casefold() else "how they are typed"
                yield (
                    f"The types {name!r} and {usual!r} differ only in {how}, and count as two. "
                    f"If they are one, {again} with --map {shlex.quote(f'{name}={usual}')}."
                )
        if new and self._before.facets:
            yield (
                f"Types new to the project: {', '.join(new)}. If one is another name for an old "
                f"type, {again} with --map NEW=OLD; if a whole facet is unwanted, with --facets."
            )
        seen = {name for _, name in self.relabelling.seen}
        for name in self.relabelling.renames:
            if seen and name not in seen:
                yield f"No label has the type {name!r}, so its --map did nothing."

    def _undeclared(self, facet: str, name: str) -> str:
        types = self._before.as_dict().get(facet)
        if types is None:
            return (
                f"the project has no facet {facet!r}; keep the ones that you want with --facets, "
                "or add it to partialab.toml"
            )
        meant = next((each for each in types if _folded(each) == _folded(name)), "TYPE")
        return (
            f"{name!r} is not a declared type ({', '.join(types)}); rename it with "
            f"--map {shlex.quote(f'{name}={meant}')}, or add it to partialab.toml"
        )


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().strip(". ").replace("_", " ")
