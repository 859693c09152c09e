"""Files into the store, in one transaction."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, cast

from partialab.errors import DataError, UsageError
from partialab.formats.labelled import read_relabelled
from partialab.labels.annotation import KINDS, Annotation, Kind, first_labels, weakened
from partialab.labels.relabelling import Relabelling, UnplacedLabelError
from partialab.labels.schema import Schema
from partialab.labels.sentence import SPLITS, Record, Split
from partialab.labels.tags import TagSet
from partialab.project.workspace import Workspace
from partialab.store import asking, corpus
from partialab.store.intake import Intake
from partialab.units import counted


@dataclass(frozen=True)
class ImportOptions:
    """The options of ``partialab import``. ``kind`` may also be ``none``, for the text alone."""

    kind: str | None = None
    split: str | None = None
    format: str | None = None
    facets: Sequence[str] | None = None
    map: Mapping[str, str] | None = None
    skip_bad: bool = False
    dry_run: bool = False

    def __post_init__(self) -> None:
        for name, choices in (("kind", ("none", *KINDS)), ("split", SPLITS)):
            if (value := getattr(self, name)) not in (None, *choices):
                raise UsageError(f"{value!r} is no {name}. Choose from {', '.join(choices)}.")


@dataclass(frozen=True)
class Imported:
    """What an import stored, or on a dry run would have."""

    sentences: int
    """Texts that are new to the project."""

    duplicates: int
    """Records whose text was already there."""

    occurrences: int
    annotations: int
    corrected: int
    """Labels that replace a contradicting one from an earlier import of the same file."""

    spans: int
    skipped: int
    faults: list[str]
    """The file, line and cause of each skipped record."""

    notes: dict[str, int]
    """What was repaired or left out, and how often."""

    dry_run: bool

    def as_dict(self) -> dict[str, Any]:
        """The counts as JSON values."""
        return asdict(self)


def import_files(space: Workspace, files: Sequence[str | Path], options: ImportOptions) -> Imported:
    """Store all the files, or on any fault nothing."""
    faults: list[DataError] = []
    notes: Counter[str] = Counter()
    with (
        space.database.transaction(write=True) as connection,
        space.progress.task("Importing") as advance,
    ):
        before = space.schema(connection)
        labels = _Labels(before, space.config.declared, options, notes)
        paths = [str(file if file == "-" else Path(file).resolve()) for file in files]
        intake = Intake(connection, paths, asdict(options))
        for file, path in zip(files, paths, strict=True):
            records = read_relabelled(
                file,
                labels.change,
                format=options.format,
                on_bad=faults.append if options.skip_bad else None,
                notes=notes,
            )
            if not intake.add_file(path, labels.accept(records, advance)):
                space.progress.warn(f"{file} holds no sentences.")
            labels.relabelling.schema = before.extended(labels.used)
        labels.relabelling.check_facets()
        after = labels.relabelling.schema
        TagSet(after)  # refuses more labels than a model can have, while that can still be undone
        if labels.brought_gold:
            asking.clear_reserve(connection)
        corpus.add_types(connection, Schema().extended(labels.used))
        added = intake.finish()
        shared = corpus.shared_with_scoring(connection)
        if options.dry_run:
            connection.rollback()
    new = [name for facet, name in after.pairs() if (facet, name) not in before.pairs()]
    if new and before.facets:
        space.progress.warn(
            f"Types new to the project: {', '.join(new)}. If one is another name for an old type, "
            "import with --map NEW=OLD; if a whole facet is unwanted, with --facets."
        )
    if shared and added.occurrences:
        space.progress.warn(
            f"Also in dev or test, so not trained on: {counted(shared, 'pool sentence')}."
        )
    return Imported(
        **asdict(added),
        skipped=len(faults),
        faults=[str(fault) for fault in faults],
        notes=dict(notes),
        dry_run=options.dry_run,
    )


class _Labels:
    """Turns the labels of the files into the project's, and learns the types that they bring."""

    def __init__(
        self, schema: Schema, declared: Schema, options: ImportOptions, notes: Counter[str]
    ) -> None:
        self.relabelling = Relabelling(schema, options.facets, options.map or {})
        self.used: dict[tuple[str, str], None] = {}
        self.brought_gold = False
        self._known = set(schema.pairs())
        self._closed = bool(declared.facets)
        self._options = options
        self._notes = notes

    def change(self, annotation: Annotation) -> Annotation | None:
        """The annotation as it will be stored. With declared types, any other is refused."""
        if self._options.kind == "none":
            return None
        kind = cast(Kind, self._options.kind or "full")
        kept = weakened(self.relabelling.apply(annotation), kind)
        if kept is None:
            self._notes[f"labels that say nothing as {kind} left out"] += 1
            return None
        schema = self.relabelling.schema
        for facet, name in kept.pairs():
            if self._closed and (facet, name) not in self._known:
                raise UnplacedLabelError(
                    f"{name!r} is not a declared type ({', '.join(schema.as_dict()[facet])}); "
                    f"rename it with --map '{name}=TYPE', or add it to partialab.toml"
                    if facet in schema.names
                    else f"the project has no facet {facet!r}; keep the ones that you want with "
                    "--facets, or add it to partialab.toml"
                )
        return kept

    def accept(self, records: Iterable[Record], advance: Callable[[int], None]) -> Iterator[Record]:
        """The records with their split set, taking note of their types."""
        split = cast(Split | None, self._options.split)
        for record in records:
            for annotation in record.annotations:
                self.used.update(dict.fromkeys(annotation.pairs()))
                scored = (split or record.split) in ("dev", "test")
                self.brought_gold |= scored and annotation.kind == "full"
                spans = sorted(first_labels(annotation.spans), key=lambda span: span.start)
                if any(a.end > b.start for a, b in pairwise(spans)):
                    self._notes["labels with overlapping spans (training uses the longer)"] += 1
            advance(1)
            yield replace(record, split=split) if split else record
