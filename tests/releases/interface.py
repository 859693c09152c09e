"""Describe the package's interface as JSON values, and list what one description lacks of another.

This module imports partialab only inside its functions, so that it can describe another release.
"""

import csv
import dis
import inspect
import io
import json
import re
import shlex
import sqlite3
import tomllib
from contextlib import closing, redirect_stderr, redirect_stdout
from pathlib import Path

import typer

HOME = Path(__file__).parent.resolve()
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")

# The keys of these JSON objects are data, such as a file's name or a kind that a policy chose.
KEYED_BY_DATA = re.compile(
    r"\.(files|links|projects|open_questions|open_by_kind|left_out|per_type)$"
    r"|\.(failures|reliability)$"
    r"|\.policies\.\w+\.(questions|spent)\[\]$"
)


def parameters(function):
    """The name, kind and default of each parameter. A required one has no third item."""
    found = []
    for each in inspect.signature(function).parameters.values():
        default = [] if each.default is each.empty else [_literal(each.default)]
        found.append([each.name, each.kind.name, *default])
    return found


def _literal(value):
    plain = str | int | float | tuple | list | Path | None
    return (
        repr(str(value) if isinstance(value, Path) else value) if isinstance(value, plain) else ""
    )


def own_bases(cls):
    """A class and its bases, without those of other packages."""
    return [base for base in cls.__mro__ if base.__module__.startswith("partialab.")]


def members(cls):
    """A class's public methods with their parameters, and its other attributes with None."""
    names = set()
    for base in own_bases(cls):
        names |= {*vars(base), *inspect.get_annotations(base)}
        names |= _assigned(base)
    found = {}
    for name in sorted(name for name in names if not name.startswith("_")):
        member = getattr(cls, name, None)
        is_method = inspect.isfunction(member) or inspect.ismethod(member)
        found[name] = parameters(member) if is_method else None
    return found


def _assigned(cls):
    """The attributes that a class's constructor sets."""
    code = getattr(vars(cls).get("__init__"), "__code__", None)
    instructions = dis.get_instructions(code) if code else ()
    return {each.argval for each in instructions if each.opname == "STORE_ATTR"}


def describe(thing):
    """What a caller relies on: the parameters under ``()``, and a class's members by name."""
    if inspect.isclass(thing):
        makes = any("__init__" in vars(b) or "__new__" in vars(b) for b in own_bases(thing))
        constructed = makes and not getattr(thing, "_is_protocol", False)
        return {"()": parameters(thing) if constructed else None, **members(thing)}
    if inspect.isroutine(thing):
        return {"()": parameters(thing)}
    # Readers and writers are modules or objects.
    methods = ("recognises", "read", "write")
    return {name: parameters(getattr(thing, name)) for name in methods if hasattr(thing, name)}


def broken_calls(old, new):
    """Why a call that fitted the ``old`` parameters may not fit the ``new`` ones."""
    if old is None or new is None:
        return [] if old is new else ["changed between a method and an attribute"]
    found, now = [], {name: (kind, default) for name, kind, *default in new}
    order = [name for name, kind, *_ in new if kind in POSITIONAL]
    for position, (name, kind, *default) in enumerate(old):
        if name.startswith("_"):
            continue
        if kind.startswith("VAR_"):
            if kind not in [each[1] for each in new]:
                found.append(f"no longer takes *{name}")
        elif name not in now:
            found.append(f"no longer takes {name}")
        elif kind in POSITIONAL and order[position : position + 1] != [name]:
            found.append(f"no longer takes {name} in position {position}")
        elif now[name][0] not in (kind, "POSITIONAL_OR_KEYWORD"):
            found.append(f"no longer takes {name} as a keyword")
        elif default and default != now[name][1]:
            found.append(f"changed the default of {name} from {default} to {now[name][1]}")
    known = {each[0] for each in old}
    required = (name for name, kind, *default in new if not (default or kind.startswith("VAR_")))
    return found + [f"now requires {name}" for name in required if name not in known]


