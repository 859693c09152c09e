"""Crashes, lost replies and reused ids, against a real Label Studio."""

import multiprocessing
import os
import signal
import threading
from contextlib import contextmanager
from itertools import count

import httpx
import pytest

from partialab import Project
from partialab.errors import StudioError
from partialab.labels.questions import Question
from partialab.progress import Progress
from partialab.project import project as project_module
from partialab.project.annotators.label_studio import LabelStudio
from partialab.project.annotators.protocol import ask
from partialab.screens.names import KEY
from partialab.store import corpus, queues
from partialab.store.database import Database
from partialab.studio import client
from tests.reviews import reviews, write_jsonl
from tests.studio_fixtures import (
    answer_task,
    call_api,
    configure,
    labelled,
    questions_of,
    right_answer,
)

pytestmark = [pytest.mark.studio, pytest.mark.usefixtures("short_training")]
SEND = httpx.HTTPTransport.handle_request


def on_server(server, project):
    path = f"/api/tasks/?project={project}&fields=all&page_size=1000"
    return call_api(server, "GET", path)["tasks"]


def killed_at(step, command, *, reads):
    """Run ``command`` in a process that is killed just before its ``step``-th lasting effect.

    An effect is a commit, or a request that changes the server, or with ``reads`` any request.
    False if there were fewer.
    """

    def run():
        effects, transaction = count(1), Database.transaction

        def effect():
            if next(effects) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        def send(self, request):
            if reads or request.method != "GET":
                effect()
            return SEND(self, request)

        @contextmanager
        def doomed(self, *, write=False):
            with transaction(self, write=write) as connection:
                yield connection
                if write:
                    effect()

        httpx.HTTPTransport.handle_request, Database.transaction = send, doomed
        command()

    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    process.join(timeout=600)
    process.kill()
    assert process.exitcode in (0, -signal.SIGKILL)
    return bool(process.exitcode)


@pytest.mark.parametrize(("command", "fewest_steps"), [("annotate", 15), ("pull", 7)])
def test_a_kill_at_any_step_loses_no_answer_and_doubles_no_task(
    team, tiny_encoder, tmp_path, command, fewest_steps
):
    server = team.server
    records = write_jsonl(tmp_path / "few.jsonl", reviews(10))

    def run(folder):
        if command == "pull":
            return Project.open(folder).pull()
        return Project.open(folder).annotate("50s", questions=["segmentation"])

    for step in count(1):
        folder = tmp_path / f"step-{step}"
        project = Project.create(folder, types=["positive", "negative"], encoder=tiny_encoder)
        project.import_files(records, suggestions=True)
        # Two queues, so that a project is also created.
        configure(folder, 'queues = "by-kind"')
        project = Project.open(folder)
        first = project.annotate("45s", questions=["full"]).projects["full"]
        *answered, deleted = sorted(questions_of(folder), key=lambda asked: asked.task_id)
        for asked in answered:
            answer_task(server, asked.task_id, [])  # with no span, there is nothing to train on
        call_api(server, "DELETE", f"/api/tasks/{deleted.task_id}/")
        configure(folder, "overlap = 0.5")

        killed = killed_at(step, lambda folder=folder: run(folder), reads=command == "pull")
        run(folder)

        state = project.status()
        assert state.answers == state.kinds["full"] == len(answered) > 0, step
        assert len(on_server(server, first)) == len(answered)
        made = call_api(server, "GET", "/api/projects/?page_size=1000&include=id,title")["results"]
        own = [each["id"] for each in made if each["title"].startswith(f"step-{step}: ")]
        assert not [each for each in made if "temporary" in each["title"]], step
        if command == "annotate":
            (second,) = set(own) - {first}
            tasks = [(t["data"][KEY], t["id"], t["overlap"]) for t in on_server(server, second)]
            asked = [(q.key, q.task_id, q.question.annotators) for q in questions_of(folder)]
            assert sorted(tasks) == sorted(asked), step
            assert {annotators for *_, annotators in asked} == {1, 2}
            assert min(task for _, task, _ in tasks) > deleted.task_id, step
            assert team.studio.projects([second])[0].suggesting
        assert state.open_questions == len(questions_of(folder))
        for each in own:
            call_api(server, "DELETE", f"/api/projects/{each}/")
        if not killed:
            break
    assert step > fewest_steps


