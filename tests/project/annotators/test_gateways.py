"""A real Label Studio behind a login gateway, and made to act as the paid editions do."""

import json
import subprocess
from functools import partial
from itertools import cycle

import httpx
import pytest

from partialab import Project
from partialab.errors import StudioError
from partialab.studio import client
from tests.reviews import write_jsonl
from tests.studio_fixtures import answer_task, call_api, questions_of
from tests.studio_gateway import PaidEdition, forward, serving

pytestmark = pytest.mark.studio
LOGIN_PAGE = httpx.Response(200, html="<form>Log in</form>")


@pytest.fixture
def gateway(studio_server, monkeypatch):
    with serving(partial(forward, studio_server)) as gateway:
        monkeypatch.setenv("LABEL_STUDIO_URL", gateway.url)
        monkeypatch.setenv("LABEL_STUDIO_API_KEY", studio_server.api_key)
        yield gateway


@pytest.fixture
def paid(gateway, studio_server):
    gateway.answer = PaidEdition(studio_server)
    return gateway.answer


@pytest.fixture
def project(gateway, tiny_encoder, tmp_path):
    project = Project.create(tmp_path / "project", types=["a", "b"], encoder=tiny_encoder)
    texts = ["we came late.", "my private word.", "they left."]
    records = [{"text": text, "document": "d", "id": text[:2]} for text in texts]
    project.import_files(write_jsonl(tmp_path / "three.jsonl", records))
    return project


def ask(project):
    return project.annotate("9m", questions=["full"]).projects["full"]


def tasks_in(server, board):
    return call_api(server, "GET", f"/api/tasks/?project={board}")["tasks"]


def intercepting(server, method, reply):
    def answer(request):
        if request.url.path == "/login":
            return LOGIN_PAGE
        return reply if request.method == method else forward(server, request)

    return answer


def redirect(status):
    return httpx.Response(status, headers={"location": "/login?ticket=hunter2"})


@pytest.mark.parametrize("method", ["DELETE", "PATCH"])
def test_nothing_is_forgotten_while_the_server_holds_it(project, gateway, studio_server, method):
    board = ask(project)
    for reply, cause in [
        (redirect(302), "redirected"),
        (redirect(307), "login page"),
        (LOGIN_PAGE, "login page"),
        (httpx.Response(200, json={}), "still holds the text"),
    ]:
        gateway.answer = intercepting(studio_server, method, reply)
        with pytest.raises(StudioError, match=f"{cause}.*Nothing was erased") as caught:
            project.forget("my")
        assert "hunter2" not in str(caught.value)
    gateway.answer = partial(forward, studio_server)
    assert project.forget("my").sentences == 1
    assert "private" not in json.dumps(tasks_in(studio_server, board))


def test_a_project_that_lost_its_mark_is_erased_from_too(project, studio_server):
    board = ask(project)
    call_api(studio_server, "PATCH", f"/api/projects/{board}/", {"description": "ours"})
    project.pull()
    assert project.forget("my").tasks == 1
    assert "private" not in json.dumps(tasks_in(studio_server, board))


def test_no_write_takes_a_redirect_for_success(gateway, studio_server):
    def to_itself(request):
        if request.method == refused:  # the GET that follows gets a proper reply
            return httpx.Response(302, headers={"location": str(request.url)})
        return forward(studio_server, request)

    studio = client.Studio(gateway.url, studio_server.api_key)
    spacer = studio.create_project(client._SPACER, marker="redirected")
    gateway.answer, refused = to_itself, "PATCH"
    with pytest.raises(StudioError, match=r"update project.*redirected"):
        studio.update_project(spacer, client._SPACER)
    refused = "DELETE"
    with (
        pytest.raises(StudioError, match=r"delete project.*redirected"),
        studio.ids_above(0, marker="redirected"),
    ):
        pass
    refused = None
    with studio.ids_above(0, marker="redirected"):
        pass
    assert studio.find_project("redirected") is None


def test_a_paid_edition_that_limits_requests_gets_each_task_once(
    project, gateway, paid, studio_server, monkeypatch
):
    limited = cycle([httpx.Response(429, headers={"retry-after": "0"}), None])
    gateway.answer = lambda request: next(limited) or paid(request)
    monkeypatch.setattr(client, "_BATCH", 2)
    board, asked = ask(project), questions_of(project.folder)
    studio = client.Studio(studio_server.url, studio_server.api_key)
    assert {each.key: each.task_id for each in asked} == studio.task_keys(board)
    assert len(paid.keys_sent()) == len(asked) == 3
    call_api(studio_server, "DELETE", f"/api/projects/{board}/")
    assert len(tasks_in(studio_server, ask(project))) == 3
    assert not [each for each in studio.projects() if "temporary" in each.description]


def test_the_servers_own_background_import_is_waited_for(
    project, private_server, studio_server, monkeypatch
):
    """The community edition holds the code that the paid ones run, and this switches it on."""
    script = (
        "from label_studio import server; server._setup_env()\n"
        "from data_import.api import ImportAPI\n"
        "ImportAPI.sync_import = ImportAPI.async_import; server.main()"
    )

    def launch(command, popen=subprocess.Popen, **options):
        at = command.index("-m")
        return popen([*command[:at], "-c", script, *command[at + 2 :]], **options)

    private_server.stop()
    try:
        with monkeypatch.context() as patch:
            patch.setattr(subprocess, "Popen", launch)
            private_server.start()
        board = ask(project)
        foreign = [{"text": "a", "html": ""}]
        reply = call_api(studio_server, "POST", f"/api/projects/{board}/import", foreign)
        assert list(reply) == ["import"]
        answer_task(studio_server, questions_of(project.folder)[0].task_id, [])
        assert project.pull().pulled == 1
    finally:
        private_server.stop()
        private_server.start()


def test_a_failed_import_gives_its_cause_and_is_sent_again(project, paid, studio_server):
    paid.failure = "The quota of tasks is used up"
    with pytest.raises(StudioError, match=paid.failure):
        ask(project)
    paid.failure = None
    assert len(tasks_in(studio_server, ask(project))) == 3


def test_a_slow_import_is_neither_sent_again_nor_missed_by_an_erasure(
    project, paid, studio_server, monkeypatch
):
    paid.stalled = True
    monkeypatch.setattr(client, "_IMPORT_SECONDS", 0)
    for command in (ask, ask, lambda project: project.forget("my")):
        with pytest.raises(StudioError, match="still running"):
            command(project)
    paid.stalled = False
    assert len(tasks_in(studio_server, ask(project))) == len(paid.keys_sent()) == 3


def test_an_annotator_keeps_one_name_when_the_list_of_users_is_refused(
    project, gateway, studio_server
):
    ask(project)
    for asked in questions_of(project.folder)[:2]:
        answer_task(studio_server, asked.task_id, [])
        assert project.pull().pulled == 1
        gateway.answer = PaidEdition(studio_server)
    people = project.status().annotators
    assert [(each.name, each.answers) for each in people] == [(studio_server.email, 2)]
