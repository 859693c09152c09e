"""What a machine is given and what it returns, and the kinds of machine by name."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from partialab.labels.annotation import Annotation
from partialab.labels.schema import Schema
from partialab.labels.sentence import Sentence
from partialab.plugins import Registry
from partialab.progress import SILENT, Progress

Outcome = Literal["label", "invented", "cut-off", "refused", "invalid", "too-long"]
"""Only ``label`` is a success. After any other outcome, text without a span is unknown."""


@dataclass(frozen=True, kw_only=True)
class Task:
    """What a project tells a machine about its task."""

    schema: Schema
    descriptions: Mapping[str, str] = field(default_factory=dict)
    guidelines: str = ""
    examples: Sequence[Sentence] = ()
    """Sentences that people labelled in full, with one annotation each. None of them is scored."""

    folder: Path = Path()
    """The project's folder. Paths in a machine's options are absolute, or relative to it."""

    device: str = "auto"
    progress: Progress = SILENT


class Job(NamedTuple):
    """A sentence, and the names of the runs that have no answer for it yet."""

    sentence: Sentence
    runs: Sequence[str]


@dataclass(frozen=True)
class Answer:
    """One run's answer about one sentence. A failed answer may still have some of the spans."""

    sentence: Sentence
    run: str
    outcome: Outcome
    annotation: Annotation | None
    input_tokens: int = 0
    output_tokens: int = 0
    price: float = 0.0


class Estimate(NamedTuple):
    """The expected size and price of some jobs."""

    input_tokens: int = 0
    output_tokens: int = 0
    price: float = 0.0


class Machine(Protocol):
    """An annotator whose answers are votes. Creating one checks its options, and sends nothing."""

    model: str
    version: str
    """Changes with whatever decides the answers, such as the prompt or the list of terms."""

    runs: Sequence[str]
    address: str | None
    """Where it sends the text. None if it works in this process, where answering again is free."""

    def estimate(self, jobs: Iterable[Job]) -> Estimate:
        """What :meth:`label` would use, without doing any of it."""

    def label(self, jobs: Iterable[Job], max_spend: float | None) -> Iterator[Sequence[Answer]]:
        """Yield answers as they arrive, and stop before their price could pass ``max_spend``.

        The jobs come best first. Each batch is stored before the next is requested.
        """


MACHINES: Registry[Callable[[Mapping[str, Any], Task], Machine]] = Registry("machine")
"""Each kind takes a machine's stored options, which are JSON values, and the task."""
