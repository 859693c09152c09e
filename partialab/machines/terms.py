"""A term list as an annotator. It marks its terms, and says nothing about other words."""

import hashlib
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import ahocorasick
from pydantic import Field

from partialab.formats.options import Reading
from partialab.labels.annotation import Annotation, Span, Stretch, without_overlap
from partialab.labels.schema import Label
from partialab.labels.sentence import Sentence, quoted
from partialab.labels.tokens import cuts_word
from partialab.machines.options import Options
from partialab.machines.protocol import Answer, Estimate, Job, Task
from partialab.machines.term_file import read_terms
from partialab.units import counted

_BATCH = 5000
_LONGEST_ACRONYM = 5
_PLAIN_MARKS = str.maketrans("\u2018\u2019\u2010\u2012\u2013\u2212", "''----", "\u00ad\u200b")


class _Options(Options):
    file: Path
    sheet: str | None = Field(default=None, coerce_numbers_to_str=True)
    encoding: str | None = None


class Terms:
    """Finds terms on token edges. Of two that overlap, the longer wins."""

    runs: Sequence[str] = ("run-1",)
    address: str | None = None

    def __init__(self, options: Mapping[str, Any], task: Task) -> None:
        given = _Options.of(options)
        reading = Reading(sheet=given.sheet, encoding=given.encoding)
        self.terms = read_terms(task.folder / given.file, reading, task.schema, task.progress)
        self.model = given.file.name
        self.version = hashlib.sha256(repr(self.terms).encode()).hexdigest()[:12]

    @property
    def summary(self) -> str:
        """What was read, so that a title or a column that was taken for terms is noticed."""
        terms = dict.fromkeys(term for term, _ in self.terms)
        typed = {term for term, label in self.terms if label}
        untyped = [term for term in terms if term not in typed]
        read = f"Read {counted(len(terms), 'term')}, starting with {quoted(next(iter(terms)))}."
        if not typed:
            return f"{read} The list has no types, so it gives boundaries only."
        if untyped:
            return f"{read} Terms with no type: {len(untyped):,}, such as {quoted(untyped[0])}."
        return read

    def estimate(self, jobs: Iterable[Job]) -> Estimate:
        """It uses no tokens and costs nothing."""
        return Estimate()

    def label(self, jobs: Iterable[Job], max_spend: float | None) -> Iterator[Sequence[Answer]]:
        """Yield an answer for every job, even if no term occurs in it."""
        answers = (
            Answer(sentence, run, "label", Annotation("spans", self._spans(sentence)))
            for sentence, runs in jobs
            for run in runs
        )
        while batch := list(islice(answers, _BATCH)):
            yield batch

    @cached_property
    def _automaton(self) -> Any:
        """For each folded term: its length, its labels in any case, and its labels in capitals."""
        automaton = ahocorasick.Automaton()
        for term, label in self.terms:
            if key := _folded(term):
                if key not in automaton:
                    automaton.add_word(key, (len(key), [], []))
                is_acronym = term.isupper() and len(key) <= _LONGEST_ACRONYM
                automaton.get(key)[1 + is_acronym].append(label)
        automaton.make_automaton()
        return automaton

    def _spans(self, sentence: Sentence) -> tuple[Span, ...]:
        # Folding changes lengths, so each token's edges are mapped back to the sentence's offsets.
        text, folded, reached = sentence.text, "", 0
        starts, ends = {}, {}
        for start, end in sentence.tokens:
            if word := _folded(text[start:end]):
                if start > reached and cuts_word(folded[-1:] + word[0], 1):
                    folded += " "
                starts[len(folded)] = start
                folded += word
                ends[len(folded)] = reached = end
        found: dict[Stretch, list[Label]] = {}
        matches = self._automaton.iter(folded) if len(self._automaton) else ()
        for last, (length, any_case, capitals) in matches:
            if last + 1 in ends and last + 1 - length in starts:
                start, end = starts[last + 1 - length], ends[last + 1]
                if labels := capitals if capitals and text[start:end].isupper() else any_case:
                    found[start, end] = labels
        return tuple(
            Span(span.start, span.end, label)
            for span in without_overlap(Span(*place) for place in found)
            for label in dict.fromkeys(filter(None, found[span.start, span.end])) or [()]
        )


@lru_cache(maxsize=1 << 17)
def _folded(text: str) -> str:
    """The text without case or typographic variants, and with spaces only between two words."""
    text = unicodedata.normalize("NFKD", text).casefold().translate(_PLAIN_MARKS)
    folded = ""
    for word in text.replace("i\u0307", "i").split():  # the dot is that of a Turkish capital I
        folded += " " + word if cuts_word(folded[-1:] + word[0], 1) else word
    return folded
