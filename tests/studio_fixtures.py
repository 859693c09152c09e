"""A real Label Studio for the tests, and an annotator who answers through its API."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import httpx
import pytest

from partialab.studio.server import PrivateServer, ServerInfo, free_port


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
