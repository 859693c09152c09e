"""A plugin adds a kind of question, with its Label Studio screen."""

import csv
import json

import pytest

from partialab import simulate
from partialab.labels.annotation import Annotation
from partialab.model.settings import Settings
from partialab.screens.screen import result_of
from tests.offline_team import desk  # noqa: F401
from tests.plugin_fixtures import install, package  # noqa: F401
from tests.reviews import SCHEMA, reviews, write_jsonl

pytestmark = pytest.mark.usefixtures("short_training")
EMPTY = """
from xml.etree.ElementTree import SubElement

from partialab.labels.annotation import Annotation
from partialab.sampling.question_types import QuestionType, Work
from partialab.screens.screen import QuestionScreen


class EmptyQuestion(QuestionType):
    "Does the sentence have no span at all? Any other answer teaches nothing."

    priced_like = "sentence"

    def gold_answer(self, question, spans):
        return None if spans else Annotation("full")

    def settles(self, view, highlight):
        return (0, len(view.inside)), [1 - view.inside.max() / 2] * len(view.entropy)

    def work(self, tokens, facets, *, spans=0, types=0):
        return Work(tokens, 0, 1)


class EmptyScreen(QuestionScreen):
    title = "find empty sentences"

    def headline(self):
        return "Does this sentence have no span?"

    def lay_out(self, view):
        SubElement(view, "Text", name="text", value="$text")
        choices = SubElement(view, "Choices", name="empty", toName="text")
        SubElement(choices, "Choice", value="yes")

    def result(self, annotation, question):
        yes = {"from_name": "empty", "to_name": "text", "type": "choices"}
        return [] if annotation.spans else [{**yes, "value": {"choices": ["yes"]}}]

    def unsure_result(self):
        return []

    def read(self, entries, question):
        return Annotation("full") if entries else None
"""


@pytest.fixture
def empty(package):  # noqa: F811
    return package(
        "empty", EMPTY, questions={"empty": "EmptyQuestion"}, screens={"empty": "EmptyScreen"}
    )


def test_it_is_asked_answered_priced_and_learned_from(empty, desk, cli):  # noqa: F811
    config = desk.project.folder / "partialab.toml"
    config.write_text(config.read_text() + "\n[costs.ours]\nempty = { open = 30, per_token = 0 }\n")
    assert "empty" not in {question.kind for question in desk.project.select("5m").questions}
    yes, no = desk.ask("70s", questions=["empty"], costs="ours")
    assert (yes.question.kind, yes.question.seconds) == ("empty", 30 + 2)
    assert "have no span?" in (desk.folder / "empty.config.xml").read_text()
    assert len(json.loads((desk.folder / "empty-001.tasks.json").read_text())) == 2

    desk.answer(yes, result_of(Annotation("full"), yes.question, SCHEMA))
    desk.answer(no, result_of(None, no.question, SCHEMA))
    assert desk.hand_in().pulled == 2
    status = desk.project.status()
    assert (status.answers, status.kinds["full"], status.spent_seconds) == (2, 1, 20)
    assert desk.project.report().facts["timings"]["empty"]["answers"] == 2


def test_it_is_simulated(empty, tiny_encoder, tmp_path):
    records = reviews(60)
    files = write_jsonl(tmp_path / "a", records[:40]), write_jsonl(tmp_path / "b", records[40:])
    quick = Settings(width=16, max_steps=2, self_steps=1)
    options = {"policies": ["coverage"], "questions": ["empty"], "seeds": 1, "jobs": 1}
    done = simulate(
        *files, tmp_path / "out", encoder=tiny_encoder, settings=quick, budget="1m", **options
    )
    with (done.folder / "results.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["policy"] == "coverage"]
    assert sum(int(row["empty_questions"]) for row in rows) > 5
    assert sum(int(row["full_questions"]) for row in rows) == 0
    assert "empty" in done.report.read_text()


def test_a_kind_without_a_screen_or_a_definition_is_an_error(package, desk, cli):  # noqa: F811
    assert "Unknown question 'empty'" in cli("select", "--questions", "empty", status=2)
    package("empty", EMPTY, questions={"empty": "EmptyQuestion"})
    assert "empty" in cli("select", "--questions", "empty")
    error = cli("annotate", "--questions", "empty", "--to", desk.folder, status=2)
    assert "Unknown screen 'empty'" in error
    assert desk.project.status().open_questions == 0


@pytest.mark.parametrize(
    ("name", "source"),
    [("a-name-that-is-too-long", EMPTY), ("cheap", EMPTY.replace('= "sentence"', '= "cheap"'))],
    ids=["name", "price"],
)
def test_an_invalid_kind_breaks_only_the_commands_that_name_it(package, desk, cli, name, source):  # noqa: F811
    package(name.replace("-", "_"), source, questions={name: "EmptyQuestion"})
    assert "Invalid kind of question" in cli("select", "--questions", name, status=2)
    assert cli("select", "--json")["questions"]
