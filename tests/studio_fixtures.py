"""A real Label Studio for the tests, and annotators who answer through its API."""

from __future__ import annotations

import ssl
from collections.abc import Iterator
from typing import Any

import httpx
import pytest

from partialab import Project
from partialab.project.annotators.gold import GoldAnnotator
from partialab.screens.screen import result_of
from partialab.store import queues
from partialab.studio.addresses import free_port
from partialab.studio.client import Studio
from partialab.studio.server import PrivateServer, ServerInfo
from tests.reviews import SCHEMA, full, read_jsonl, reviews

GOLD = {record["text"]: full(record).spans for record in reviews(160)}


@pytest.fixture(autouse=True)
def _no_certificates(request, monkeypatch):
    """Each new HTTP client would spend longer loading them than Label Studio takes to answer.

    It is reached over plain HTTP. Certificates are tested in tests/studio/test_network.py.
    """
    if request.node.get_closest_marker("studio"):
        monkeypatch.setattr(ssl.SSLContext, "load_verify_locations", lambda *_, **__: None)


@pytest.fixture(scope="session")
def private_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[PrivateServer]:
    """A running server with a temporary home. Its environment is cached between runs."""
    server = PrivateServer(tmp_path_factory.mktemp("studio"))
    try:
        server.start(port=free_port())
        yield server
    finally:
        server.stop()


@pytest.fixture(scope="session")
def studio_server(private_server: PrivateServer) -> ServerInfo:
    """The address and credentials of the running server. A restart changes only its ``pid``."""
    return private_server.start()


@pytest.fixture(scope="session")
def personal_token(studio_server):
    """The owner's personal access token. The server makes only one at a time."""
    token = call_api(studio_server, "POST", "/api/token/")["token"]
    yield token
    call_api(studio_server, "POST", "/api/token/blacklist/", {"refresh": token})


def call_api(server: ServerInfo, method: str, path: str, body: Any = None) -> Any:
    """The JSON reply to a request that must succeed, or None if it has no body."""
    reply = httpx.request(
        method,
        server.url + path,
        json=body,
        headers={"Authorization": f"Token {server.api_key}"},
        timeout=120,
        trust_env=False,
    )
    reply.raise_for_status()
    return reply.json() if reply.content else None


def next_task(server: ServerInfo, project_id: int) -> dict[str, Any] | None:
    """The task that the labelling stream serves next, or None when it is done."""
    try:
        return dict(call_api(server, "GET", f"/api/projects/{project_id}/next/"))
    except httpx.HTTPStatusError as error:
        if error.response.status_code != 404:
            raise
        return None


def answer_task(
    server: ServerInfo,
    task_id: int,
    result: list[dict[str, Any]],
    *,
    seconds: float | None = None,
    skip: bool = False,
) -> int:
    """Submit ``result``, as ``result_of`` makes it, or skip the task. Gives the answer's id."""
    body = {"result": result, "lead_time": seconds, "was_cancelled": skip}
    return int(call_api(server, "POST", f"/api/tasks/{task_id}/annotations/", body)["id"])


def questions_of(folder, *states):
    """A project's stored questions, by default the open ones."""
    with Project.open(folder)._space.database.transaction() as connection:
        return queues.questions_in(connection, states or ["open"])


def right_answer(question):
    """What someone who knows the gold labels submits."""
    return result_of(GoldAnnotator(GOLD, SCHEMA).answer(question), question, SCHEMA)


def labelled(cli):
    """The exported pool records that have a label."""
    return [r for r in read_jsonl(cli("export")) if r["kind"] != "none" and "split" not in r]


class Team:
    """Annotators who answer a project's open questions through the server's API."""

    def __init__(self, server, folder):
        self.server, self.folder = server, folder
        self.studio = Studio(server.url, server.api_key)

    def tasks(self, projects):
        """Each open question with the id of its task."""
        ids = {
            k: t for project in projects.values() for k, t in self.studio.task_keys(project).items()
        }
        return [(ids[asked.key], asked.question) for asked in questions_of(self.folder)]

    def answer(self, projects, pace=1.0):
        tasks = self.tasks(projects)
        for task, question in tasks:
            answer_task(self.server, task, right_answer(question), seconds=pace * question.seconds)
        return len(tasks)


@pytest.fixture
def team(cli, corpus, tiny_encoder, studio_server, tmp_path, monkeypatch):
    """A project of made-up reviews with a test split, set to use the running server."""
    monkeypatch.setenv("LABEL_STUDIO_URL", studio_server.url)
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", studio_server.api_key)
    cli("init", "--types", "positive,negative", "--encoder", tiny_encoder)
    cli("import", corpus["text"])
    cli("import", corpus["test"], "--split", "test")
    return Team(studio_server, tmp_path / "project")


def configure(folder, text):
    """Put settings at the top of a project's partialab.toml."""
    path = folder / "partialab.toml"
    path.write_text(text + "\n" + path.read_text("utf-8"), "utf-8")
