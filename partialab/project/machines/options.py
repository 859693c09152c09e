"""A machine's name and options as they are stored: with portable paths, and with no secret."""

import math
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from partialab.errors import PartialabError, UsageError
from partialab.project.models.options import located, portable

_LONGEST_NAME = 64
_SECRET_OPTION = re.compile(r"(.*[_-])?((api)?key|token|secret|password)", re.IGNORECASE)
# Variables are named in capitals or briefly, and keys are long runs of letters and digits.
_VARIABLE = re.compile(r"[A-Z_][A-Z0-9]{0,23}(_[A-Z0-9]{0,23})*|[A-Za-z_]{1,24}")
_KEY_IN_PATH = re.compile(r"\b(sk|gsk|hf|xai)[-_][\w-]{16,}")
_SHORTEST_KEY = 8
_USE_A_VARIABLE = "Put the key in an environment variable, and give that variable's name"


def check_name(name: str) -> None:
    """Refuse a name that could not be typed on a command line, or shown in a table."""
    plain = name.isprintable() and name == name.strip() and not name.startswith("-")
    if not (plain and 0 < len(name) <= _LONGEST_NAME):
        raise UsageError(f"Invalid machine name {name!r}. Use a short name, such as gpt.")


def check_limits(limit: int | None, max_spend: float | None) -> None:
    """Refuse a number of sentences or an amount of money that is not one."""
    if limit is not None and limit < 0:
        raise UsageError(f"Invalid limit {limit}. Give a number of sentences, such as 500.")
    if max_spend is not None and not 0 <= max_spend < math.inf:
        raise UsageError(f"Invalid --max-spend {max_spend:g}. Give an amount, such as 0.50.")


def stored_options(
    project: Path, kind: str, earlier: Mapping[str, Any], given: Mapping[str, Any]
) -> dict[str, Any]:
    """The ``earlier`` options with the ``given`` ones. None keeps one, and ``""`` removes it."""
    new = {key: value for key, value in given.items() if value is not None}
    if kind == "terms" and new.get("file"):
        new["file"] = portable(project, str(Path(new["file"]).expanduser().resolve()))
    if kind == "hf" and new.get("model"):
        new["model"] = portable(project, str(located(str(new["model"]))))
    if isinstance(new.get("prompt"), Path):
        new["prompt"] = _template(new["prompt"])
    options = {key: value for key, value in {**earlier, **new}.items() if value != ""}
    _refuse_secrets(options)
    return options


def _template(file: Path) -> str:
    try:
        text = file.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise PartialabError(f"The prompt in {file} is not UTF-8. Save it as UTF-8.") from None
    if not text.strip():
        raise PartialabError(f"The prompt in {file} is empty. Write it, or use --reset.")
    return text


def _refuse_secrets(options: Mapping[str, Any]) -> None:
    """These messages never repeat the value, since they may end up in a log."""
    for key, value in options.items():
        if _SECRET_OPTION.fullmatch(key) and isinstance(value, str):
            raise UsageError(f"The option {key!r} would store a secret. {_USE_A_VARIABLE}.")
    variable = str(options.get("key_env", "OPENAI_API_KEY"))
    if variable not in os.environ and not _VARIABLE.fullmatch(variable):
        raise UsageError(
            "--key-env takes the name of an environment variable, and this looks like a key. "
            f"{_USE_A_VARIABLE}, as in --key-env OPENAI_API_KEY."
        )
    url, key = str(options.get("url", "")), os.environ.get(variable, "")
    try:
        parts = urlsplit(url)
    except ValueError:
        raise UsageError("Invalid --url. Write it as http://localhost:8000/v1.") from None
    has_key = _KEY_IN_PATH.search(parts.path) or (len(key) >= _SHORTEST_KEY and key in parts.path)
    if "@" in url or parts.query or parts.fragment or has_key:
        raise UsageError(
            "The URL is stored, so it cannot have a user name, a password, a key or a query. "
            f"{_USE_A_VARIABLE} to --key-env."
        )
