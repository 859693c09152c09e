"""Record what a release promises: python -m tests.releases.record CHECKOUT

It builds the release from its checkout, runs it on the project that it saved, and writes the folder
VERSION-interface beside this file. It starts a private Label Studio on loopback.
"""

import ast
import inspect
import json
import os
import re
import shutil
import sqlite3
import sys
import tempfile
import zipfile
from contextlib import chdir, closing, contextmanager, suppress
from dataclasses import replace
from functools import reduce
from pathlib import Path
from pkgutil import resolve_name
from unittest.mock import patch

from hatchling.builders.wheel import WheelBuilder

from tests.releases import interface
from tests.releases.interface import HOME

# Files whose names are public, and scripts whose names need only go on importing.
PUBLISHED = ["README.md", "pyproject.toml", "docs/*.md", "examples/**/*", "plugins/**/*"]
SCRIPTS = ["docs/*.py", "benchmarks/*.py"]
# These are public too, although nothing spells out their paths.
IMPLIED = {
    "Reader": "partialab.formats.protocols",
    "Writer": "partialab.formats.protocols",
    "Reading": "partialab.formats.options",
    "simulate_task": "partialab.simulation.grid",
    "ImportOptions": "partialab.project.data.imports",
    "TrainOptions": "partialab.project.models.options",
}

# Each list of steps runs in order, in a copy of the saved project with the files of `inputs`.
STEPS = {
    "project": [
        "status",
        "imports",
        "plugins",
        "doctor --device cpu",
        "evaluate --device cpu",
        "errors -o errors.html --device cpu",
        "predict new.txt -o predicted.jsonl --device cpu",
        "read predicted.jsonl",
        "export -o completed.jsonl --complete --device cpu",
        "read completed.jsonl",
        "select --budget 2m --device cpu",
        "select --budget 1m --questions focus --device cpu",
        "report --device cpu",
        "import new.txt",
        "encode --device cpu",
        "undo",
        "machine add llm --llm none --url http://127.0.0.1:9/v1 --price 1,2",
        "machine prompt llm",
        "machine run --dry-run",
        "machine remove llm --yes",
        "import gold.jsonl --machine more",
        "machine run",
        "machine list",
        "train --epochs 2 --no-self-training --device cpu",
        "import conflict.jsonl --skip-bad",
        "annotate --budget 1m --to tasks --device cpu",
        "review --top 50 --folds 2 --to tasks --device cpu",
        "models list",
        "models compare previous latest --device cpu",
        "models use previous",
        "find soup",
        "relabel soup --as negative --yes",
        "reask --term soup --to tasks",
        "audit --budget 1m --to tasks",
        "forget 7 --local",
        "types add neutral",
        "types rename neutral mixed",
        "types merge mixed positive --yes",
        "types remove positive --dry-run",
        "-C other init --types a,b",
        "pull",
        "studio status",
        "studio stop",
    ],
    "simulation": [
        "simulate gold.jsonl --test test.jsonl -o runs --policies random --budget 20s --seeds 1"
        " --jobs 1 --encoder encoder --device cpu",
        "read runs/results.csv",
        "read runs/summary.json",
    ],
    "demo": ["demo --encoder ./encoder --seeds 1"],
    "server": [
        "studio start",
        "studio status",
        "studio add-user released@example.org",
        "annotate --budget 1m --device cpu",
        "pull",
        "import conflict.jsonl --skip-bad",
        "review --top 0 --send --device cpu",
    ],
}
MODELS = {
    "paper": {"preset": "paper", "attention": True, "language_models": ["word", "character"]},
    "finetune": {"preset": "finetune", "architecture": "ti"},
}
EXPORTS = {
    "jsonl": "native.jsonl",
    "conll": "columns.conll",
    "label-studio": "label-studio.json",
    "csv": "table.csv",
    "huggingface": "huggingface.jsonl",
    "text": "text.txt",
}


def names_in(checkout, patterns):
    """The dotted names in some files that the release can import."""
    names = set()
    for path in (path for pattern in patterns for path in checkout.glob(pattern)):
        if path.suffix not in (".py", ".md", ".toml"):
            continue
        text = path.read_text("utf-8")
        names |= {name.replace(":", ".") for name in re.findall(r"\bpartialab(?:[.:]\w+)+", text)}
        for module, imported in re.findall(r"from (partialab\b[\w.]*) import (\([^)]*\)|.*)", text):
            names |= {f"{module}.{name}" for name in re.findall(r"\w+", imported)}
    found = {}
    for name in names:
        # Some are entry point groups, or files such as partialab.toml.
        with suppress(AttributeError, ValueError):
            found[name] = resolve_name(name)
    return found