@contextmanager
def interfering(monkeypatch, fault):
    """Pass the second batch of a push to ``fault``, with a function that really sends it."""
    batches = count(1)

    def send(self, request):
        if request.url.path.endswith("/import") and next(batches) == 2:
            return fault(request, lambda: SEND(self, request))
        return SEND(self, request)

    with monkeypatch.context() as patch:
        patch.setattr(client, "_BATCH", 2)
        patch.setattr(httpx.HTTPTransport, "handle_request", send)
        yield
    assert next(batches) > 2


def assert_one_task_each(team, project):
    keys = [task["data"][KEY] for task in on_server(team.server, project)]
    asked = questions_of(team.folder, "planned", "open", "answered")
    assert sorted(keys) == sorted(each.key for each in asked)
    assert len(keys) > 4


@pytest.mark.parametrize("cause", ["HTTP 502", "did not answer in time"])
def test_a_batch_that_was_stored_before_a_fault_is_not_sent_again(cli, team, monkeypatch, cause):
    def fault(request, send):
        send().read()
        if cause == "HTTP 502":
            return httpx.Response(502, stream=httpx.ByteStream(b"<h1>Bad Gateway</h1>"))
        raise httpx.ReadTimeout("timed out")

    with interfering(monkeypatch, fault):
        assert cause in cli("annotate", "--budget", "90s", status=1)
    assert_one_task_each(team, cli("annotate", "--budget", "90s", "--json")["projects"]["full"])


def test_a_batch_that_arrives_after_its_repeat_is_cleared_and_its_answers_kept(
    cli, team, monkeypatch
):
    late = []

    def fault(request, send):
        late.append(send)
        raise httpx.ReadTimeout("timed out")

    with interfering(monkeypatch, fault):
        cli("annotate", "--budget", "90s", status=1)
    project = cli("annotate", "--budget", "90s", "--json")["projects"]["full"]
    late[0]().read()
    answer_task(team.server, max(task["id"] for task in on_server(team.server, project)), [])
    assert [cli("pull", "--json")["pulled"] for _ in range(2)] == [1, 0]
    assert_one_task_each(team, project)
    assert len(labelled(cli)) == 1


def test_a_personal_token_whose_access_ends_in_mid_push_is_renewed(
    cli, team, personal_token, monkeypatch
):
    refusals = []

    def fault(request, send):
        assert request.headers["authorization"].startswith("Bearer ")
        request.headers["authorization"] += "spent"
        reply = send()
        refusals.append(reply.status_code)
        return reply

    monkeypatch.setenv("LABEL_STUDIO_API_KEY", personal_token)
    with interfering(monkeypatch, fault):
        done = cli("annotate", "--budget", "90s", "--json")
    assert refusals == [401]
    assert_one_task_each(team, done["projects"]["full"])


def test_a_tab_that_shows_a_deleted_task_cannot_answer_a_new_one(cli, team):
    project = cli("annotate", "--budget", "1m", "--json")["projects"]["full"]
    stale = [task["id"] for task in on_server(team.server, project)]
    call_api(team.server, "DELETE", f"/api/projects/{project}/")
    again = cli("annotate", "--budget", "1m", "--json")["projects"]["full"]
    assert min(task["id"] for task in on_server(team.server, again)) > max(stale)
    with pytest.raises(httpx.HTTPStatusError, match="404"):
        answer_task(team.server, max(stale), [])


def test_a_project_that_was_missing_for_a_while_is_taken_up_again(cli, team):
    projects = cli("annotate", "--budget", "1m", "--json")["projects"]
    (task, question), *rest = team.tasks(projects)
    answer_task(team.server, task, right_answer(question))
    path = f"/api/projects/{projects['full']}/"
    description = call_api(team.server, "GET", path)["description"]
    call_api(team.server, "PATCH", path, {"description": "ours"})
    assert (cli("pull", "--json")["pulled"], questions_of(team.folder)) == (0, [])
    call_api(team.server, "PATCH", path, {"description": description})
    assert cli("pull", "--json")["pulled"] == 1
    assert len(questions_of(team.folder)) == len(rest)


