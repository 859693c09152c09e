"""Questions, answers and changing types, on SQLite and on PostgreSQL."""

from partialab import Project
from tests.offline_team import Desk
from tests.reviews import read_jsonl, reviews, write_jsonl
from tests.studio_fixtures import right_answer


def test_a_round_is_stored_edited_renamed_and_forgotten(database_url, cli, tiny_encoder, tmp_path):
    types = ["positive", "negative"]
    project = Project.create(tmp_path / "project", types=types, encoder=tiny_encoder)
    gold = {record["text"]: record for record in reviews(9)}
    project.import_files(write_jsonl(tmp_path / "a.jsonl", gold.values()), suggestions=True)
    desk = Desk(project)
    asked = desk.ask("9m", questions=["full"], policy="random")
    desk.answer(asked[0], [])
    assert project.import_files(desk.export()).pulled == 1
    for each in asked:
        desk.answer(each, right_answer(each.question))
    project.import_files(desk.export())
    records = read_jsonl(cli("export"))
    assert [record["spans"] for record in records] == [each["spans"] for each in gold.values()]

    project.rename_type("positive", "good")
    project.add_types(["mixed"])
    assert {tuple(record["unasked"]) for record in read_jsonl(cli("export"))} == {("mixed",)}
    cli("export", "-o", tmp_path / "out.jsonl")
    assert project.import_files(tmp_path / "out.jsonl").import_id is None
    assert project.forget("d0").sentences == 3
    status = cli("status", "--json")
    assert (status["kinds"]["full"], status["open_questions"]) == (6, 0)