def entry_points(checkout):
    """The target of every script and entry point of the package and its plugins."""
    found = {}
    for path in [checkout / "pyproject.toml", *sorted(checkout.glob("plugins/*/pyproject.toml"))]:
        project = tomllib.loads(path.read_text("utf-8"))["project"]
        groups = {"scripts": project.get("scripts", {}), **project.get("entry-points", {})}
        for group, targets in groups.items():
            found |= {f"{project['name']} {group} {name}": to for name, to in targets.items()}
    return found


def flags(command=None, name="partialab"):
    """Every command, and each of its flags and arguments with what it takes."""
    from partialab.cli import app

    command = command or typer.main.get_command(app)
    found, position = {name: {}}, 0
    for each in command.params:
        if each.param_type_name == "argument":
            spellings = [f"<argument {(position := position + 1)}>"]
        else:
            spellings = [*each.opts, *each.secondary_opts]
        for spelling in spellings:
            found[f"{name} {spelling}"] = {
                "takes_value": not getattr(each, "is_flag", False),
                "many": each.multiple or each.nargs == -1,
                "required": each.required,
                "default": _literal(each.default),
            }
    for word, child in getattr(command, "commands", {}).items():
        found |= flags(child, f"{name} {word}")
    return found


def name_encoder(name):
    """Set the encoder of the trainings in ./partialab.db.

    A project names the encoder's folder in full, and retrains if that name is not today's.
    """
    with closing(sqlite3.connect("partialab.db", isolation_level=None)) as database:
        update = "UPDATE trainings SET summary = json_set(summary, '$.encoder', ?)"
        database.execute(update, [str(name)])


def run(line):
    """What a command line prints with ``--json``. It must succeed."""
    from partialab.cli import main

    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as errors:
        try:
            main([*shlex.split(line), "--json"])
        except SystemExit as stop:
            assert not stop.code, f"partialab {line}: {errors.getvalue()}{out.getvalue()}"
    return json.loads(out.getvalue())


def keys(value, path=""):
    """The path of every key in a JSON value, with the types that were found there."""
    found = {path: [] if value is None else [_TYPES[type(value)]]}
    children = []
    if isinstance(value, dict):
        any_key = KEYED_BY_DATA.search(path)
        children = [(f"{path}.{'*' if any_key else key}", each) for key, each in value.items()]
    elif isinstance(value, list):
        children = [(f"{path}[]", each) for each in value]
    for below, child in children:
        for key, types in keys(child, below).items():
            found[key] = sorted({*found.get(key, ()), *types})
    return found


_TYPES = {dict: "object", list: "list", str: "string", bool: "bool", int: "number", float: "number"}


def keys_of(step):
    """The keys that a command line prints. The step ``read FILE`` gives the keys of a file."""
    if not step.startswith("read "):
        return keys(run(step))
    path = Path(step.removeprefix("read "))
    with path.open(encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            # A program may find a column by its position.
            return {f"{at} {name}": [] for at, name in enumerate(next(csv.reader(file)))}
        return keys(list(map(json.loads, file)) if path.suffix == ".jsonl" else json.load(file))


def lost_keys(old, new):
    """The keys that are gone, or that hold another type of value."""
    return [
        f"{key} was {types} and is {new.get(key, 'missing')}"
        for key, types in old.items()
        if key not in new or (types and not set(types) & set(new[key]))
    ]


def records_of(path):
    """What a file holds, as the native records that a new project would export."""
    from partialab import Project

    project = Project.create(f"read-{path.name}", types=["positive", "negative"])
    project.import_files(path)
    return exported(project)


def exported(project):
    project.export(stream := io.StringIO())
    records = (json.loads(line) for line in stream.getvalue().split("\n") if line)
    return [without_marks(record) for record in records]


def without_marks(record):
    """An exported record without the keys that say how it was used, rather than what it is."""
    kept = {k: v for k, v in record.items() if k not in ("export_checksum", "held_out")}
    if "sentences" in kept:
        kept["sentences"] = [without_marks(each) for each in kept["sentences"]]
    return kept


def predictions(model, texts):
    """The spans that a saved model finds, each with its text's number, and their scores."""
    from partialab import Tagger

    found = Tagger.load(model, device="cpu").predict(texts)
    spans = [(number, span) for number, each in enumerate(found) for span in each.spans]
    return {
        "spans": [[number, span.start, span.end, dict(span.label)] for number, span in spans],
        "scores": [round(span.score, 5) for _, span in spans],
    }