def types_named_by(thing):
    """The package's classes in the annotations of a function, or of a class's public members."""
    owners = [thing] if inspect.isroutine(thing) else []
    for base in interface.own_bases(thing) if inspect.isclass(thing) else ():
        public = [getattr(base, name) for name in vars(base) if not name.startswith("_")]
        methods = [getattr(each, "fget", getattr(each, "func", each)) for each in public]
        owners += [base, *filter(inspect.isroutine, methods)]
    for owner in owners:
        if not getattr(owner, "__module__", "").startswith("partialab."):
            continue
        annotations = [
            str(a) for name, a in inspect.get_annotations(owner).items() if name[0] != "_"
        ]
        scope = scope_of(sys.modules[owner.__module__])
        for first, *rest in (w.split(".") for w in re.findall(r"[\w.]+", " ".join(annotations))):
            found = reduce(lambda at, name: getattr(at, name, None), rest, scope.get(first))
            if inspect.isclass(found) and found.__module__.startswith("partialab."):
                yield found


def scope_of(module):
    """A module's names, with those that it imports only for type checkers."""
    scope = dict(vars(module))
    for node in ast.parse(inspect.getsource(module)).body:
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            exec(compile(ast.Module(node.body, []), module.__file__, "exec"), scope)
    return scope


def python_interface(checkout):
    """Every public name with its description, and so the types that those take and return."""
    implied = [f"{module}.{name}" for name, module in IMPLIED.items()]
    waiting = ["partialab", *names_in(checkout, PUBLISHED), *implied]
    found = {}
    while waiting:
        if (name := waiting.pop()) not in found:
            found[name] = interface.describe(thing := resolve_name(name))
            waiting += [f"{name}.{each}" for each in getattr(thing, "__all__", ())]
            waiting += [f"{each.__module__}.{each.__name__}" for each in types_named_by(thing)]
            if inspect.isclass(thing) or inspect.isfunction(thing):
                waiting.append(f"{thing.__module__}.{thing.__name__}")
    return dict(sorted(({name: {} for name in names_in(checkout, SCRIPTS)} | found).items()))


def record_inputs(folder):
    from tests.reviews import reviews, write_jsonl

    folder.mkdir()
    texts = [record["text"] for record in reviews(110)[90:]]
    (folder / "new.txt").write_text("".join(text + "\n" for text in texts))
    write_jsonl(folder / "gold.jsonl", reviews(12))
    write_jsonl(folder / "test.jsonl", reviews(18)[12:])
    labelled = next(record for record in reviews(50) if record["spans"])
    bad = {"text": "too short", "spans": [{"start": 0, "end": 99, "label": "positive"}]}
    write_jsonl(folder / "conflict.jsonl", [{"text": labelled["text"], "spans": []}, bad])


def record_keys(group):
    from partialab.studio.addresses import free_port
    from partialab.studio.server import PrivateServer

    try:
        if group == "server":
            PrivateServer().start(port=free_port())
        return {step: interface.keys_of(step) for step in STEPS[group]}
    finally:
        PrivateServer().stop()


def record_questions(folder):
    """The database with open questions of every kind, answers to them, and what those leave."""
    from partialab import Project
    from partialab.labels.questions import QUESTION_KINDS
    from tests.offline_team import Desk
    from tests.studio_fixtures import GOLD, right_answer

    folder.mkdir()
    desk = Desk(project := Project.open("."))
    project.import_files("new.txt")
    waiting = desk.ask("1s", device="cpu")
    for kind in QUESTION_KINDS:
        budget = sum(asked.question.seconds for asked in waiting) + 20
        waiting = desk.ask(budget, questions=[kind], device="cpu")
    answerable = [asked for asked in waiting if asked.question.text in GOLD]
    assert {asked.question.kind for asked in answerable} == set(QUESTION_KINDS)
    copy_database(folder / "partialab.db")
    for asked in answerable:
        desk.answer(asked, right_answer(asked.question))
    save(folder / "tasks.json", [desk.task(asked) for asked in waiting])
    save(folder / "answers.json", json.loads(desk.export().read_text("utf-8")))
    printed = interface.run(f"import '{folder / 'answers.json'}'")
    left = {
        "records": interface.exported(project),
        "open": project.status().as_dict()["open_questions"],
    }
    save(folder / "answered.json", {"keys": interface.keys(printed), **left})


def copy_database(target):
    """Copy ./partialab.db without the scratch folder's name."""
    interface.name_encoder("encoder")
    with closing(sqlite3.connect("partialab.db", isolation_level=None)) as connection:
        connection.execute(
            "UPDATE imports SET files = replace(files, ?, '')", [f"{Path.cwd()}{os.sep}"]
        )
        connection.execute("UPDATE trainings SET summary = json_remove(summary, '$.project')")
        connection.execute("VACUUM INTO ?", [str(target)])