def test_two_commands_at_once_take_turns(team):
    class Waiting(Progress):
        def note(self, message):
            if "Waiting for another" in message:
                waiting.release()

    def annotate():
        rounds.append(Project.open(team.folder, progress=Waiting()).annotate("90s"))

    waiting, rounds = threading.Semaphore(0), []
    threads = [threading.Thread(target=annotate) for _ in range(2)]
    with Project.open(team.folder)._space.exclusive():
        for thread in threads:
            thread.start()
            assert waiting.acquire(timeout=300)
    for thread in threads:
        thread.join()
    assert sorted(bool(done.asked) for done in rounds) == [False, True]
    assert_one_task_each(team, rounds[0].projects["full"])


def test_a_review_uses_the_queues_that_were_made_while_it_trained(cli, team, monkeypatch):
    def find_problems(*args, **options):
        rounds.append(Project.open(team.folder).annotate("90s"))
        return real(*args, **options)

    rounds, real = [], project_module.find_problems
    monkeypatch.setattr(project_module, "find_problems", find_problems)
    spans = [{"start": 0, "end": 3, "label": name} for name in ("positive", "negative")]
    conflict = [*reviews(2), *({"text": "Tea.", "spans": [span]} for span in spans)]
    cli("import", write_jsonl(team.folder / "conflict.jsonl", conflict))
    assert Project.open(team.folder).review(top=0, send=True).sent == 1
    with Project.open(team.folder)._space.database.transaction() as connection:
        kinds = [queue.kind for queue in queues.all_queues(connection)]
    assert rounds[0].asked
    assert sorted(kinds) == ["questions", "review"]


def test_a_queue_that_was_sent_is_open_though_the_next_one_fails(cli, team, monkeypatch):
    def send(self, request):
        if request.url.path.endswith("/import") and next(imports) > 1:
            return httpx.Response(400, stream=httpx.ByteStream(b"{}"))
        return SEND(self, request)

    imports = count(1)
    configure(team.folder, 'queues = "by-kind"')
    space = Project.open(team.folder)._space
    with space.database.transaction(write=True) as connection:
        ids = corpus.trainable_ids(connection, labelled=False)[:2]
        one, two = corpus.load_sentences(connection, ids).values()
        chosen = [Question("full", one), Question("sentence", two)]
        queues.add_questions(connection, chosen, "train", "planned")
    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", send)
    with pytest.raises(StudioError):
        ask(space, LabelStudio(space, None))
    assert [each.question.kind for each in questions_of(team.folder)] == ["full"]
    assert [each.question.kind for each in questions_of(team.folder, "planned")] == ["sentence"]


def test_a_wrong_key_is_refused_before_anything_is_planned(team):
    with pytest.raises(StudioError, match="refused the key") as caught:
        Project.open(team.folder).annotate("1m", api_key="0" * 40, watch=True)
    assert not caught.value.transient
    assert questions_of(team.folder, "planned") == []


def test_a_pull_of_ten_thousand_tasks_takes_a_handful_of_requests(team, tmp_path, monkeypatch):
    project = Project.create(tmp_path / "large", types=["positive", "negative"])
    project.import_files(
        write_jsonl(tmp_path / "large.jsonl", [{"text": f"soup {n}"} for n in range(10_000)])
    )
    space, requests = project._space, []
    with space.database.transaction(write=True) as connection:
        found = corpus.load_sentences(connection, corpus.trainable_ids(connection, labelled=False))
        chosen = [Question("full", sentence) for sentence in found.values()]
        queues.add_questions(connection, chosen, "train", "planned")
    assert ask(space, LabelStudio(space, None)).asked == 10_000

    def send(self, request):
        requests.append(request)
        return SEND(self, request)

    def pull():
        requests.clear()
        return project.pull().pulled, len(requests)

    first, second, *_ = questions_of(project.folder)
    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", send)
    # As if the push were long past: the cursor need not stay behind the clock.
    monkeypatch.setattr(client, "_OVERLAP", -client._OVERLAP)
    assert [pull(), pull()] == [(0, 3), (0, 2)]
    for asked in (first, second):
        answer_task(team.server, asked.task_id, [])
    assert pull() == (2, 4)
    call_api(team.server, "DELETE", f"/api/tasks/{first.task_id}/")
    assert [pull(), pull()] == [(0, 4), (0, 2)]
    assert project.status().kinds["full"] == 2
