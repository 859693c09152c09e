"""Term questions and their rules, from a stored answer to an export."""

import json

import pytest

from partialab import Project
from partialab.labels.annotation import Span
from partialab.labels.questions import Question
from partialab.labels.schema import make_label
from partialab.labels.terms import answer_at
from partialab.store import answers, corpus, history, queues
from partialab.store.answers import Reply, Response
from tests.database_fixtures import dump
from tests.reviews import write_jsonl
from tests.term_questions import ask_about, loaded

GOOD, BAD = make_label("positive"), make_label("negative")
SHOWN = ["the tea was great.", "Tea, you know.", "it rained tea."]
OTHER, HELD, TEST = "we came late for tea.", "they left the tea.", "the tea was cold."


@pytest.fixture
def project(database_url, tmp_path, tiny_encoder):
    made = Project.create(
        tmp_path / "project", types=["positive", "negative"], encoder=tiny_encoder
    )
    texts = enumerate([*SHOWN, OTHER, HELD, "the soup was great."])
    made.import_files(write_jsonl(tmp_path / "a.jsonl", [{"text": t, "id": n} for n, t in texts]))
    made.import_files(write_jsonl(tmp_path / "b.jsonl", [{"text": TEST}]), split="test")
    held = Question("full", loaded(made)[HELD])
    with made._space.database.transaction(write=True) as connection:
        queues.add_questions(connection, [held], "holdout", "reserved")
    return made


def say(project, asked, *labels):
    """Replace the answers, of one person each. An ellipsis is "it depends"."""
    replies = [
        Reply(n, "unsure", result="unsure")
        if label is ...
        else Reply(n, "label", result=repr(label), annotation=answer_at((4, 7), label))
        for n, label in enumerate(labels)
    ]
    with project._space.database.transaction(write=True) as connection:
        answers.record(connection, Response(asked, replies))
        return history.labels_digest(connection)


def implied(project):
    return {text: each.implied for text, each in loaded(project).items() if each.implied}


def test_a_rule_reaches_the_trainable_sentences_only_and_labels_none_but_its_own(project):
    asked = ask_about(project, "tea", SHOWN)
    assert [(e.sentence.text, e.highlight) for e in asked.question.shown] == list(
        zip(SHOWN, [(4, 7), (0, 3), (10, 13)], strict=True)
    )
    say(project, asked, GOOD)
    assert set(implied(project)) == {*SHOWN, OTHER}
    assert implied(project)[OTHER][0].spans == (Span(17, 20, GOOD),)
    with project._space.database.transaction() as connection:
        assert corpus.trainable_ids(connection, labelled=True) == [asked.sentence_id]


def test_the_rule_and_the_digest_follow_edits_deletions_and_second_opinions(project):
    asked = ask_about(project, "tea", SHOWN)
    digests = [say(project, asked)]
    steps = [
        ([GOOD], GOOD),
        ([GOOD, ...], ...),
        ([GOOD, GOOD], GOOD),
        ([GOOD, BAD], ...),
        ([None], None),
        ([()], ()),
        ([], ...),
    ]
    for labels, rule in steps:
        digests.append(say(project, asked, *labels))
        expected = None if rule is ... else (answer_at((17, 20), rule),)
        assert implied(project).get(OTHER) == expected
        assert digests[-1] != digests[-2]


def test_a_rule_follows_its_renamed_type(project):
    say(project, ask_about(project, "tea", SHOWN), GOOD)
    project.rename_type("positive", "liked")
    assert implied(project)[OTHER][0].spans[0].label == make_label("liked")


def test_never_says_nothing_about_a_later_type_once_that_is_in_use(project, tmp_path):
    say(project, ask_about(project, "tea", SHOWN), None)
    project.add_types(["neutral"])
    assert implied(project)[OTHER][0].unasked == ()
    record = {"text": "cake", "spans": [{"start": 0, "end": 4, "label": "neutral"}]}
    project.import_files(write_jsonl(tmp_path / "c.jsonl", [record]))
    assert implied(project)[OTHER][0].unasked == make_label("neutral")


def test_a_context_is_erased_with_its_sentence_and_a_rule_with_its_question(project, database_url):
    asked = ask_about(project, "tea", SHOWN)
    say(project, asked, GOOD)
    project.forget(["1"], local=True)
    assert "you know" not in json.dumps(dump(database_url))
    assert (len(dump(database_url)["term_contexts"]), OTHER in implied(project)) == (1, True)
    project.forget(["0"], local=True)
    assert (dump(database_url)["term_contexts"], implied(project)) == ([], {})
