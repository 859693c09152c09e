"""The whole loop, through the commands, against a real Label Studio."""

import pytest

from partialab import Project
from partialab.labels.annotation import Annotation
from partialab.labels.questions import QUESTION_KINDS
from partialab.project.annotators.protocol import Pulled
from partialab.project.loop.pricing import pricing
from partialab.screens.screen import result_of
from tests.reviews import SCHEMA
from tests.studio_fixtures import GOLD, Team, answer_task, call_api, labelled

pytestmark = pytest.mark.studio


def test_raw_text_becomes_a_tagger_over_rounds_with_every_kind_of_question(cli, team):
    first = cli("annotate", "--budget", "80s", "--json")
    assert (first["pulled"], first["trained"], list(first["projects"])) == (0, None, ["full"])
    again = cli("annotate", "--budget", "80s", "--json")
    assert (again["asked"], again["projects"]) == (0, first["projects"])
    assert cli("status", "--json")["open_questions"] == first["asked"] > 0

    scores, projects, budget = [], first["projects"], 0
    answered = team.answer(projects)
    # The goal `model` is not bound to find a term worth asking about.
    kinds = [kind for kind in QUESTION_KINDS if kind != "term"]
    for kind in kinds:
        budget += 150 if kind == "full" else 60
        done = cli("annotate", "--budget", f"{budget}s", "--questions", kind, "--json")
        assert (done["pulled"], done["asked"] > 0) == (answered, True)
        scores += [done["trained"]["scores"]["f1"]] if done["trained"] else []
        projects, answered = done["projects"], 0
    assert list(projects) == kinds
    assert all(question.suggestion is not None for _, question in team.tasks(projects))

    answered = team.answer(projects, pace=2)
    done = cli("annotate", "--budget", "1m", "--json")
    assert done["pulled"] == answered
    assert done["trained"]["scores"]["f1"] > scores[0] + 0.1
    assert set(done["trained"]["kinds"]) == {"full", "segmentation", "type", "spans", "sentence"}
    for record in labelled(cli):
        gold = {(span.start, span.end) for span in GOLD[record["text"]]}
        if record["kind"] in ("full", "segmentation"):
            assert {(span["start"], span["end"]) for span in record["spans"]} == gold
    prices = pricing(Project.open(team.folder)._space)
    assert prices.learned.prices["type"].open > 1.3 * prices.assumed.prices["type"].open
    assert cli("pull", "--json")["pulled"] == 0


def test_a_skip_is_no_label_and_an_empty_answer_is_one(cli, team):
    (skipped, dodged), (emptied, empty), (spoiled, _), *_ = team.tasks(
        cli("annotate", "--budget", "1m", "--json")["projects"]
    )
    answer_task(
        team.server,
        skipped,
        result_of(Annotation("full", GOLD[dodged.text]), dodged, SCHEMA),
        skip=True,
    )
    answer_task(team.server, emptied, [])
    answer_task(team.server, spoiled, [{"from_name": "odd", "type": "labels", "value": {}}])
    assert cli("pull", "--json") == Pulled(pulled=1, skipped=1, rejected=1).as_dict()
    assert [(r["text"], r["kind"], r["spans"]) for r in labelled(cli)] == [(empty.text, "full", [])]
    asked = {
        question["text"] for question in cli("select", "--budget", "9h", "--json")["questions"]
    }
    assert len(asked) > 100
    assert not asked & {dodged.text, empty.text}


def test_edits_and_deletions_supersede_and_a_deleted_project_loses_nothing(cli, team):
    projects = cli("annotate", "--budget", "90s", "--json")["projects"]
    (task, question), (other, _), *_ = [pair for pair in team.tasks(projects) if GOLD[pair[1].text]]
    edited, deleted = (answer_task(team.server, each, []) for each in (task, other))
    cli("pull")
    result = result_of(Annotation("full", GOLD[question.text]), question, SCHEMA)
    call_api(team.server, "PATCH", f"/api/annotations/{edited}/", {"result": result})
    call_api(team.server, "DELETE", f"/api/annotations/{deleted}/")
    assert cli("pull", "--json") == Pulled(pulled=1, deleted=1).as_dict()
    (record,) = labelled(cli)
    assert len(record["spans"]) == len(GOLD[question.text])

    waiting = cli("status", "--json")["open_questions"]
    call_api(team.server, "DELETE", f"/api/tasks/{other}/")
    cli("pull")
    assert cli("status", "--json")["open_questions"] == waiting - 1
    call_api(team.server, "DELETE", f"/api/projects/{projects['full']}/")
    cli("pull")
    assert (labelled(cli), cli("status", "--json")["open_questions"]) == ([record], 0)


@pytest.mark.usefixtures("short_training")
def test_without_a_test_set_the_held_out_answers_give_the_score(
    cli, corpus, tiny_encoder, private_server, studio_server, monkeypatch, tmp_path
):
    # With no address given, the private server is used.
    monkeypatch.setenv("PARTIALAB_STUDIO_HOME", str(private_server.home))
    cli("init", "--types", "positive,negative", "--encoder", tiny_encoder)
    cli("import", corpus["text"])
    printed = cli("annotate", "--budget", "6m")
    assert f"{studio_server.url}/projects/" in printed
    assert cli("studio", "status", "--json")["api_key"] == studio_server.api_key
    projects = cli("annotate", "--budget", "6m", "--json")["projects"]
    answered = Team(studio_server, tmp_path / "project").answer(projects)
    cli("pull")
    trained = cli("train", "--json")
    assert trained["scored_on"] == "holdout"
    assert trained["sentences"] + trained["scores"]["sentences"] == answered
    secrets = (studio_server.api_key.encode(), studio_server.password.encode())
    files = [path for path in (tmp_path / "project").rglob("*") if path.is_file()]
    assert not any(secret in path.read_bytes() for secret in secrets for path in files)


def test_a_forgotten_address_or_key_gets_one_line(cli, team, monkeypatch):
    cli("annotate", "--budget", "30s")
    monkeypatch.delenv("LABEL_STUDIO_API_KEY")
    assert "LABEL_STUDIO_API_KEY" in cli("pull", status=1)
    monkeypatch.delenv("LABEL_STUDIO_URL")
    assert team.server.url in cli("annotate", status=1)
