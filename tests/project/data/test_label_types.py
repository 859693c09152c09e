"""Types that are added or renamed in mid-project."""

import pytest

from partialab.labels.annotation import Annotation, Span
from partialab.labels.schema import make_label
from partialab.project.models.training import load_data
from partialab.screens.screen import result_of
from partialab.store.records import stored_sentences
from tests.reviews import reviews, write_jsonl
from tests.studio_fixtures import GOLD, labelled, right_answer

pytestmark = pytest.mark.usefixtures("short_training")
NEUTRAL = ("label", "neutral")


def unasked(project):
    """What each labelled text says nothing of, as it would be exported."""
    with project._space.database.transaction() as connection:
        records = stored_sentences(connection, project._space.schema(connection))
        return {r.text: r.annotations[0].unasked for r in records if r.annotations}


@pytest.mark.parametrize("way", ["types add", "init", "editor"])
def test_labels_from_before_a_type_say_nothing_of_it(cli, desk, tmp_path, way):
    old, new = reviews(2)
    path = write_jsonl(tmp_path / "old.jsonl", [old])
    cli("import", path)
    config = desk.project.folder / "partialab.toml"
    if way == "editor":
        config.write_text(config.read_text().replace('"negative"', '"negative", "neutral"'))
    else:
        cli(*(["init", "--types"] if way == "init" else way.split()), "neutral")
    assert unasked(desk.project) == {old["text"]: (NEUTRAL,)}
    assert labelled(cli)[0]["unasked"] == ["neutral"]
    assert cli("import", path, "--json")["annotations"] == 0
    cli("import", write_jsonl(tmp_path / "new.jsonl", [new]))
    assert unasked(desk.project) == {old["text"]: (NEUTRAL,), new["text"]: ()}


def test_a_new_facet_or_a_type_that_was_sought_leaves_older_labels_whole(cli, desk, tmp_path):
    cli("import", write_jsonl(tmp_path / "old.jsonl", reviews(2)))
    cli("types", "add", "neutral", "--already-sought")
    grown = cli("types", "add", "food", "staff", "--facet", "topic", "--json")["facets"]
    assert grown == {"label": ["positive", "negative", "neutral"], "topic": ["food", "staff"]}
    assert set(unasked(desk.project).values()) == {()}
    assert "--facet" in cli("types", "add", "price", status=2)


def test_an_answer_is_as_old_as_its_question_unless_it_uses_the_new_type(cli, desk):
    silent, knowing, *_ = desk.ask(questions=["full"])
    cli("types", "add", "neutral")
    desk.answer(silent, [])
    desk.hand_in()

    def open_in_training():
        return [s.annotations[0].unasked for s in load_data(desk.project._space).labelled]

    assert open_in_training() == [()]  # with no example, the type cannot be told from O
    span = Span(*knowing.question.sentence.tokens[0], (NEUTRAL,))
    desk.answer(
        knowing, result_of(Annotation("full", (span,)), knowing.question, desk.project.schema)
    )
    desk.hand_in()
    assert unasked(desk.project) == {silent.question.text: (NEUTRAL,), knowing.question.text: ()}
    assert open_in_training() == [(NEUTRAL,), ()]


def test_a_renamed_type_keeps_its_labels_its_key_and_the_answers_on_their_way(cli, desk):
    config = desk.project.folder / "partialab.toml"
    config.write_text(config.read_text() + '\n[descriptions]\npositive = "Liked."\n')
    asked = desk.ask("4m", questions=["full"])
    liked = [
        q for q in asked if any(s.label == make_label("positive") for s in GOLD[q.question.text])
    ]
    desk.answer(liked[0], right_answer(liked[0].question))
    desk.hand_in()
    cli("types", "rename", "positive", "good")
    assert cli("types", "add", "positive", "--json")["facets"] == {
        "label": ["good", "negative", "positive"]
    }
    desk.answer(liked[1], right_answer(liked[1].question))
    assert desk.hand_in().pulled == 1
    for record in labelled(cli):
        gold = [span.label[0][1].replace("positive", "good") for span in GOLD[record["text"]]]
        assert [span["label"] for span in record["spans"]] == gold
    desk.project.review(top=0, to=desk.folder)
    screen = (desk.folder / "full.config.xml").read_text()
    assert '<Label value="good" alias="positive" hint="Liked." hotkey="1"' in screen
    assert '<Label value="positive" alias="positive%01" hotkey="3"' in screen
    assert "is already a type" in cli("types", "rename", "good", "negative", status=1)
    assert "good, negative" in cli("types", "rename", "fine", "bad", status=1)
