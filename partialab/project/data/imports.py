"""Importing files into a project, in one transaction."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import cast

from sqlalchemy import Connection

from partialab.errors import BadRecordsError, DataError, UsageError
from partialab.formats import reading
from partialab.formats.inputs import Frame, Input, error_in, files_of, name_of
from partialab.formats.options import Reading
from partialab.formats.registry import input_format
from partialab.formats.source import BadRecord
from partialab.labels import documents
from partialab.labels.annotation import KINDS, Kind
from partialab.labels.schema import Schema
from partialab.labels.sentence import SPLITS, Record, Split
from partialab.labels.tags import TagSet
from partialab.project.annotators.protocol import Pulled
from partialab.project.annotators.task_files import import_answers
from partialab.project.data.label_checks import ImportLabels
from partialab.project.data.machine_labels import Document, MachineLabels, VoteImport
from partialab.project.data.matching import Match, Matcher, StoredDocuments, new_values
from partialab.project.data.splitting import Splitting, first_texts
from partialab.project.data.suggestions import import_suggestions
from partialab.project.machines.options import check_name
from partialab.project.results import Result
from partialab.project.workspace import Workspace
from partialab.store import corpus, label_types, queues, removal
from partialab.store.imported_labels import Attached, Change, Mode
from partialab.store.importer import Importer
from partialab.store.records import sentences_of
from partialab.store.rows import chunks
from partialab.units import counted

_OTHER_METADATA = "documents whose metadata differs from the project's, which stays (see --replace)"
_LOPSIDED = (
    "records with no span, left unlabelled because more records were skipped than were kept with "
    "spans (fix the skipped ones, and import the file again)"
)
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
    separate: bool = False
    replace: bool = False
    machine: str | None = None

    def __post_init__(self) -> None:
        for name, choices in (("kind", ("none", *KINDS)), ("split", SPLITS)):
            if (value := getattr(self, name)) not in (None, *choices):
                raise UsageError(f"Unknown {name} {value!r}. Choose from {', '.join(choices)}.")
        if self.suggestions and self.split not in (None, "pool"):
            raise UsageError(
                "--suggestions cannot be used with --split, as only the pool is asked."
            )
        if self.replace and (self.suggestions or self.kind == "none"):
            raise UsageError("--replace needs labels, so not --suggestions or --kind none.")
        if self.machine is not None:
            check_name(self.machine)
            if self.suggestions or self.replace or self.kind == "none" or self.split == "transfer":
                raise UsageError(
                    "--machine cannot be used with --suggestions, --replace, --kind none or "
                    "--split transfer."
                )
        input_format(self.reading.format)


@dataclass(frozen=True)
class Imported(Result):
    """What an import stored, or on a dry run would have."""

    sentences: int
    """Texts that are new to the project."""

    duplicates: int
    """Sentences whose text was already there."""

    occurrences: int
    annotations: int
    corrected: int
    """How many ``changes`` there are."""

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

    documents: int = 0
    """The records that are new to the project. Each has one or more sentences."""

    matched: int = 0
    """The records that are about a document that the project already had."""

    amended: int = 0
    """Those of them that changed its id, split or metadata."""

    changes: list[Change] = field(default_factory=list)
    """The sentences whose labels were corrected."""

    conflicts: int = 0
    """The sentences that it labelled, and whose labels now contradict each other."""

    splitting: str | None = None
    """What it decided about splitting the project's texts into sentences, and why."""

    votes: int = 0
    """A machine's new or changed answers, one for each run and sentence."""


