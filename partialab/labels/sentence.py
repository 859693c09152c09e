"""Records, which are texts as they occur in files, and sentences, which a model works on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self, get_args

from partialab.labels.annotation import Annotation
from partialab.labels.tokenizers import tokens_of
from partialab.labels.tokens import Tokens, split_at

Split = Literal["pool", "dev", "test", "transfer"]
SPLITS: tuple[Split, ...] = get_args(Split)
"""``transfer`` is text from another task. It is never asked about or scored, and it trains only
the modules of the facets that it has labels for."""


class Piece(NamedTuple):
    """Where a sentence was in the longer text, named by ``whole``, that it was split from."""

    whole: str
    start: int
    before: str
    """The whitespace between the previous sentence and this one."""

    after: str | None = None
    """The whitespace at the end of the text. It is None for all but the last sentence."""

    continued: bool = False
    """Whether a span runs from the previous sentence into this one. Each holds its own part."""

    continues: bool = False
    """Whether a span runs from this sentence into the next."""


class Part(NamedTuple):
    """A sentence of a longer text. Its own ``annotations``, if any, have offsets into that text."""

    start: int
    end: int
    annotations: tuple[Annotation, ...] | None = None
    held_out: bool = False
    edited: bool = False


@dataclass(frozen=True)
class Record:
    """A document or one of its sentences, as readers return it and writers take it.

    ``tokens`` is set only if the source came tokenised. ``offset`` is where the text starts in
    its ``document``. ``extra`` holds the keys of a native record that partialab does not use, so
    that they survive a round trip. ``line`` is used in error messages.
    """

    text: str
    annotations: tuple[Annotation, ...] = ()
    id: str | int | None = None
    document: str | None = None
    offset: int | None = None
    meta: Any = None
    tokens: Tokens | None = None
    split: Split | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)
    line: int | None = field(default=None, compare=False)
    piece: Piece | None = None
    parts: tuple[Part, ...] = ()
    """The sentences, if this is a longer text."""

    predicted: Annotation | None = None
    """All the spans according to a model. They are written to files, but never stored."""

    fingerprint: str | None = field(default=None, compare=False)
    """A hash of the document's content, if ``document`` was only derived from a file name."""

    held_out: bool = False
    """Whether the project keeps it, or one of its ``parts``, out of training to score models."""

    edited: bool | None = field(default=None, compare=False)
    """For a record of a project's export, whether its labels were changed in the file."""

    sourced: bool = field(default=False, compare=False)
    """Whether it is written among guesses, so that each span should say where it is from."""

    scored_elsewhere: bool = field(default=False, compare=False)
    """Whether it is a pool sentence that copies a dev, test or held-out one."""

    @property
    def metadata(self) -> dict[str, Any]:
        """The user's own values by name, from ``meta`` and ``extra``."""
        own = {key: value for key, value in self.extra.items() if key != "tokens"}
        if isinstance(self.meta, dict):
            return own | self.meta
        return own if self.meta is None else own | {"meta": self.meta}

    @property
    def all_meta(self) -> Any:
        """``meta``, with the keys of ``extra`` too, for a format that has one place for both."""
        return self.metadata if self.extra.keys() - {"tokens"} else self.meta


class Vote(NamedTuple):
    """What one run of a machine says about a sentence. It may be wrong."""

    machine: str
    run: str
    annotation: Annotation

    @property
    def stands_alone(self) -> bool:
        """False if it failed or only names types: then its unmarked words may well hold spans."""
        said = self.annotation
        return (said.complete or said.kind == "spans") and not said.labels


@dataclass(frozen=True)
class Sentence:
    """A distinct text with its tokens, its annotations by people and its votes by machines."""

    text: str
    tokens: Tokens
    annotations: tuple[Annotation, ...] = ()
    id: int | None = field(default=None, compare=False)
    """Its row in the database, if it was loaded from there."""

    votes: tuple[Vote, ...] = field(default=(), compare=False)
    """They never change the tokens."""

    implied: tuple[Annotation, ...] = field(default=(), compare=False)
    """What rules about terms say. It is weaker than ``annotations``: see ``implied_lattice``."""

    @classmethod
    def of(
        cls, text: str, annotations: tuple[Annotation, ...] = (), tokens: Tokens | None = None
    ) -> Self:
        """Tokenise ``text`` unless ``tokens`` are given, then split the tokens that a span cuts.

        Pass no annotations for text that will be scored: the splits would reveal gold boundaries.
        It uses the active tokenizer: see :mod:`partialab.labels.tokenizers`.
        """
        cuts = (
            offset
            for annotation in annotations
            for span in annotation.spans
            for offset in (span.start, span.end)
        )
        return cls(text, split_at(tokens or tokens_of(text), cuts), tuple(annotations))


def quoted(text: str, width: int = 60) -> str:
    """The start of a text in quotes, to identify a sentence in a message."""
    return repr(text if len(text) <= width else text[: width - 3] + "...")
