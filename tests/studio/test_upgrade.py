"""Questions that release 0.1.0 left open on a server, with their drafts and answers."""

import json
import shutil
from collections import defaultdict

import pytest

from partialab import Project
from partialab.project.annotators.protocol import Pulled
from partialab.project.loop.review import worded
from partialab.screens.names import KEY
from partialab.screens.screen import Screen
from partialab.store import answers, queues
from partialab.studio.client import Studio
from tests.releases import interface
from tests.releases.interface import HOME
from tests.studio_browser import annotator_at

pytestmark = pytest.mark.studio
RECORDED = HOME / "0.1.0-interface" / "questions"


def send_as_released(project, server):
    """Give each kind a project with the release's own config and tasks. Returns their links."""
    studio, by_kind, links = Studio(server.url, server.api_key), defaultdict(list), {}
    tasks = {t["data"][KEY]: t for t in json.loads((RECORDED / "tasks.json").read_text("utf-8"))}
    with project._space.database.transaction(write=True) as connection:
        for asked in queues.questions_in(connection, ["open"]):
            by_kind[asked.queue_kind].append(asked)
        for kind, own in by_kind.items():
            config = (HOME / "0.1.0-screens" / f"{kind}.config.xml").read_text("utf-8")
            queue = queues.add_queue(connection, kind, studio.url)
            made = studio.create_project(Screen(kind, config, ""), marker=queue.marker)
            ids = studio.push(made, [tasks[asked.key] for asked in own])
            queues.update_queue(connection, queue.id, remote_id=made, config="released")
            places = {q.id: {"queue_id": queue.id, "task_id": ids[q.key]} for q in own}
            queues.update_questions(connection, places)
            links[kind] = studio.link(made)
    return links


def test_drafts_and_answers_of_the_first_release_come_back(studio_server, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(HOME / "0.1.0", tmp_path / "project"))
    shutil.copy(RECORDED / "partialab.db", ".")
    interface.name_encoder((tmp_path / "project" / "encoder").resolve())
    project, server = Project.open("."), studio_server
    address = {"url": server.url, "api_key": server.api_key}
    links = send_as_released(project, server)

    def draft(*steps):
        for step, argument in steps:
            step(argument)
        me.save_draft()

    with annotator_at(server.url, server.email, server.password) as me:
        # The released screens have no class that the script acts on, so they behave as they did.
        me.open(links["full"])
        draft((me.click, "bread"), (me.press, "2"))
        me.open(links["segmentation"])
        draft((me.drag, "rained"))
        me.open(links["type"])
        me.press("x")
        me.submit()
        draft((me.press, "0"))
        me.open(links["focus"])
        me.press("2")
        me.drag("the staff")
        me.submit()
        draft((me.click, "curry"), (me.press, "Backspace"))
        me.open(links["sentence"])
        draft((me.press, "1"))

        before = project.status().open_seconds
        done = project.annotate(before + 30, questions=["full"], device="cpu", **address)
        assert (done.pulled, done.links) == (2, links)
        assert {queue.name for queue in done.queues} == {*links, "questions"}
        for link in links.values():
            me.open(link)
            assert me.page.locator(".partialab-kind").count()
            me.submit()
        me.open(links["focus"])
        me.press("1")
        me.submit()

    assert project.pull(**address) == Pulled(6)
    with project._space.database.transaction() as connection:
        given = [each for each in answers.current_answers(connection) if each.asked.queue_id]
    said = [a.annotation and worded(a.annotation, a.asked.question.text) for a in given]
    assert sorted(said, key=str) == sorted(
        [
            "«bread» negative, «cake» negative",
            "«rained» span",
            None,
            "«wine list» in no span (rest unknown)",
            "«the staff» negative (rest unknown)",
            "«green» in no span (rest unknown)",
            "«the» positive (rest unknown)",
            "negative somewhere",
        ],
        key=str,
    )
    after = project.annotate("1s", device="cpu", **address)
    assert "focus" not in {queue.name for queue in after.queues}
