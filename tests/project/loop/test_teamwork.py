"""Several people, a watching loop and changing types, against a real Label Studio."""

import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial

import httpx
import pytest

from partialab import Project
from partialab.progress import Progress
from partialab.project.annotators.label_studio import connect
from partialab.screens.names import KEY
from partialab.studio.accounts import add_user
from partialab.studio.addresses import free_port
from tests.reviews import reviews, write_jsonl
from tests.studio_fixtures import (
    GOLD,
    answer_task,
    call_api,
    configure,
    labelled,
    next_task,
    questions_of,
    right_answer,
)

pytestmark = [pytest.mark.studio, pytest.mark.usefixtures("short_training")]


def work_through(login, project, folder, answer):
    """Log in, and answer all that the labelling stream serves. Gives the questions."""
    by_key = {q.key: q.question for q in questions_of(folder, "open", "answered")}
    served = []
    with closing(httpx.Client(base_url=login["url"], trust_env=False, timeout=120)) as browser:
        browser.get("/user/login/")
        form = {**login, "csrfmiddlewaretoken": browser.cookies["csrftoken"]}
        assert browser.post("/user/login/", data=form).is_redirect
        while (task := browser.get(f"/api/projects/{project}/next/")).status_code != 404:
            served.append(by_key[task.json()["data"][KEY]])
            body = {"result": answer(served[-1]), "lead_time": 9}
            browser.post(
                f"/api/tasks/{task.json()['id']}/annotations/", json=body
            ).raise_for_status()
    return served


def test_two_colleagues_share_some_questions_and_a_reviewer_settles_them(
    cli, team, private_server, monkeypatch, tmp_path
):
    monkeypatch.setenv("PARTIALAB_STUDIO_HOME", str(private_server.home))
    one, two = (
        cli("studio", "add-user", f"{name}@Example.org", "--json")
        for name in ("annotator-1", "annotator-2")
    )
    assert "already has an account" in cli("studio", "add-user", one["email"], status=1)
    configure(team.folder, "overlap = 0.5")
    project = cli("annotate", "--budget", "3m", "--questions", "full", "--json")["projects"]["full"]
    first = work_through(one, project, team.folder, right_answer)
    assert first == sorted(first, key=lambda question: -question.value)
    cli("pull")
    assert cli("status", "--json")["awaiting_second"] == len(first) // 2 > 1
    shared = work_through(two, project, team.folder, lambda question: [])
    assert [q.text for q in shared] == [q.text for q in first if q.annotators == 2]
    cli("pull")
    state, torn = cli("status", "--json"), [q.text for q in shared if GOLD[q.text]]
    assert [(person["name"], person["answers"]) for person in state["annotators"]] == [
        (one["email"], len(first)),
        (two["email"], len(shared)),
    ]
    assert state["agreement"] == pytest.approx(1 - len(torn) / len(shared))
    assert (state["conflicts"], state["awaiting_second"]) == (len(torn), 0)

    found = cli("review", "--top", "0", "--send", "--json")
    assert found["sent"] == len(torn) > 0
    queue = int(found["link"].split("/")[-2])
    assert len(work_through(one, queue, team.folder, right_answer)) == len(torn)
    cli("pull")
    assert cli("status", "--json")["conflicts"] == 0
    assert all(len(r["spans"]) == len(GOLD[r["text"]]) for r in labelled(cli))


def on_disk(server, statement, *values):
    """Change the server's own database, to do what no request can."""
    with closing(sqlite3.connect(server.home / "data/label_studio.sqlite3")) as database, database:
        database.execute(statement, values)


def test_a_task_that_was_opened_and_left_soon_goes_to_a_colleague(cli, team, private_server):
    login = {"url": team.server.url, "email": "annotator-3@example.org"}
    login["password"] = add_user(team.server, login["email"])
    project = cli("annotate", "--budget", "1m", "--questions", "full", "--json")["projects"]["full"]
    next_task(team.server, project)
    served = work_through(login, project, team.folder, right_answer)
    assert len(served) == len(questions_of(team.folder)) - 1
    on_disk(
        private_server, "UPDATE tasks_tasklock SET expire_at = datetime(expire_at, '-11 minutes')"
    )
    assert len(work_through(login, project, team.folder, right_answer)) == 1


def test_the_private_server_is_got_back_into_and_never_through_a_proxy(
    cli, private_server, studio_server, tmp_path, monkeypatch
):
    monkeypatch.setenv("PARTIALAB_STUDIO_HOME", str(private_server.home))
    monkeypatch.setenv("ALL_PROXY", f"socks://127.0.0.1:{free_port()}")
    space = Project.create(tmp_path / "project")._space
    settings = partial(call_api, studio_server, path="/api/jwt/settings")
    try:
        for command in (
            lambda: connect(space, None, None).studio.projects(),
            lambda: connect(space, studio_server.url, studio_server.api_key, start=False),
            lambda: cli("studio", "add-user", "annotator-4@example.org"),
        ):
            settings("POST", body={"legacy_api_tokens_enabled": False})
            command()
            assert settings("GET") == {
                "api_tokens_enabled": True,
                "legacy_api_tokens_enabled": True,
            }
        reset = call_api(studio_server, "POST", "/api/current-user/reset-token/")["token"]
        assert connect(space, None, None).studio.projects([0]) == []
        assert private_server.status().api_key == reset
    finally:
        # Later tests hold the first key.
        now = private_server.status().api_key
        on_disk(
            private_server,
            "UPDATE authtoken_token SET key = ? WHERE key = ?",
            studio_server.api_key,
            now,
        )
        private_server.save_key(studio_server.api_key)


