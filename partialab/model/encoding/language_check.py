"""A warning for text that an English-only encoder will not understand."""

import re
from collections.abc import Sequence

from partialab.labels.sentence import Sentence
from partialab.model.encoding.encoder import Encoder, Source
from partialab.model.settings import DEFAULT_ENCODER, INT8
from partialab.progress import Progress

# Common in English, and rare in other languages. They are a fifth of most English text.
_ENGLISH = re.compile(
    r"\b(?:the|and|that|with|this|you|your|it|are|have|has|not|but|from|they|were|for|by|which"
    r"|very|our|there|what|would|been|when|about)\b",
    re.IGNORECASE,
)
_SAMPLE = 500
_MIN_CHARACTERS = 400
# English prose has one in 30 characters, and a list of product names one in 200.
_CHARACTERS_PER_WORD = 300


def clearly_not_english(sentences: Sequence[Sentence]) -> bool:
    """Whether there is enough text to judge, and it has almost no common English words."""
    text = " ".join(each.text[:1000] for each in sentences[:: 1 + len(sentences) // _SAMPLE])
    scarce = len(_ENGLISH.findall(text)) * _CHARACTERS_PER_WORD < len(text)
    return scarce and len(text) >= _MIN_CHARACTERS


def warn_of_language(sentences: Sequence[Sentence], encoder: Source, progress: Progress) -> None:
    """Warn if the text is clearly not English and the encoder is English-only."""
    if not isinstance(encoder, Encoder) or not clearly_not_english(sentences):
        return
    if encoder.name.removesuffix(INT8) == DEFAULT_ENCODER or encoder.english:
        progress.warn(
            f"The text does not look like English, and {encoder.name} knows only English. "
            "Run `partialab init --language CODE` for a multilingual encoder, or choose one "
            "with --encoder."
        )
