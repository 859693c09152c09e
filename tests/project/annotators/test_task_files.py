"""Task files out and exports in, and what is asked and counted along the way."""

import json

import pytest

from partialab.errors import DataError
from partialab.labels.annotation import Span
from partialab.project.annotators.protocol import Pulled
from partialab.project.annotators.task_files import import_answers
from partialab.project.data import suggestions
from partialab.project.loop import selection as selecting
from partialab.screens.names import QUESTION
from partialab.screens.results import RawAnswer
from partialab.screens.screen import read_answer
from partialab.store import queues
from tests.offline_team import Desk
from tests.reviews import SCHEMA, reviews, write_jsonl
from tests.studio_fixtures import GOLD, configure, labelled, questions_of, right_answer


def with_spans(asked):
    return [each for each in asked if GOLD[each.question.text]]


def test_each_question_is_written_once_and_the_best_first(cli, desk):
    first = cli("annotate", "--budget", "1m", "--to", desk.folder, "--json")
    path = desk.folder / "full-001.tasks.json"
    assert first["files"] == {str(path): first["asked"]}
    assert (first["first"], first["projects"]) == ("full", {})
    values = {q.question.text: q.question.value for q in questions_of(desk.project.folder)}
    written = [values[task["data"]["text"]] for task in json.loads(path.read_text())]
    assert written == sorted(values.values(), reverse=True)
    assert '<Label value="positive"' in (desk.folder / "full.config.xml").read_text()
    assert cli("annotate", "--budget", "1m", "--to", desk.folder, "--json")["asked"] == 0
    assert "full-002.tasks.json" in cli("annotate", "--budget", "2m", "--to", desk.folder)
    assert all(desk.task(asked) for asked in questions_of(desk.project.folder))
    assert "is a file. Give a folder" in cli("annotate", "--to", path, status=2)
    assert "--watch" in cli("annotate", "--to", desk.folder, "--watch", status=2)


def test_the_kinds_can_share_one_series_of_files(cli, desk):
    configure(desk.project.folder, 'queues = "one"')
    for budget, kind in (("30s", "full"), ("1m", "sentence")):
        cli("annotate", "--budget", budget, "--questions", kind, "--to", desk.folder)
    assert {path.name for path in desk.folder.iterdir()} == {
        *("questions.config.xml", "questions.instructions.html"),
        *("questions-001.tasks.json", "questions-002.tasks.json"),
    }
    waiting = questions_of(desk.project.folder)
    shown = [[*desk.task(asked)["data"][QUESTION]["show"]] for asked in waiting]
    assert shown == [[asked.question.kind] for asked in waiting]


def test_an_old_export_undoes_nothing_and_a_dry_run_stores_nothing(cli, desk):
    asked, *_ = with_spans(desk.ask())
    space = desk.project._space
    desk.answer(asked, [])
    old = desk.export()
    assert (import_answers(space, old, dry_run=True), labelled(cli)) == (Pulled(1), [])
    assert [import_answers(space, old) for _ in range(2)] == [Pulled(1), Pulled()]
    desk.answer(asked, right_answer(asked.question))
    assert (desk.hand_in(), import_answers(space, old)) == (Pulled(1), Pulled())
    assert len(labelled(cli)[0]["spans"]) == len(GOLD[asked.question.text])


def test_two_servers_with_the_same_ids_keep_their_own_answers(desk):
    asked, *_ = desk.ask()
    for each, name in ((desk, "annotator-1"), (Desk(desk.project), "annotator-2")):
        each.answer(asked, [], by=f"{name}@example.org")
        assert each.hand_in() == Pulled(1)
    state = desk.project.status()
    assert (state.answers, state.agreement) == (2, 1)


def test_other_files_are_left_to_the_readers_and_poor_exports_refused(desk, tmp_path):
    asked, *_ = desk.ask()
    desk.answer(asked, [])
    whole, space, path = desk.export().read_text(), desk.project._space, tmp_path / "file"
    assert import_answers(space, tmp_path / "pool.jsonl") is None
    path.write_text(whole.replace(asked.key, "0" * 32))
    assert import_answers(space, path) is None
    minimal = json.dumps([desk.task(asked)["data"]])
    tasks = (desk.folder / "full-001.tasks.json").read_text()
    for text in (minimal, f"id,partialab_key\n1,{asked.key}\n", whole[:-9], tasks):
        path.write_text(text)
        with pytest.raises(DataError, match="export the project as JSON"):
            import_answers(space, path)
    path.write_text(whole, "utf-16")
    assert import_answers(space, path) == Pulled(1)


def test_imported_suggestions_are_shown_and_never_become_labels(cli, desk, tmp_path, monkeypatch):
    guesses = [
        {**record, "spans": [{"start": 0, "end": 1, "label": "negative"}]} for record in reviews(40)
    ]
    path = write_jsonl(tmp_path / "guesses.jsonl", guesses)
    assert [cli("import", path, "--suggestions", "--json")["suggestions"] for _ in range(2)] == [
        40,
        0,
    ]
    for asked in desk.ask(questions=["full"]):
        (prediction,) = desk.task(asked)["predictions"]
        raw = RawAnswer(1, None, None, False, prediction["result"])
        word = Span(*asked.question.sentence.tokens[0], (("label", "negative"),))
        assert read_answer(raw, asked.question, SCHEMA).annotation.spans == (word,)
    assert labelled(cli) == []

    def shown():
        return {q.suggestion is not None for q in desk.project.select("3m").questions}

    assert shown() == {True}
    monkeypatch.setattr(suggestions, "OWN_AFTER", 0)
    assert shown() == {False}


