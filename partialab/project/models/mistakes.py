"""A tagger's mistakes on gold labels, grouped by the text that they are about."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from partialab.atomic import new_file
from partialab.errors import UsageError
from partialab.labels.annotation import Span
from partialab.labels.metrics import Gold, score
from partialab.labels.mistakes import KINDS, Mismatch, confusion, mismatches
from partialab.labels.schema import Schema, label_name
from partialab.project.models import evaluation
from partialab.project.workspace import Workspace

if TYPE_CHECKING:
    from pandas import DataFrame

    from partialab.model.tagger import Tagger


@dataclass(frozen=True)
class Mistake:
    """One mistake in a gold sentence. Its ``number`` is the same under any filter."""

    number: int
    item: Gold
    mismatch: Mismatch

    @property
    def words(self) -> str:
        """The text of the gold span, or else of the predicted one."""
        return self.item.sentence.text[self.mismatch.span.start : self.mismatch.span.end]

    @property
    def group(self) -> tuple[str, ...]:
        """What repeats of the same mistake have in common."""
        labels = (label_name(span.label) if span else "" for span in self.mismatch)
        return self.mismatch.kind, " ".join(self.words.casefold().split()), *labels

    def as_dict(self) -> dict[str, Any]:
        """Its spans' offsets are into ``text``, which starts at ``offset`` in its document."""
        item, text = self.item, self.item.sentence.text
        gold, predicted = (span and span_json(span, text) for span in self.mismatch)
        values: dict[str, Any] = {
            "number": self.number,
            "kind": self.mismatch.kind,
            "words": self.words,
        }
        values |= {"text": text, "gold": gold, "predicted": predicted}
        return values | {"id": item.id, "offset": item.offset}


@dataclass(frozen=True)
class Mistakes:
    """The ``errors``, most repeated first. ``f1`` and ``confusion`` are of all the sentences."""

    errors: list[Mistake]
    confusion: dict[str, dict[str, int]]
    f1: float
    sentences: int
    scored_on: str | None
    page: str | None = None
    sent: int = 0
    link: str | None = None
    files: dict[str, int] = field(default_factory=dict)

    @property
    def counts(self) -> dict[str, int]:
        """How many there are of each kind."""
        counts = Counter(each.mismatch.kind for each in self.errors)
        return {kind: counts[kind] for kind in KINDS}

    @property
    def groups(self) -> list[list[Mistake]]:
        """The mistakes of one kind, about the same words and types."""
        groups: dict[tuple[str, ...], list[Mistake]] = {}
        for each in self.errors:
            groups.setdefault(each.group, []).append(each)
        return [*groups.values()]

    def as_dict(self) -> dict[str, Any]:
        """The result as JSON values."""
        groups = [
            {
                "kind": own[0].mismatch.kind,
                "words": own[0].words,
                "numbers": [e.number for e in own],
            }
            for own in self.groups
        ]
        errors = [each.as_dict() for each in self.errors]
        return {**vars(self), "errors": errors, "counts": self.counts, "groups": groups}

    def to_frame(self) -> DataFrame:
        """A row for each mistake, with a column for each part of its two spans."""
        import pandas

        plain = ["number", "kind", "words", "text", "id", "offset"]
        parts = [(s, k) for s in ("gold", "predicted") for k in ("start", "end", "text", "label")]
        parts.append(("predicted", "score"))
        rows = [
            [*(row[key] for key in plain), *((row[side] or {}).get(key) for side, key in parts)]
            for row in (each.as_dict() for each in self.errors)
        ]
        return pandas.DataFrame(rows, columns=[*plain, *map("_".join, parts)]).convert_dtypes()

    def only(
        self,
        schema: Schema,
        type_name: str | None,
        kind: str | None,
        numbers: Collection[int] | None,
    ) -> Mistakes:
        """Those with this type on either side, of this kind, and with these numbers."""
        if kind not in (None, *KINDS):
            raise UsageError(f"Unknown kind of mistake {kind!r}. Choose from {', '.join(KINDS)}.")
        if unknown := sorted({*(numbers or ())} - {each.number for each in self.errors}):
            raise UsageError(f"There is no mistake {unknown[0]}. There are {len(self.errors):,}.")
        spans = (span for each in self.errors for span in each.mismatch if span)
        known = schema.extended(pair for span in spans for pair in span.label)
        wanted = set(known.label(type_name) if type_name else ())
        errors = [
            each
            for each in self.errors
            if any(span and wanted <= set(span.label) for span in each.mismatch)
            and kind in (None, each.mismatch.kind)
            and (numbers is None or each.number in numbers)
        ]
        return replace(self, errors=errors)


def find_mistakes(
    space: Workspace,
    tagger: Tagger,
    gold: Sequence[Gold],
    scored_on: str | None,
    facets: Sequence[str] | None = None,
) -> Mistakes:
    """The mistakes behind the score that ``evaluate`` gives."""
    facets = evaluation.scored_facets(space, tagger, gold, facets)
    pairs = evaluation.span_comparisons(space, tagger, gold, facets)
    found = [Mistake(0, item, each) for item, spans in pairs for each in mismatches(spans)]
    sizes = Counter(each.group for each in found)
    # Where the model is surest, the gold label is likeliest to be the wrong one.
    sure: dict[tuple[str, ...], float] = defaultdict(float)
    for each in found:
        sure[each.group] += (each.mismatch.predicted or each.mismatch.span).score or 0
    found.sort(key=lambda each: (-sizes[each.group], -sure[each.group], each.group))
    errors = [replace(each, number=number) for number, each in enumerate(found, start=1)]
    comparisons = [each for _, each in pairs]
    return Mistakes(errors, confusion(comparisons), score(comparisons).f1, len(pairs), scored_on)


def write_page(space: Workspace, found: Mistakes, path: Path, command: str | None) -> Mistakes:
    """Write the mistakes as a page. ``command`` lists them in the same order, if one does."""
    from partialab.reports.mistakes import mistakes_page

    with new_file(path) as stream:
        stream.write(mistakes_page(space.folder.resolve().name, found.as_dict(), command))
    return replace(found, page=str(path.absolute()))


def span_json(span: Span, text: str) -> dict[str, Any]:
    """A gold span that runs on into the next sentence ends with this one."""
    end, score = min(span.end, len(text)), {} if span.score is None else {"score": span.score}
    place = {"start": span.start, "end": end, "text": text[span.start : end]}
    return place | {"label": label_name(span.label)} | score
