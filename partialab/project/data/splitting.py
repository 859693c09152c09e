"""Deciding whether a project's texts are documents, which are split into sentences."""

from collections.abc import Iterator
from typing import TypeVar

from partialab.labels import documents
from partialab.labels.segmenter import LONG, RULES
from partialab.labels.sentence import Record
from partialab.progress import Progress

_T = TypeVar("_T")

# A larger file is judged by this much of its start, which is held in memory.
_TEXTS, _CHARACTERS = 20_000, 20_000_000


def first_texts(items: Iterator[tuple[Record, _T]]) -> list[tuple[Record, _T]]:
    """Take the records that a file is judged by."""
    taken, size = [], 0
    for item in items:
        taken.append(item)
        size += len(item[0].text)
        if len(taken) == _TEXTS or size > _CHARACTERS:
            break
    return taken


class Splitting:
    """The project's ``rule``, which is None until a file settles it, and what was ``decided``."""

    def __init__(self, rule: str | None, stated: str, progress: Progress) -> None:
        self.rule, self._stated, self._progress = rule, stated, progress
        self.decided: str | None = None
        self._warned = False
        if stated != "auto" and rule is None:
            self._decide(stated, f"as --sentences {stated} asks")

    @property
    def current(self) -> str:
        """The rule for the texts of this import."""
        return self._stated if self._stated != "auto" else self.rule or "long"

    @property
    def is_open(self) -> bool:
        """Whether the next file should be judged."""
        return self._stated == "auto" and self.rule in (None, "long") and not self._warned

    def judge(self, file: str, texts: list[Record]) -> None:
        """Decide from the new texts of a file, or warn if they do not suit the rule."""
        mean = documents.mean_sentences(texts)
        found = f"the texts in {file} have {mean:.1f} sentences on average"
        if self.rule is None and (rule := documents.rule_for(mean)):
            self._decide(rule, f"as {found}")
        elif documents.rule_for(mean) == "split" and any(map(_stays_whole, texts)):
            self._warned = True
            self._progress.warn(
                f"This project splits only texts of over {LONG:,} characters, but {found}. To "
                "split them all, run `partialab undo` and `partialab init --sentences split`, and "
                "import again."
            )

    def finish(self) -> None:
        """Warn if an option made this import differ from the rest of the project."""
        if self._stated not in ("auto", self.rule):
            self._progress.warn(
                f"--sentences {self._stated} applies to this import only. For the project and its "
                f"models, run `partialab init --sentences {self._stated}`."
            )

    def _decide(self, rule: str, reason: str) -> None:
        self.rule = rule
        self.decided = f"{RULES[rule]}, {reason}. Later imports and models will do the same."


def _stays_whole(record: Record) -> bool:
    return not record.parts and len(record.text) <= LONG