def import_files(space: Workspace, paths: Sequence[Input], options: ImportOptions) -> Imported:
    """Store all the files or, on an error, none. Answers to questions are stored first."""
    notes: Counter[str] = Counter()
    files, answers = [], Pulled()
    for file in files_of(paths, notes):
        only_records = isinstance(file, Frame) or options.machine
        if (
            only_records
            or (taken := import_answers(space, str(file), dry_run=options.dry_run)) is None
        ):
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
        imported = run.importer.labels
        conflicts = imported.conflicts(labels.schema)
        run.importer.added["votes"] = run.votes.count if run.votes else 0
        stored = run.importer.finish(run.splitting.rule)
        shared = corpus.shared_with_scoring(connection)
        if options.dry_run:
            connection.rollback()
    again = "import" if options.dry_run else "`partialab undo` and import"
    for warning in labels.warnings(again):
        space.progress.warn(warning)
    if run.votes and not run.votes.read:
        space.progress.warn(
            f"No answers were found for the machine {options.machine!r}. If the file has labels, "
            "name their column or key with --label-column."
        )
    if shared and run.importer.added["occurrences"]:
        space.progress.warn(
            f"Not trained on, as dev or test has the same text: {counted(shared, 'pool sentence')}."
        )
    if run.importer.added["documents"]:
        run.splitting.finish()
    if conflicts:
        space.progress.warn(
            f"With this import, the labels of {counted(conflicts, 'sentence')} contradict each "
            f"other, and count as unknown. Settle them with `partialab review`, or {again} with "
            "--replace if the file is right, or --suggestions if it may be wrong."
        )
    return Imported(
        **run.importer.added,
        **imported.added,
        matched=run.matched,
        corrected=len(imported.changes),
        changes=imported.changes,
        conflicts=conflicts,
        splitting=run.splitting.decided if stored else None,
        pulled=answers.pulled,
        skipped=len(run.errors),
        faults=[str(error) for error in run.errors],
        formats=dict(run.formats),
        kinds=dict(labels.kinds),
        notes=dict(notes + imported.notes),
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
        space.note_guidelines(connection)
        self.importer = Importer(
            connection, [_located(space, file) for file in files], asdict(options)
        )
        self.labels = (MachineLabels if options.machine else ImportLabels)(
            space.schema(connection),
            closed=bool(space.config.declared.facets),
            kind=None if options.kind == "none" else cast(Kind, options.kind or "full"),
            facets=options.facets,
            renames=options.map or {},
            notes=notes,
        )
        self.votes = None
        if options.machine:
            self.votes = VoteImport(connection, options.machine, self.importer.id, notes)
        self.matched = 0
        self._lopsided = False
        rule = space.sentence_rule(connection)
        self.splitting = Splitting(rule, options.reading.sentences, space.progress)
        self._matcher = Matcher(connection, self.importer.id, notes, separate=options.separate)

    def add(self, file: Input, advance: Callable[[int], None]) -> None:
        """Store the records of one file, or attach them to the documents that they are about."""
        errors, count = len(self.errors), 0
        self.importer.labels.start_file(_located(self._space, file))
        self._matcher.start_file()
        items = self._matched(file)
        if self.splitting.is_open:
            first = first_texts(items)
            self.splitting.judge(name_of(file), [record for record, match in first if not match])
            items = chain(first, items)
        for chunk in chunks(items):
            new, attached, voted = [], [], []
            for record, match in chunk:
                try:
                    if match and self.votes:
                        voted.append((record, match.pieces(record)))
                    elif match:
                        attached += self._attach(record, match)
                    else:
                        new.append(self._cut(record))
                except BadRecord as error:
                    self._bad(error_in(file, record.line, reading.cause_in(record, error)))
            if self.votes:
                self._store_votes(self.votes, new, voted)
            else:
                self._store(new, attached)
            count += len(chunk)
            advance(len(chunk))
        if not count and len(self.errors) == errors:
            self._space.progress.warn(f"{file} has no sentences.")
        self.labels.relabelling.schema = self.labels.schema

    def _matched(self, file: Input) -> Iterator[tuple[Record, Match | None]]:
        """Each record of a file, with the stored document that it is about, if any."""
        options = self._options
        guessed = options.suggestions or options.machine
        how = replace(options.reading, keep_predicted=True) if guessed else options.reading
        how = replace(how, ignore_labels=True) if options.kind == "none" else how
        records = reading.read_documents(
            file,
            self.labels.change,
            rule=None,
            lenient=bool(options.machine),
            stored=StoredDocuments(self._connection, self.labels.schema, options.split),
            on_bad=self._bad,
            keep_blank=options.skip_bad,
            notes=self._notes,
            formats=self.formats,
            **vars(how),
        )
        if options.skip_bad:
            records = self._after_skipping(file, records)
        if options.split:
            records = (replace(record, split=cast(Split, options.split)) for record in records)
        for chunk in chunks(map(self.importer.named, records)):
            for record, match in zip(chunk, self._matcher.match(chunk), strict=True):
                if isinstance(match, BadRecord):
                    self._bad(error_in(file, record.line, reading.cause_in(record, match)))
                else:
                    yield self._unless_doubtful(record, match) if self._lopsided else record, match

    def _after_skipping(self, file: Input, records: Iterator[Record]) -> Iterator[Record]:
        """The records, each once it is known whether more were skipped than were kept with spans.

        A large file is judged by as much of it as has been read.
        """
        before, with_spans, pairs = len(self.errors), 0, ((each, None) for each in records)
        while batch := [record for record, _ in first_texts(pairs)]:
            with_spans += sum(map(_has_spans, batch))
            self._lopsided = len(self.errors) - before > with_spans
            for record in batch:
                if record.text.strip():
                    yield record
                else:  # it has no label to lose, so it does not count
                    blank = reading.cause_in(record, BadRecord(reading.BLANK_TEXT))
                    self._bad(error_in(file, record.line, blank))
                    before += 1

    def _unless_doubtful(self, record: Record, match: Match | None) -> Record:
        """A record of a lopsided file, without its label if that says that there is no span.

        It is their spans that make most records invalid, so skipping favours those that have none,
        and a model would learn from them to find nothing. A label that corrects or disputes the
        project's spans is kept, as the summary reports it.
        """
        if not record.annotations or record.edited or _has_spans(record):
            return record
        stored = match and sentences_of(self._connection, self.labels.schema, match.stored.id)
        if any(map(_has_spans, stored or ())):
            return record
        self._notes[_LOPSIDED] += 1
        parts = tuple(part._replace(annotations=None) for part in record.parts)
        return replace(record, annotations=(), parts=parts)

    def _cut(self, record: Record) -> tuple[Record, list[Record]]:
        """A new document and its sentences."""
        record = documents.trimmed(reading.cut(record, self.splitting.current))
        self._matcher.claim_id(record, unique=self.splitting.current == "split")
        self._notes[reading.SPLIT_NOTE] += len(record.parts) > 1
        return record, documents.split(record)

    def _attach(self, record: Record, match: Match) -> list[Attached]:
        """Amend a stored document, and return the record's sentences with their places in it."""
        options, stored = self._options, match.stored.record
        pieces = match.pieces(record)
        values: dict[str, object] = {}
        self.matched += 1
        self.importer.added["duplicates"] += len(pieces)
        if is_whole := len(match.ranges) == len(match.stored.places):
            self._matcher.claim_id(record, unique=False)
        if is_whole and not options.suggestions:
            values, changed = new_values(record, stored)
            same_file = match.stored.import_id in self.importer.labels.same_file
            if options.replace or same_file:
                values |= changed
            else:
                self._notes[_OTHER_METADATA] += bool(changed)
            if record.split in ("dev", "test") and record.split != stored.split:
                values["split"] = record.split
        if values:
            self.importer.amend(match.stored.id, values)
        # With a part of each label left out, an export is not what the user has corrected.
        whole = options.kind in (None, "full") and not options.facets
        is_gold = stored.split in ("dev", "test") and record.split != stored.split

        def mode(piece: Record) -> Mode:
            if (piece.edited and whole) or options.replace or "split" in values:
                return "replace" if piece.annotations or whole else "add"
            return "protect" if is_gold else "add"

        if "split" in values:
            pieces = [replace(piece, split=record.split) for piece in pieces]
        places = zip(pieces, match.ranges, strict=True)
        return [Attached(piece, match.stored.places[at], mode(piece)) for piece, at in places]

    def _store(self, new: list[tuple[Record, list[Record]]], attached: list[Attached]) -> None:
        pieces = [*(piece for _, own in new for piece in own), *(each.piece for each in attached)]
        for piece in pieces:
            self.labels.count(piece)
        if not self._options.suggestions:
            self.importer.add(new)
            self.importer.labels.attach(attached, self.labels.schema)
            return
        self.importer.add([(w, [replace(p, annotations=()) for p in own]) for w, own in new])
        source = removal.suggestion_source(self.importer.id)
        self.importer.added["suggestions"] += import_suggestions(
            self._space, self._connection, pieces, source=source
        )

    def _store_votes(self, votes: VoteImport, new: list[Document], matched: list[Document]) -> None:
        """Store any new text without labels, then the answers. No stored document is changed."""
        read, unknown = [*matched, *new], votes.with_new_text(new)
        self.importer.add(unknown)
        self.matched += len(read) - len(unknown)
        pieces = [piece for _, own in read for piece in own]
        self.importer.added["duplicates"] += len(pieces) - sum(len(own) for _, own in unknown)
        for piece in pieces:
            self.labels.count(piece)
        votes.add(read)

    def _bad(self, error: DataError) -> None:
        self.errors.append(error)
        if len(self.errors) > _ERRORS_SHOWN and not self._options.skip_bad:
            raise BadRecordsError(self.errors[:-1], more=True)


def _has_spans(record: Record) -> bool:
    """Whether any label of a record marks a span or names a type."""
    listed = (each for part in record.parts for each in part.annotations or ())
    return any(each.spans or each.labels for each in chain(record.annotations, listed))


def _located(space: Workspace, file: Input) -> str:
    """What the store calls an input. A frame has the path that release 0.1.0 wrote it to."""
    if isinstance(file, Frame):
        file = space.frames / f"{file.name}.jsonl"
    return "-" if str(file) == "-" else str(Path(file).resolve())
