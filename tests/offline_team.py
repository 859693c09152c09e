"""Annotators without a server: they read task files and write exports of the server's shape."""

import json
from itertools import count

import pytest

from partialab import Project
from partialab.project.annotators.task_files import import_answers
from partialab.screens.names import KEY
from tests.reviews import reviews, write_jsonl
from tests.studio_fixtures import questions_of


class Desk:
    """Stands where one Label Studio would, between ``annotate --to`` and ``import``."""

    _clock = count(1)

    def __init__(self, project):
        self.project, self.folder = project, project.folder.parent / "tasks"
        self._tasks, self._ids = {}, count(1)

    def ask(self, budget="1m", **options):
        """Run a round, and give all the open questions."""
        self.project.annotate(budget, to=self.folder, **options)
        return questions_of(self.project.folder)

    def task(self, asked):
        """A question's task, as it was written."""
        files = self.folder.glob("*.tasks.json")
        tasks = [task for path in files for task in json.loads(path.read_text("utf-8"))]
        (task,) = [task for task in tasks if task["data"][KEY] == asked.key]
        return task

    def answer(self, asked, result, *, by="annotator-1@example.org", seconds=10, skip=False):
        """Give or edit someone's answer. A ``result`` of None deletes it."""
        now = f"2030-01-01T00:00:00.{next(self._clock):06}Z"
        blank = {"id": next(self._ids), "data": self.task(asked)["data"], "annotations": []}
        task = self._tasks.setdefault(asked.key, {**blank, "created_at": now})
        old = [each for each in task["annotations"] if each["completed_by"]["email"] == by]
        answer = {"id": old[0]["id"] if old else next(self._ids), "completed_by": {"email": by}}
        answer |= {"result": result, "lead_time": seconds, "was_cancelled": skip}
        others = [each for each in task["annotations"] if each not in old]
        task.update(annotations=others + [answer] * (result is not None), updated_at=now)

    def export(self):
        path = self.folder / f"export-{next(self._clock)}.json"
        path.write_text(json.dumps(list(self._tasks.values())), "utf-8")
        return path

    def hand_in(self):
        return import_answers(self.project._space, self.export())


@pytest.fixture
def desk(tmp_path, tiny_encoder):
    """A project with forty unlabelled reviews, too few for any to be held out."""
    types = ["positive", "negative"]
    project = Project.create(tmp_path / "project", types=types, encoder=tiny_encoder)
    project.import_files(write_jsonl(tmp_path / "pool.jsonl", reviews(40)), kind="none")
    return Desk(project)