def test_watching_outlives_a_restart_retrains_and_stops_at_the_total_budget(team, private_server):
    rounds, messages = [], []

    class Restarting(Progress):
        note = staticmethod(messages.append)

        def warn(self, message):
            messages.append(message)
            private_server.start()

    def on_round(done):
        rounds.append(done)
        team.answer(done.projects)
        if len(rounds) == 1:
            private_server.stop()

    project = Project.open(team.folder, progress=Restarting())
    try:
        total = project.annotate(
            "1m",
            questions=["full"],
            watch=True,
            total_budget="100s",
            interval=0.1,
            on_round=on_round,
        )
    finally:
        private_server.start()
    state = project.status()
    assert (total.stopped, state.open_questions) == ("total-budget", 0)
    assert total.asked == total.pulled == state.answers > rounds[0].asked
    assert 85 < state.spent_seconds <= 100
    assert all(done.trained for done in rounds[1:])
    assert sum("Waiting for it to come back" in message for message in messages) == 1
    assert "spent of 1.7 min, 0 open, F1" in messages[-1]


def test_ctrl_c_ends_watching_cleanly_and_other_commands_run_meanwhile(cli, team):
    command = [sys.executable, "-m", "partialab", "-C", team.folder, "annotate", "--watch"]
    with subprocess.Popen(
        [*command, "--budget", "1m", "--interval", "0.2", "--json"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A test run in the background would pass on its own deafness to Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert any("0 answers" in line for line in process.stderr)
            assert cli("pull", "--json")["pulled"] == 0
            answer_task(team.server, questions_of(team.folder)[0].task_id, [])
            assert any("1 answer" in line for line in process.stderr)
        finally:
            process.send_signal(signal.SIGINT)
        printed, errors = process.communicate()
    assert (process.returncode, "Traceback" in errors) == (0, False)
    assert [json.loads(printed)[key] for key in ("stopped", "pulled")] == ["interrupted", 1]


def test_the_server_takes_a_renamed_and_an_added_type_over_old_answers(cli, team):
    projects = cli("annotate", "--budget", "2m", "--questions", "full", "--json")["projects"]
    (task, question), (later, other), *_ = [p for p in team.tasks(projects) if GOLD[p[1].text]]
    answer_task(team.server, task, right_answer(question))
    for words in ("rename positive good", "rename negative bad", "add neutral"):
        cli("types", *words.split())
    configure(team.folder, 'title = "Dishes"')
    cli("annotate", "--budget", "1s")
    shown = call_api(team.server, "GET", f"/api/projects/{projects['full']}/")
    assert shown["title"] == "Dishes: questions"
    assert all(f'value="{name}"' in shown["label_config"] for name in ("good", "bad", "neutral"))
    answer_task(team.server, later, right_answer(other))
    assert cli("pull", "--json")["pulled"] == 1
    names = {span["label"] for record in labelled(cli) for span in record["spans"]}
    assert set() < names <= {"good", "bad"}


def test_task_files_and_a_real_export_make_the_round_trip(cli, team, tmp_path):
    project, folder = Project.open(team.folder), tmp_path / "tasks"
    project.import_files(write_jsonl(tmp_path / "guesses.jsonl", reviews(120)), suggestions=True)
    for budget, kind in (("30s", "full"), ("50s", "focus")):
        cli("annotate", "--budget", budget, "--questions", kind, "--to", folder)
    for kind in ("full", "focus"):
        made = {"title": "by hand", "label_config": (folder / f"{kind}.config.xml").read_text()}
        path = (
            f"/api/projects/{(key := call_api(team.server, 'POST', '/api/projects/', made)['id'])}"
        )
        tasks = json.loads((folder / f"{kind}-001.tasks.json").read_text())
        call_api(team.server, "POST", f"{path}/import", tasks)
        while task := next_task(team.server, key):
            answer_task(team.server, task["id"], task["predictions"][0]["result"])
        export = tmp_path / f"{kind}.json"
        export.write_text(
            json.dumps(call_api(team.server, "GET", f"{path}/export?exportType=JSON"))
        )
        assert cli("import", export, "--json")["pulled"] == len(tasks)
    assert {record["kind"] for record in labelled(cli)} == {"full", "spans"}
    state = project.status()
    assert (state.open_questions, state.annotators[0].accepted) == (0, 1)


def test_an_erased_sentence_leaves_the_server_even_as_a_neighbour(team, tiny_encoder, tmp_path):
    project = Project.create(tmp_path / "small", types=["a", "b"], encoder=tiny_encoder)
    texts = ["we came late.", "my private word.", "they left."]
    records = [{"text": text, "document": "d", "id": text[:2]} for text in texts]
    project.import_files(write_jsonl(tmp_path / "three.jsonl", records))
    path = f"/api/tasks/?project={project.annotate('9m', questions=['full']).projects['full']}"
    assert json.dumps(call_api(team.server, "GET", path)).count("private") == 3
    assert project.forget("my").tasks == 1
    left = call_api(team.server, "GET", path)
    assert (left["total"], "private" in json.dumps(left)) == (2, False)
