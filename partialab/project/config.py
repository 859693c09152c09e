"""partialab.toml, the project's settings. It never holds a secret."""

import math
import re
import tomllib
from codecs import BOM_UTF8
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from partialab.atomic import new_file
from partialab.errors import DataError, UsageError
from partialab.labels.schema import Schema
from partialab.labels.segmenter import RULES
from partialab.labels.tokenizers import DEFAULT_TOKENIZER
from partialab.model.settings import DEFAULT_ENCODER

FILE_NAME = "partialab.toml"
FORMAT = 1
_SUGGESTIONS = ("auto", "imported", "model", "none")
_QUEUES = ("auto", "one", "by-kind")

_TEMPLATE = """\
# Settings of a partialab project. docs/projects.md describes every key.
encoder = "{encoder}"
cost_preset = "default"
"""


@dataclass(frozen=True)
class Config:
    """The keys of partialab.toml. ``facets`` are the declared types; imports may bring others."""

    encoder: str = DEFAULT_ENCODER
    language: str | None = None
    tokenizer: str = DEFAULT_TOKENIZER
    cost_preset: str = "default"
    hourly_rate: float | None = None
    holdout_share: float = 0.15
    overlap: float = 0.0
    suggestions: str = "auto"
    title: str | None = None
    guidelines: str = ""
    show_meta: Sequence[str] = ()
    descriptions: Mapping[str, str] = field(default_factory=dict)
    facets: Mapping[str, Sequence[str]] = field(default_factory=dict)
    costs: Mapping[str, Any] = field(default_factory=dict)
    sentences: str | None = None
    queues: str = "auto"
    keep_models: int = 10

    @property
    def declared(self) -> Schema:
        """``facets`` as a schema."""
        return Schema.of(self.facets)


def _is_name(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _is_facets(value: Any) -> bool:
    return isinstance(value, dict) and all(
        _is_name(name) and isinstance(types, list) and all(map(_is_name, types))
        for name, types in value.items()
    )


_RULES = {
    "encoder": (_is_name, "a model's name or folder, in quotes"),
    "language": (_is_name, 'a code such as "en"'),
    "tokenizer": (_is_name, 'a name that `partialab plugins` lists, such as "whitespace"'),
    "sentences": (lambda v: v in [*RULES], " or ".join(f'"{rule}"' for rule in RULES)),
    "cost_preset": (_is_name, "a preset's name, in quotes"),
    "hourly_rate": (lambda v: type(v) in (int, float) and 0 < v < math.inf, "a positive number"),
    "holdout_share": (lambda v: type(v) in (int, float) and 0 <= v < 1, "from 0 to under 1"),
    "overlap": (lambda v: type(v) in (int, float) and 0 <= v <= 1, "a share from 0 to 1"),
    "suggestions": (lambda v: v in _SUGGESTIONS, " or ".join(f'"{v}"' for v in _SUGGESTIONS)),
    "queues": (lambda v: v in _QUEUES, " or ".join(f'"{v}"' for v in _QUEUES)),
    "keep_models": (lambda v: type(v) is int and v >= 0, "a whole number, 0 or more"),
    "title": (_is_name, "a name, in quotes"),
    "guidelines": (lambda v: isinstance(v, str), "text, in quotes or triple quotes"),
    "show_meta": (
        lambda v: isinstance(v, list) and all(map(_is_name, v)),
        'a list of keys of meta, such as ["stars"]',
    ),
    "descriptions": (
        lambda v: isinstance(v, dict) and all(isinstance(text, str) for text in v.values()),
        'a table of a text for each type, such as positive = "The writer likes it."',
    ),
    "facets": (_is_facets, 'a table of lists of names, such as label = ["positive", "negative"]'),
    "costs": (lambda v: isinstance(v, dict), "tables named [costs.NAME]"),
}


def is_blank(folder: Path) -> bool:
    """Whether the folder's partialab.toml is missing, or holds nothing but whitespace."""
    return not _content(folder).strip()


def was_generated(folder: Path) -> bool:
    """Whether partialab has written this partialab.toml. A user's own has no ``format``."""
    return bool(re.search(rb"^\s*format\s*=", _content(folder), re.MULTILINE))


def _content(folder: Path) -> bytes:
    path = folder / FILE_NAME
    return path.read_bytes().removeprefix(BOM_UTF8) if path.is_file() else b""


def read_config(folder: Path) -> Config:
    """The folder's settings, or the defaults if it has no partialab.toml."""
    path = folder / FILE_NAME
    if not path.is_file():
        return Config()
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise DataError(str(path), None, f"this is not valid UTF-8 TOML: {error}.") from None
    if values.pop("format", FORMAT) != FORMAT:
        raise DataError(str(path), None, "its format is from a newer release. Upgrade partialab.")
    for key, value in values.items():
        if key not in _RULES:
            raise DataError(str(path), None, f"unknown setting {key!r}. Use {', '.join(_RULES)}.")
        fits, wanted = _RULES[key]
        if not fits(value):
            raise DataError(str(path), None, f"{key} must be {wanted}, not {value!r}.")
    return Config(**values)


def begin_config(folder: Path, encoder: str = DEFAULT_ENCODER) -> None:
    """Write the default settings as a user would, for a project that has no database yet."""
    with new_file(folder / FILE_NAME) as stream:
        stream.write(_TEMPLATE.format(encoder=encoder))


def write_config(folder: Path, facets: Mapping[str, Sequence[str]], **values: str | None) -> None:
    """Create partialab.toml, or add types and set values in it, keeping the user's comments."""
    import tomlkit

    if not _is_facets({name: list(types) for name, types in facets.items()}):
        raise UsageError("A facet or a type has an empty name. Write --types a,b.")
    path = folder / FILE_NAME
    declared = read_config(folder).declared.extended(Schema.of(facets).pairs())
    template = _TEMPLATE.format(encoder=DEFAULT_ENCODER)
    document = tomlkit.parse(template if is_blank(folder) else path.read_text("utf-8-sig"))
    document.setdefault("format", FORMAT)
    document.update({key: value for key, value in values.items() if value})
    if facets:
        document.setdefault("facets", tomlkit.table()).update(declared.as_dict())
    with new_file(path) as stream:
        stream.write(tomlkit.dumps(document))


def rename_in_config(folder: Path, facet: str, old: str, new: str | None) -> None:
    """Rename a type in partialab.toml, where it is declared or described. None removes it."""
    import tomlkit

    path, declared = folder / FILE_NAME, read_config(folder).declared
    if not path.is_file():
        return
    document: Any = tomlkit.parse(path.read_text(encoding="utf-8-sig"))
    if old in (names := declared.as_dict().get(facet, [])):
        renamed = (new if name == old else name for name in names if name != new)
        document["facets"][facet] = [name for name in renamed if name]
    described = document.get("descriptions", {})
    if (text := described.pop(f"{facet}.{old}", None)) is not None and new:
        described[f"{facet}.{new}"] = text
    if old in described and new not in described:
        shared = any(name == old and home != facet for home, name in declared.pairs())
        text = described[old] if shared else described.pop(old)
        if new:
            described[new] = text
    with new_file(path) as stream:
        stream.write(tomlkit.dumps(document))
