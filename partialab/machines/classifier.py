"""A Hugging Face token classifier as an annotator."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from pydantic import Field

from partialab.errors import PartialabError, UsageError
from partialab.formats.source import BadRecord
from partialab.formats.tables.fields import listed
from partialab.formats.tokens.schemes import OUTSIDE, Tag, _chunks, parse_tag
from partialab.labels.annotation import Annotation, Span, Stretch
from partialab.labels.schema import Label, Schema
from partialab.machines.checkpoint import Checkpoint
from partialab.machines.options import Options
from partialab.machines.protocol import Answer, Estimate, Job, Task
from partialab.machines.type_names import TypeNames

_BATCH = 256


class _Options(Options):
    model: str = Field(min_length=1)
    map: dict[str, str | None] = Field(default_factory=dict)


class Classifier:
    """Marks the spans of a model whose tags are BIO, BIOES or plain types."""

    runs: Sequence[str] = ("run-1",)
    address: str | None = None

    def __init__(self, options: Mapping[str, Any], task: Task) -> None:
        given, self._task = _Options.of(options), task
        self.model, self._checkpoint = given.model, Checkpoint(given.model, task.folder)
        self._tags = [parse_tag(name) or Tag("I", name) for name in self._checkpoint.tags]
        if OUTSIDE not in self._tags:
            raise PartialabError(
                f"The model {self.model} has no tag O for the words outside spans: its tags are "
                f"{listed(self._checkpoint.tags)}. Choose a model that tags spans."
            )
        names = [*dict.fromkeys(_name(tag) for tag in self._tags if tag != OUTSIDE)]
        self._labels = _kept_labels(names, given.map, task.schema)
        self._is_unmapped = not self._labels
        self.summary = _summary(names, self._labels)
        self._labels = self._labels or {name: [()] for name in names}
        covered = {pair for each in self._labels.values() for label in each for pair in label}
        facets = {facet for facet, _ in covered}
        unasked = tuple(p for p in task.schema.pairs() if p[0] in facets and p not in covered)
        self._no_spans = Annotation("full" if covered else "segmentation", unasked=unasked)
        deciding = self._checkpoint.revision, self._labels, unasked
        self.version = hashlib.sha256(repr(deciding).encode()).hexdigest()[:12]

    def estimate(self, jobs: Iterable[Job]) -> Estimate:
        """It uses no tokens and costs nothing."""
        return Estimate()

    def label(self, jobs: Iterable[Job], max_spend: float | None) -> Iterator[Sequence[Answer]]:
        """Yield an answer for every job. The weights are loaded only if there is one."""
        rest, tagger = iter(jobs), None
        while batch := list(islice(rest, _BATCH)):
            if tagger is None:
                from partialab.machines.piece_tagger import PieceTagger

                self._note_if_unmapped()
                tagger = PieceTagger(self._checkpoint, self._task.device)
            tagged = zip(batch, tagger.tag([job.sentence for job in batch]), strict=True)
            yield [
                Answer(job.sentence, run, "label", self._annotation(words))
                for job, words in tagged
                for run in job.runs
            ]

    def _note_if_unmapped(self) -> None:
        if self._is_unmapped:
            self._is_unmapped = False
            self._task.progress.note(
                f"No type of {self.model} ({listed(self._labels)}) is one of the project's, so its "
                "spans are used as boundaries only. To give them types, use --map OLD=NEW."
            )

    def _annotation(self, words: Sequence[tuple[Stretch, int]]) -> Annotation:
        tags = [self._tags[number] for _, number in words]
        spans = (
            Span(words[first][0][0], words[last - 1][0][1], label)
            for first, last in _chunks(tags)
            for label in self._labels.get(_name(tags[first]), ())
        )
        return self._no_spans.with_ranges(spans, ())


def _name(tag: Tag) -> str:
    return tag.name or "span"


def _summary(names: Sequence[str], kept: Mapping[str, object]) -> str:
    if not kept:
        return f"Its types ({listed(names)}) give boundaries only, unless you use --map OLD=NEW."
    used = f"Types that are used: {listed(kept)}."
    if ignored := [name for name in names if name not in kept]:
        return f"{used} Ignored, unless you use --map OLD=NEW: {listed(ignored)}."
    return used


def _kept_labels(
    names: Sequence[str], mapping: Mapping[str, str | None], schema: Schema
) -> dict[str, list[Label]]:
    """The project's labels for each of a model's types that is mapped, or that the project has."""
    types = TypeNames(schema)
    wanted = {name: name for name in names if types.known(name)}
    for old, new in mapping.items():
        if not (alike := [name for name in names if name.casefold() == old.casefold()]):
            raise UsageError(f"The model has no type {old!r} to --map. Use one of {listed(names)}.")
        wanted |= dict.fromkeys([old] if old in names else alike, new or "")
    labels = {}
    for old, new in sorted(wanted.items()):
        try:
            labels[old] = types.labels([(None, new)])
        except BadRecord as fault:
            raise UsageError(f"Cannot --map {old}={new}: {fault}.") from None
    return labels
