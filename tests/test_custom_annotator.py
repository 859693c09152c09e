from pathlib import Path

import pytest

from partialab.labels.annotation import Annotation, Span
from partialab.labels.schema import make_label
from partialab.project.annotators.protocol import Response
from tests.offline_team import desk  # noqa: F401
from tests.plugin_fixtures import install  # noqa: F401
from tests.reviews import read_jsonl, reviews

EXAMPLE = Path(__file__).parent.parent / "examples" / "custom-annotator"
GOLD = {record["text"]: record["spans"] for record in reviews(160)}


def marked(text):
    for span in reversed(GOLD[text]):
        start, end = span["start"], span["end"]
        text = f"{text[:start]}{{{{{text[start:end]}|{span['label']}}}}}{text[end:]}"
    return text + "\n"


@pytest.mark.usefixtures("short_training")
def test_the_example_asks_and_its_answers_train(install, cli, corpus, tiny_encoder, tmp_path):  # noqa: F811
    install(EXAMPLE)
    cli("init", "--types", "positive,negative", "--encoder", tiny_encoder)
    cli("import", corpus["text"])
    todo, done = tmp_path / "work" / "todo", tmp_path / "work" / "done"
    editor = "--annotator", f"text-editor:{todo.parent}"
    asked = cli("annotate", *editor, "--questions", "full", "--budget", "2m", "--json")["asked"]
    changed, mistyped, *others = files = sorted(todo.iterdir())
    assert len(files) == asked > 4

    texts = {path.read_text() for path in others}
    for path in others:
        path.rename(done / path.name).write_text(marked((done / path.name).read_text()))
    mistyped.rename(done / mistyped.name)
    (done / mistyped.name).write_text("{{" + (done / mistyped.name).read_text() + "|tasty}}")
    second = cli("annotate", *editor, "--questions", "full", "--budget", "2m", "--json")
    assert second["pulled"] == len(others)
    assert second["trained"]["sentences"] > 0
    assert second["asked"] == len(list(todo.iterdir())) - 1 > 0
    assert cli("status", "--json")["set_aside"] == 1
    stored = {r["text"]: r["spans"] for r in read_jsonl(cli("export")) if r["kind"] == "full"}
    assert stored == {text: GOLD[text] for text in texts}

    text = (done / mistyped.name).read_text().removeprefix("{{").removesuffix("|tasty}}")
    (done / mistyped.name).write_text(marked(text))
    assert [cli("pull", *editor, "--json")["pulled"] for _ in range(2)] == [1, 0]
    assert cli("status", "--json")["set_aside"] == 0

    (done / changed.name).write_text("something else")
    assert f"{changed.name}: the text has changed" in cli("pull", *editor, status=1)


def test_the_example_takes_over_open_questions(install, desk, tmp_path):  # noqa: F811
    install(EXAMPLE)
    waiting = desk.ask(questions=["full"])
    desk.project.annotate("1m", questions=["full"], annotator=f"text-editor:{tmp_path}")
    assert {path.stem for path in (tmp_path / "todo").iterdir()} >= {each.key for each in waiting}


def test_a_later_answer_replaces_the_earlier_one(desk):  # noqa: F811
    class Wavering:
        def collect(self, questions):
            for name in ("positive", "positive", "negative"):
                label = Annotation("full", (Span(0, 1, make_label(name)),))
                yield [Response.of(questions[0], label, annotator="plugin")]

    desk.ask(questions=["full"])
    assert desk.project.pull(annotator=Wavering()).pulled == 2
    assert list(desk.project.spans_frame()["label"]) == ["negative"]
