"""Durations, counts and users' text, formatted for messages."""

import re
import shlex
from collections.abc import Mapping
from typing import Any


def duration(seconds: float) -> str:
    """Format a duration, as in ``40 s``, ``12 min`` or ``2.5 h``."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 600:
        return f"{seconds / 60:.1f} min"
    return f"{seconds / 60:.0f} min" if seconds < 3600 else f"{seconds / 3600:.1f} h"


def counted(count: int, noun: str) -> str:
    """Format a count with its noun, as in ``1 span`` or ``1,200 spans``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def texts(documents: int, sentences: int) -> str:
    """Format an amount of text, as in ``2 documents (9 sentences)``, or else ``2 sentences``."""
    amount = counted(sentences, "sentence")
    return amount if documents >= sentences else f"{counted(documents, 'document')} ({amount})"


def tally(counts: Mapping[str, int]) -> str:
    """Format the counts that are not zero, as in ``3 full, 1 type``."""
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count) or "none"


def split_name(split: str | None) -> str | None:
    """The name of a split in a sentence. The stored name ``holdout`` is written ``held-out``."""
    return "held-out" if split == "holdout" else split


def score_text(scores: Mapping[str, Any] | None, scored_on: str | None) -> str:
    """Scores as a phrase: F1, its interval, and how much text is behind it."""
    split = split_name(scored_on)
    if not (scores and scores["support"]):
        if scores and scores.get("sentence_level", {}).get("support"):
            return f"sentence F1 {scores['sentence_f1']:.3f} on the {split} sentences"
        if scores and scores["segmentation_f1"]:
            return f"F1 {scores['segmentation_f1']:.3f} for boundaries on the {split} sentences"
        return "no score yet"
    low, high = scores["f1_interval"]
    amount, documents = counted(scores["sentences"], f"{split} sentence"), scores.get("documents")
    if documents and (scored_on == "holdout" or documents < scores["sentences"]):
        amount += f" from {counted(documents, 'document')}"
    if shared := scores.get("shared_documents"):
        amount += f", {shared:,} of them shared with training, so new documents may score lower"
    return f"F1 {scores['f1']:.3f} (95% interval {low:.2f} to {high:.2f}) on {amount}"


def shell_word(text: str) -> str:
    """A name as it must be typed in a command that a message suggests."""
    return text if re.fullmatch(r"\w[\w-]*", text) else shlex.quote(text)


_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(value: object) -> str:
    """``value`` as text, with control characters escaped."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], str(value))
