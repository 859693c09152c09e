"""Save a small project as this release writes it, in a folder named after the release.

Run `make release-project` when the database, the settings or the model get a new format, and keep
the folders of earlier releases. The text is made up, and its labels are generated.
"""

import json
import os
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from partialab import Project, Tagger, __version__
from partialab.model.fingerprints import model_fingerprint
from tests.offline_team import Desk
from tests.releases.interface import exported
from tests.reviews import DISHES, reviews, write_jsonl
from tests.studio_fixtures import configure, questions_of, right_answer
from tests.tiny_bert import save_tiny_bert

HOME = Path(__file__).parent
TEXTS = ["the soup was great and the cake was awful.", "we came late and the green curry was cold."]
COLUMNS = "-DOCSTART- O\n\nthe O\ntea B-positive\nwas O\nlovely O\n"


def observed(project):
    """What a user sees of a project, and every later release must show too."""
    status = project.status().as_dict()
    guesses = Tagger.load(project.folder / "models" / "latest", device="cpu").predict(TEXTS)
    wanted = ("name", "kind", "options", "runs", "answered", "failed", "f1")
    machines = [{key: each[key] for key in wanted} for each in status["machines"]]
    return ({"machines": machines} if machines else {}) | {
        "records": exported(project),
        "status": {key: status[key] for key in ("sentences", "spans", "kinds", "open_questions")},
        "spans": [[[s.start, s.end, dict(s.label)] for s in guess.spans] for guess in guesses],
        "f1": round(project.evaluate(device="cpu").f1, 3),
    }


def build(work):
    """A project with every kind of label, documents, suggestions, answers, votes and a model."""
    save_tiny_bert(encoder := work / "project" / "encoder")
    project = Project.create(work / "project", types=["positive", "negative"], encoder=str(encoder))
    records = reviews(90)
    for name, part, options in (
        ("full", records[:50], {}),
        ("test", records[50:60], {"split": "test"}),
        ("pool", records[60:70], {"suggestions": True}),
        ("segmentation", records[70:75], {"kind": "segmentation"}),
        ("type", records[75:80], {"kind": "type"}),
        ("spans", records[80:85], {"kind": "spans"}),
        ("sentence", records[85:], {"kind": "sentence"}),
    ):
        project.import_files(write_jsonl(work / f"{name}.jsonl", part), **options)
    desk = Desk(project)
    for asked in desk.ask("1m", questions=["full"])[:2]:
        desk.answer(asked, right_answer(asked.question))
    project.import_files(desk.export())
    long = {"id": 7, "text": "It rained 🍜.\n\nThey left early.\n", "meta": {"stars": 2}}
    project.import_files(write_jsonl(work / "long.jsonl", [long]), sentences="split")
    across = {"id": 7, "spans": [{"start": 3, "end": 18, "label": "negative"}], "meta": {"a": 1}}
    project.import_files(write_jsonl(work / "across.jsonl", [across]))
    (work / "columns.conll").write_text(COLUMNS)
    project.import_files(work / "columns.conll")
    add_machines(project, work, records)
    change_labels(project, desk)
    project.train(device="cpu")
    return project


def change_labels(project, desk):
    """New guidelines, a relabel, a merged type, and an audit with one answer."""
    configure(project.folder, 'guidelines = "Mark each dish."')
    project.add_types(["mixed"], already_sought=True)
    project.relabel("rained", "mixed")
    project.merge_types("mixed", "negative")
    project.audit("10s", to=desk.folder)
    (asked,) = [each for each in questions_of(project.folder) if each.purpose == "audit"]
    desk.answer(asked, [])
    project.import_files(desk.export())


def add_machines(project, work, records):
    """A file of two runs, one of whose answers is later replaced, and a term list that has run."""
    answers = [
        {
            "text": each["text"],
            "annotations": [{"annotator": run, "spans": each["spans"]} for run in ("one", "two")],
        }
        for each in records[45:70]
    ]
    project.import_files(write_jsonl(work / "answers.jsonl", answers), machine="recorded")
    answers[-1]["annotations"][0]["spans"] = [{"text": "unheard of", "label": "positive"}]
    project.import_files(write_jsonl(work / "again.jsonl", answers[-1:]), machine="recorded")
    (terms := project.folder / "dishes.txt").write_text("\n".join(DISHES[:4]) + "\n")
    project.add_machine("dishes", terms=terms)
    project.run_machines()


def make_relative(folder):
    """Take the scratch folder's name out of every path that the project has recorded."""
    prefixes = f"{folder}{os.sep}", f"{folder.parent}{os.sep}"
    models = [folder / "models" / "latest", *folder.glob("models/kept/*")]
    for path in (folder / "partialab.toml", *(each / "model.json" for each in models)):
        path.write_text(path.read_text("utf-8").replace(prefixes[0], ""), "utf-8")
    with closing(sqlite3.connect(folder / "partialab.db", isolation_level=None)) as database:
        for prefix in prefixes:
            database.execute("UPDATE imports SET files = replace(files, ?, '')", [prefix])
            database.execute("UPDATE trainings SET summary = replace(summary, ?, '')", [prefix])
        update = "UPDATE trainings SET summary = json_set(summary, '$.fingerprint', json(?))"
        for model in models:  # the first sets every row
            values = [json.dumps(model_fingerprint(model)), model.name]
            database.execute(f"{update} WHERE ? IN ('latest', CAST(id AS TEXT))", values)
        database.execute("VACUUM")
    shutil.rmtree(folder / ".cache")
    for path in folder.rglob("*"):
        assert path.is_dir() or prefixes[1].encode() not in path.read_bytes(), path


def main():
    if (target := HOME / __version__).exists():
        sys.exit(f"{target} exists. Raise the version, or delete it if it was never released.")
    os.environ.pop("PARTIALAB_DB", None)
    with tempfile.TemporaryDirectory() as work:
        project = build(Path(work).resolve())
        expected = json.dumps(observed(project), ensure_ascii=False)
        (project.folder / "expected.json").write_text(expected + "\n", "utf-8")
        make_relative(project.folder)
        shutil.copytree(project.folder, target)
    print(f"Wrote {target}")


if __name__ == "__main__":
    main()
