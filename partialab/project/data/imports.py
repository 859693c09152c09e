"""Importing files into a project, in one transaction."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import cast

from sqlalchemy import Connection

from partialab.errors import BadRecordsError, DataError, UsageError
from partialab.formats.inputs import Frame, Input, files_of
from partialab.formats.options import Reading
from partialab.formats.reading import read_relabelled
from partialab.formats.registry import input_format
from partialab.labels.annotation import KINDS, Kind
from partialab.labels.schema import Schema
from partialab.labels.sentence import SPLITS, Record, Split
from partialab.labels.tags import TagSet
from partialab.project.annotators.protocol import Pulled
from partialab.project.annotators.task_files import import_answers
from partialab.project.data.label_checks import ImportLabels
from partialab.project.data.suggestions import import_suggestions
from partialab.project.results import Result
from partialab.project.workspace import Workspace
from partialab.store import corpus, label_types, queues, removal
from partialab.store.importer import Importer
from partialab.store.rows import chunks
from partialab.units import counted

_ERRORS_SHOWN = 10


@dataclass(frozen=True)
class ImportOptions:
    """The options of ``partialab import``. ``kind`` may also be ``none``, for the text alone."""

    kind: str | None = None
    split: str | None = None
    facets: Sequence[str] | None = None
    map: Mapping[str, str] | None = None
    skip_bad: bool = False
    dry_run: bool = False
    suggestions: bool = False
    reading: Reading = field(default_factory=Reading)

    def __post_init__(self) -> None:
        for name, choices in (("kind", ("none", *KINDS)), ("split", SPLITS)):
            if (value := getattr(self, name)) not in (None, *choices):
                raise UsageError(f"Unknown {name} {value!r}. Choose from {', '.join(choices)}.")
        if self.suggestions and self.split not in (None, "pool"):
            raise UsageError(
                "--suggestions cannot be used with --split, as only the pool is asked."
            )
        input_format(self.reading.format)


@dataclass(frozen=True)
class Imported(Result):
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
    """The spans that were marked. One with several labels counts once."""

    span_labels: int
    """The same, with each label of a span counted."""

    suggestions: int
    pulled: int
    """Answers to the project's own questions, from a Label Studio export."""

    skipped: int
    faults: list[str]
    """The file, line and cause of each skipped record."""

    formats: dict[str, int]
    """The files that were read, by format."""

    kinds: dict[str, int]
    """The sentences that were read, by the kind of their label."""

    notes: dict[str, int]
    """What was repaired or left out, and how often."""

    import_id: int | None
    """What ``undo`` takes. None if nothing was stored."""

    dry_run: bool


def import_files(space: Workspace, paths: Sequence[Input], options: ImportOptions) -> Imported:
    """Store all the files or, on an error, none. Answers to questions are stored first."""
    notes: Counter[str] = Counter()
    files, answers = [], Pulled()
    for file in files_of(paths, notes):
        is_frame = isinstance(file, Frame)
        if is_frame or (taken := import_answers(space, str(file), dry_run=options.dry_run)) is None:
            files.append(file)
        else:
            answers += taken
    for what, count in (("skipped", answers.skipped), ("rejected", answers.rejected)):
        notes[f"answers to this project's questions that were {what}"] += count
    with (
        space.database.transaction(write=True) as connection,
        space.progress.task("Importing") as advance,
    ):
        run = _Run(space, connection, files, options, notes)
        for file in files:
            run.add(file, advance)
        labels = run.labels
        if run.errors and not options.skip_bad:
            raise BadRecordsError(run.errors)
        labels.relabelling.check_facets()
        TagSet(labels.schema)  # refuses more labels than a model can have
        if labels.has_gold and not options.suggestions:
            queues.clear_reserve(connection)
        label_types.add_types(connection, Schema().extended(labels.used))
        stored = run.importer.finish()
        shared = corpus.shared_with_scoring(connection)
        if options.dry_run:
            connection.rollback()
    for warning in labels.warnings("import" if options.dry_run else "`partialab undo` and import"):
        space.progress.warn(warning)
    if shared and run.importer.added["occurrences"]:
        space.progress.warn(
            f"Not trained on, as dev or test has the same text: {counted(shared, 'pool sentence')}."
        )
    return Imported(
        **run.importer.added,
        pulled=answers.pulled,
        skipped=len(run.errors),
        faults=[str(error) for error in run.errors],
        formats=dict(run.formats),
        kinds=dict(labels.kinds),
        notes=dict(+notes),
        import_id=run.importer.id if stored and not options.dry_run else None,
        dry_run=options.dry_run,
    )


class _Run:
    """The state of one import."""

    def __init__(
        self,
        space: Workspace,
        connection: Connection,
        files: Sequence[Input],
        options: ImportOptions,
        notes: Counter[str],
    ) -> None:
        self._space, self._connection = space, connection
        self._options, self._notes = options, notes
        self.errors: list[DataError] = []
        self.formats: Counter[str] = Counter()
        self.importer = Importer(
            connection, [_located(space, file) for file in files], asdict(options)
        )
        self.labels = ImportLabels(
            space.schema(connection),
            closed=bool(space.config.declared.facets),
            kind=None if options.kind == "none" else cast(Kind, options.kind or "full"),
            facets=options.facets,
            renames=options.map or {},
            notes=notes,
        )

    def add(self, file: Input, advance: Callable[[int], None]) -> None:
        """Store the records of one file."""
        errors, count = len(self.errors), 0
        self.importer.start_file(_located(self._space, file))
        for chunk in chunks(self._records(file)):
            if self._options.suggestions:
                self.importer.add([replace(record, annotations=()) for record in chunk])
                source = removal.suggestion_source(self.importer.id)
                self.importer.added["suggestions"] += import_suggestions(
                    self._space, self._connection, chunk, source=source
                )
            else:
                self.importer.add(chunk)
            count += len(chunk)
            advance(len(chunk))
        if not count and len(self.errors) == errors:
            self._space.progress.warn(f"{file} has no sentences.")
        self.labels.relabelling.schema = self.labels.schema

    def _records(self, file: Input) -> Iterator[Record]:
        reading, split = self._options.reading, cast(Split | None, self._options.split)
        if self._options.suggestions:
            reading = replace(reading, keep_predicted=True)
        for record in read_relabelled(
            file,
            self.labels.change,
            on_bad=self._bad,
            notes=self._notes,
            formats=self.formats,
            **vars(reading),
        ):
            record = replace(record, split=split) if split else record
            self.labels.count(record)
            yield record

    def _bad(self, error: DataError) -> None:
        self.errors.append(error)
        if len(self.errors) > _ERRORS_SHOWN and not self._options.skip_bad:
            raise BadRecordsError(self.errors[:-1], more=True)


def _located(space: Workspace, file: Input) -> str:
    """What the store calls an input. A frame has the path that release 0.1.0 wrote it to."""
    if isinstance(file, Frame):
        file = space.frames / f"{file.name}.jsonl"
    return "-" if str(file) == "-" else str(Path(file).resolve())
