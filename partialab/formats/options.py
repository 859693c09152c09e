"""The options that control how a file is read."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass

from partialab.errors import UsageError
from partialab.labels.segmenter import RULES

OFFSETS = ("code-points", "inclusive", "utf-16", "utf-16-inclusive", "bytes", "lf", "composed")
SENTENCES = ("auto", *RULES)
_SEPARATORS = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "bar": "|"}


@dataclass(frozen=True)
class Reading:
    """The command line's reading options, under the same names. None means auto-detect."""

    format: str | None = None
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    text_column: str | None = None
    id_column: str | None = None
    label_columns: Sequence[str] = ()
    default_label: str | None = None
    tag_names: Sequence[str] = ()
    offsets: str | None = None
    sentences: str = "auto"
    empty_is_labelled: bool = False
    keep_predicted: bool = False
    ignore_labels: bool = False
    """Read the texts alone, so that no fault in a label matters. It is set by commands."""

    def __post_init__(self) -> None:
        for option, value, choices in (
            ("--offsets", self.offsets or OFFSETS[0], OFFSETS),
            ("--sentences", self.sentences, SENTENCES),
        ):
            if value not in choices:
                raise UsageError(f"Unknown {option} {value!r}. Choose from {', '.join(choices)}.")
        for name in ("label_columns", "tag_names"):
            given = getattr(self, name) or ()
            object.__setattr__(self, name, (given,) if isinstance(given, str) else tuple(given))
        if self.separator is not None:
            separator = _SEPARATORS.get(self.separator.lower(), self.separator)
            if len(separator) != 1 or separator in '"\r\n\0' or not separator.isascii():
                raise UsageError("--separator must be one ASCII character, or the word tab.")
            object.__setattr__(self, "separator", separator)
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
                codecs.getincrementaldecoder(self.encoding)
            except (LookupError, ValueError):
                advice = "Use a name such as utf-8 or cp1252."
                raise UsageError(f"Unknown encoding {self.encoding!r}. {advice}") from None
