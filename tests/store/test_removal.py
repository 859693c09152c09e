"""Storing, undoing and forgetting, on SQLite and on PostgreSQL."""

import io

import pytest
from sqlalchemy import update

from partialab import PartialabError, Project
from partialab.labels.questions import Question
from partialab.store import corpus, queues
from partialab.store.tables import questions
from partialab.studio.addresses import free_port
from tests.database_fixtures import dump
from tests.reviews import read_jsonl, write_jsonl

SOUP, STEW = "The soup was great.", "The stew was cold."
DOCUMENTS = "-DOCSTART- O\n\nAnn B-PER\nran O\n\n-DOCSTART- O\n\nAnn B-PER\nran O\n\nSo O\n"


def labelled(text, label, **keys):
    return {"text": text, "kind": "full", "spans": [{"start": 4, "end": 8, "label": label}], **keys}


@pytest.fixture
def project(database_url, tmp_path):
    return Project.create(tmp_path / "project")


@pytest.fixture
def add(project, tmp_path):
    def add(*records, name="data.jsonl", **options):
        return project.import_files(write_jsonl(tmp_path / name, records), **options)

    return add


def first_question(connection):
    key = corpus.trainable_ids(connection, labelled=False)[0]
    return Question("full", corpus.load_sentences(connection, [key])[key])


def exported(project):
    project.export(stream := io.StringIO())
    return read_jsonl(stream.getvalue())


def test_awkward_values_come_back_as_they_went_in(project, add):
    records = [
        labelled("The soup'); DROP TABLE sentences; -- %s :x ?", "100%", id="7", split="test"),
        {"text": " 🍜\r\n\\ ", "kind": "none", "id": 7, "meta": {"é": [1.5, None]}, "own": [{}]},
        labelled(STEW, "a", unasked=["100%"], tokens=["The", "stew", "was", "cold."]),
        labelled(
            f"{SOUP} {STEW}\n", "a", sentences=[{"start": 0, "end": 19}, {"start": 20, "end": 38}]
        ),
    ]
    records[3]["text"] = records[3]["text"].replace("stew", "fish")
    assert add(*records, sentences="long").sentences == 5
    assert exported(project) == records
    assert add(*records, name="again.jsonl").import_id is None


def test_documents_are_not_stored_again_under_another_file_name(project, database_url, tmp_path):
    (tmp_path / "a.conll").write_text(DOCUMENTS)
    (tmp_path / "b.conll").write_text(DOCUMENTS)
    assert project.import_files(tmp_path / "a.conll").occurrences == 3
    before = dump(database_url)
    project.import_files(tmp_path / "b.conll")
    project.export(tmp_path / "out.jsonl")
    project.import_files(tmp_path / "out.jsonl")
    assert dump(database_url) == before
    (tmp_path / "c.conll").write_text("-DOCSTART- O\n\nAnn B-PER\nran O\n\nNo O\n" + DOCUMENTS)
    assert project.import_files(tmp_path / "c.conll").occurrences == 2


def test_undoing_puts_every_table_back(project, add, database_url, tmp_path):
    add(labelled(SOUP, "good"), {"text": STEW})
    before = dump(database_url)
    add(labelled(SOUP, "Good"), labelled(STEW, "bad", tokens=STEW.split(), id=1), {"text": "Tea."})
    add(labelled(STEW, "guess"), name="guesses.jsonl", suggestions=True)
    (tmp_path / "a.conll").write_text(DOCUMENTS)
    project.import_files(tmp_path / "a.conll")
    held = dump(database_url)
    assert project.undo(dry_run=True).records == 3
    assert dump(database_url) == held
    assert [project.undo().types for _ in range(3)] == [["PER"], ["guess"], ["Good", "bad"]]
    assert dump(database_url) == before
    with pytest.raises(PartialabError, match="no import 9"):
        project.undo(9)


def test_undoing_an_early_import_keeps_what_later_ones_said(project, add):
    first = add({"text": SOUP}, {"text": "Tea."}).import_id
    corrections = [add(labelled(SOUP, label)).import_id for label in "abc"]
    assert project.undo(first).records == 1
    project.undo(corrections[1])
    assert exported(project) == [labelled(SOUP, "c")]
    project.undo()
    assert exported(project) == [labelled(SOUP, "a")]
    assert [each.id for each in project.imports()] == corrections[:1]


def test_undo_keeps_what_annotators_were_asked_unless_told(project, add):
    add({"text": SOUP}, {"text": STEW})
    with project._space.database.transaction(write=True) as connection:
        queues.add_questions(connection, [first_question(connection)], "train", "answered")
    assert project.undo().kept == 1
    assert [record["text"] for record in exported(project)] == [SOUP]
    project.undo(discard_answers=True)
    assert (exported(project), project.imports()) == ([], [])


def test_forgetting_leaves_no_trace_and_keeps_text_that_others_share(project, add, database_url):
    secret = labelled("The zq81 file.", "good", document="case", meta={"who": "zq81"})
    other = labelled(SOUP, "good", document="other")
    add(
        secret, {"text": SOUP, "document": "case"}, other, *({"text": f"n {n}"} for n in range(300))
    )
    (frames := project.folder / ".cache" / "frames").mkdir()
    (frames / "killed.jsonl").write_text("The zq81 file.")
    removed = project.forget("case")
    assert (removed.records, removed.sentences, removed.labels, removed.kept) == (2, 1, 1, 1)
    assert exported(project)[0] == other
    assert "zq81" not in str(dump(database_url))
    assert not [p for p in project.folder.rglob("*") if p.is_file() and b"zq81" in p.read_bytes()]


def test_nothing_is_forgotten_while_its_server_is_out_of_reach(project, add):
    add({"text": SOUP, "id": "a"})
    url = f"http://127.0.0.1:{free_port()}"
    with project._space.database.transaction(write=True) as connection:
        queues.add_questions(connection, [first_question(connection)], "train", "open")
        queue = queues.add_queue(connection, "full", url)
        queues.update_queue(connection, queue.id, remote_id=1)
        connection.execute(update(questions).values(queue_id=queue.id))
    with pytest.raises(PartialabError, match="--local"):
        project.forget("a", url=url, api_key="0" * 40)
    assert len(exported(project)) == 1
    project.forget("a", local=True)
    assert exported(project) == []


def test_an_id_that_two_files_use_must_be_settled(project, add):
    first = add({"text": SOUP, "id": 1}, {"text": "Tea.", "id": 2}).import_id
    add({"text": STEW, "id": "1"}, name="b.jsonl", separate=True)
    for names, message in (([2, 1], "--import N"), ([2, 3], "No record has the id")):
        with pytest.raises(PartialabError, match=message):
            project.forget(names)
    assert project.forget(1, everywhere=True, dry_run=True).records == 2
    assert project.forget(1, import_id=first).records == 1
    assert [record["text"] for record in exported(project)] == ["Tea.", STEW]