def record_models(folder):
    """A model of each other preset, and what these and the project's own model predict."""
    from partialab import Project
    from partialab.model.settings import Settings

    texts = Path("new.txt").read_text().splitlines()
    found = {"latest": interface.predictions("models/latest", texts)}
    sized = Settings.sized
    # A narrow network keeps the files small, and learns enough only at a high rate.
    small = {"width": 8, "dropout": 0.01, "optimiser": "adamw", "learning_rate": 0.01}
    with patch.object(Settings, "sized", lambda *given: replace(sized(*given), **small)):
        for name, options in MODELS.items():
            model = Project.open(".").train(epochs=20, device="cpu", **options).model
            description = shutil.copytree(model, folder / name) / "model.json"
            for path in (description, description.with_name("README.md")):
                path.write_text(
                    path.read_text("utf-8").replace(f"{Path.cwd()}{os.sep}", ""), "utf-8"
                )
            found[name] = interface.predictions(folder / name, texts)
    assert all(each["spans"] for each in found.values())
    save(folder / "predictions.json", found)


def record_exports(folder):
    """A few records of every kind in every format, and what the release reads back from each."""
    from partialab import Project
    from tests.reviews import write_jsonl

    folder.mkdir()
    records = interface.exported(Project.open("."))
    project = Project.create("few", types=["positive", "negative"])
    project.import_files(write_jsonl(Path("few.jsonl"), records[:-4:4] + records[-4:]))
    for name, file in EXPORTS.items():
        project.export(folder / file, output_format=name)
    save(folder / "records.json", {f: interface.records_of(folder / f) for f in EXPORTS.values()})


def save(path, value, levels=2):
    """Write JSON with a line for each item of the top levels, so that it can be read."""

    def lines(value, indent):
        if isinstance(value, dict) and value and len(indent) < levels:
            items = [
                f"{indent} {json.dumps(k)}: {lines(v, indent + ' ')}" for k, v in value.items()
            ]
            return "{\n" + ",\n".join(items) + f"\n{indent}}}"
        if (
            isinstance(value, list)
            and value
            and isinstance(value[0], dict)
            and len(indent) < levels
        ):
            items = [f"{indent} {json.dumps(each, ensure_ascii=False)}" for each in value]
            return "[\n" + ",\n".join(items) + f"\n{indent}]"
        return json.dumps(value, ensure_ascii=False)

    path.write_text(lines(value, "") + "\n", "utf-8")


def record(checkout, saved_project, folder, work):
    @contextmanager
    def in_a_copy(name):
        with chdir(shutil.copytree(saved_project, work / name / "project")):
            shutil.copytree(folder / "inputs", ".", dirs_exist_ok=True)
            interface.name_encoder(Path("encoder").resolve())
            yield

    folder.mkdir()
    save(folder / "python.json", python_interface(checkout))
    save(folder / "entry-points.json", interface.entry_points(checkout))
    save(folder / "flags.json", interface.flags(), levels=1)
    ignored = shutil.ignore_patterns("__pycache__", "README.md")
    shutil.copytree(checkout / "examples/custom-policy", folder / "custom-policy", ignore=ignored)
    record_inputs(folder / "inputs")
    for name, part in (
        ("questions", record_questions),
        ("models", record_models),
        ("exports", record_exports),
    ):
        with in_a_copy(name):
            part(folder / name)
    for group in STEPS:
        with in_a_copy(group):
            save(folder / f"keys-{group}.json", record_keys(group))
    for path in folder.rglob("*"):
        assert path.is_dir() or str(work).encode() not in path.read_bytes(), path


def main(checkout):
    for name in ("PARTIALAB_DB", "LABEL_STUDIO_URL", "LABEL_STUDIO_API_KEY"):
        os.environ.pop(name, None)
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch).resolve()
        os.environ["PARTIALAB_STUDIO_HOME"] = str(work / "studio")
        (wheel,) = WheelBuilder(str(checkout)).build(directory=scratch, versions=["standard"])
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(work / "site")
        # From here on, partialab, its entry points and the tests' fixtures are the release's.
        sys.path[:0] = [str(work / "site"), str(checkout)]
        from partialab import __version__

        target = HOME / f"{__version__}-interface"
        if target.exists():
            sys.exit(f"{target} exists. Raise the version, or delete it if it was never released.")
        record(checkout, HOME / __version__, work / "recorded", work)
        shutil.copytree(work / "recorded", target)
    print(f"Wrote {target}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