def test_status_gives_each_persons_time_acceptance_and_agreement(cli, desk, tmp_path):
    desk.project.import_files(tmp_path / "pool.jsonl", suggestions=True)
    one, two, three, four, *_ = with_spans(desk.ask("3m", questions=["full"]))
    for asked in (one, two, three):
        desk.answer(asked, desk.task(asked)["predictions"][0]["result"], seconds=12)
    second = {"by": "annotator-2@example.org", "seconds": 8}
    desk.answer(one, right_answer(one.question)[::-1], **second)
    desk.answer(two, [], **second)
    desk.answer(four, [], skip=True, **second)
    desk.answer(three, [{"from_name": "odd"}], **second)
    assert desk.hand_in() == Pulled(5, skipped=1, rejected=1)
    state = cli("status", "--json")
    assert [list(person.values()) for person in state["annotators"]] == [
        ["annotator-1@example.org", 3, 0, 36, 3, 1, 2, 0.5],
        ["annotator-2@example.org", 2, 1, 16, 2, 0.5, 2, 0.5],
    ]
    assert [state[key] for key in ("agreement", "conflicts", "set_aside")] == [0.5, 1, 1]
    assert "50% of 2" in cli("status")
    assert "'odd' does not ask" in cli("review", "--top", "0")


def test_a_share_of_questions_is_for_two_within_the_budget(desk):
    configure(desk.project.folder, "overlap = 0.25")
    selection = desk.project.select("5m")
    doubled = [question for question in selection.questions if question.annotators == 2]
    assert len(doubled) == len(selection.questions) // 4 > 2
    assert selection.seconds == pytest.approx(300, rel=0.08)


@pytest.mark.usefixtures("short_training")
def test_a_second_answer_that_is_still_owed_counts_against_the_total_budget(desk):
    configure(desk.project.folder, "overlap = 1")
    selecting.store_selection(desk.project._space, desk.project.select("2m"))
    for asked in desk.ask("1s"):
        desk.answer(asked, [], seconds=asked.question.seconds)
    desk.hand_in()
    assert desk.project.status().spent_seconds <= 60
    done = desk.project.annotate("5m", total_budget="2m", questions=["full"], to=desk.folder)
    assert done.asked <= 1


def test_nothing_is_asked_past_the_total_budget(desk):
    asked = desk.ask("5m", total_budget="1m")
    assert 40 < sum(each.question.cost for each in asked) <= 60
    for each in asked:
        desk.answer(each, [], seconds=1.6 * each.question.seconds)
    desk.hand_in()
    done = desk.project.annotate("5m", total_budget="1m", to=desk.folder)
    assert (done.asked, done.stopped) == (0, "total-budget")


def test_a_target_counts_only_on_enough_gold_spans(cli, desk, tmp_path):
    records = reviews(110)
    desk.project.import_files(write_jsonl(tmp_path / "gold.jsonl", records[:30]))
    desk.project.import_files(write_jsonl(tmp_path / "few.jsonl", records[40:48]), split="test")
    done = desk.project.annotate("20s", target_f1=0.05, to=desk.folder)
    assert (done.trained.scores.f1 > 0.05, done.stopped, done.asked > 0) == (True, None, True)
    desk.project.import_files(write_jsonl(tmp_path / "many.jsonl", records[48:]), split="test")
    done = desk.project.annotate("9m", target_f1=0.05, to=desk.folder)
    assert (done.stopped, done.asked) == ("target-f1", 0)
    assert "fraction" in cli("annotate", "--target-f1", "75", status=2)


def test_erasing_leaves_no_row_about_a_sentence(cli, desk, tmp_path):
    desk.project.import_files(tmp_path / "pool.jsonl", suggestions=True)
    gone, kept, *_ = with_spans(desk.ask("9m", questions=["full"]))
    for asked in (gone, kept):
        for result in ([], right_answer(asked.question)):
            desk.answer(asked, result)
            desk.hand_in()
    with desk.project._space.database.transaction(write=True) as connection:
        queues.erase(connection, [gone.sentence_id])
        left = "SELECT count(*) FROM {} WHERE sentence_id = {}"
        for table in ("annotations", "questions", "suggestions"):
            assert connection.exec_driver_sql(left.format(table, gone.sentence_id)).scalar() == 0
    assert [record["text"] for record in labelled(cli)] == [kept.question.text]
    rest = questions_of(desk.project.folder, "open", "answered")
    assert not any(gone.sentence_id in asked.neighbours for asked in rest)


def test_the_folder_gives_its_exports_and_a_bad_one_does_not_block_a_round(desk, caplog):
    first, *_ = desk.ask(questions=["full"])
    desk.answer(first, [], skip=True)
    desk.export().rename(desk.folder / "project-1-at-2030-01-01.json")
    flat = desk.folder / "project-1-at-2030-01-02.json"
    flat.write_text(json.dumps([desk.task(first)["data"]]))
    assert first.key not in {each.key for each in desk.ask(questions=["full"])}
    assert f"Skipped {flat}" in caplog.text
