"""The model card: the README that describes a saved model."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import Any

from partialab import __version__
from partialab.labels.segmenter import RULES
from partialab.model.settings import PRESETS
from partialab.units import counted, plain

_FILES_NAMED = 20
_SCORED_ON = {
    "test": "the project's test split",
    "dev": "the project's dev split",
    "holdout": "a random sample of the project's text, labelled in full and held out",
}
_USE = """\
```python
from partialab import Tagger

Tagger.load("this-folder").predict(["Some text."])
```

Or run `partialab predict FILE --model this-folder`."""
_LIMITS = """\
Spans never nest. A span's score estimates the probability that it is exactly right. Like the
figures above, it applies to text that is similar to the training text. The encoder keeps its own
licence."""


def card_of(description: Mapping[str, Any]) -> str:
    """Render the contents of model.json as Markdown. The card quotes no training text."""
    settings, facts, encoder = (description[key] for key in ("settings", "facts", "encoder"))
    path = PurePath(encoder["name"])
    source = f"{path.name if path.is_absolute() else encoder['name']} at {encoder['revision'][:12]}"
    if PRESETS[settings["preset"]].word_vectors:
        source = "word vectors and characters"
    model = [
        ("Preset", settings["preset"]),
        ("Encoder", source),
        *((name.capitalize(), settings[name]) for name in ("architecture", "loss", "seed")),
        *((f"Facet {name}", ", ".join(types)) for name, types in description["facets"].items()),
    ]
    if facts.get("partnered"):
        model.append(("Averaged with", "the fast model in the folder partner"))
    if rule := description.get("sentences"):
        model.append(("Sentences", RULES[rule]))
    data = [
        ("Labelled sentences", facts.get("sentences", "unknown")),
        *((f"Labels of kind {kind}", count) for kind, count in facts.get("kinds", {}).items()),
        ("Sentences of another task", facts.get("transfer_sentences", 0)),
    ]
    if voted := facts.get("voted"):
        machines = dict.fromkeys(each["machine"] for each in facts["reliability"] if each["weight"])
        data.append((f"Sentences labelled by machines ({', '.join(machines)})", voted))
    if files := facts.get("files"):
        more = f", and {len(files) - _FILES_NAMED:,} more" * (len(files) > _FILES_NAMED)
        data.append(("The project's files", ", ".join(files[:_FILES_NAMED]) + more))
    sections = {
        "Model": _table(("Setting", "Value"), model),
        "Data": _table(("What", "Value"), data),
        "Scores": _scores(facts),
        "Limits": _LIMITS,
    }
    body = "".join(f"\n## {title}\n\n{text}\n" for title, text in sections.items())
    return f"# A span tagger\n\nSaved by partialab {__version__}.\n\n{_USE}\n{body}"


def _scores(facts: Mapping[str, Any]) -> str:
    if not (scores := facts.get("scores")):
        return "The model was not scored. Run `partialab evaluate FILE --model this-folder`."
    low, high = scores["f1_interval"]
    rows = [
        (name, *(f"{each[key]:.3f}" for key in ("precision", "recall", "f1")), each["support"])
        for name, each in (*scores["per_type"].items(), ("all types", scores))
    ]
    source = f" from {counted(count, 'document')}" if (count := scores.get("documents")) else ""
    chose = facts["scored_on"] == "dev" and facts.get("curve")
    return (
        f"Exact-span F1 is {scores['f1']:.3f} (95% interval {low:.2f} to {high:.2f}) on "
        f"{scores['sentences']:,} sentences{source}: {_SCORED_ON[facts['scored_on']]}."
        + (" That split chose the best epoch, so the score is optimistic." if chose else "")
        + f"\n\n{_table(('Type', 'Precision', 'Recall', 'F1', 'Gold spans'), rows)}"
    )


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(map(_cell, row))} |" for row in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def _cell(value: object) -> str:
    """Escape a value, because names from users' files must not be read as Markdown or HTML."""
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(plain(value).split()))
