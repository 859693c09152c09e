"""Keeping the queues in step with their Label Studio projects, so that any step can be repeated.

Whatever is about to be created on the server is first stored with a key of its own. After a crash
or a lost reply, that key tells whether it arrived.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

from partialab.errors import StudioError
from partialab.labels.questions import SHARED, in_order
from partialab.project.annotators.protocol import OpenQueue
from partialab.project.annotators.tasks import Screens
from partialab.project.workspace import Workspace
from partialab.screens.screen import has_prediction
from partialab.store import queues
from partialab.store.answers import Response
from partialab.store.queues import Asked, Queue
from partialab.store.rows import digest
from partialab.studio.client import RemoteProject, Studio


class Sync:
    """The queues on the server that they call ``place``. Hold the project's lock to use it."""

    def __init__(self, space: Workspace, studio: Studio, place: str) -> None:
        self._space, self._studio, self._place = space, studio, place
        self._transaction = space.database.transaction
        with self._transaction() as connection:
            self._screens = Screens(space, connection)
            self._queues = {queue.id: queue for queue in queues.all_queues(connection)}
        ids = [queue.remote_id for queue in self._queues.values()]
        # This request is made even with no queue, so that a wrong address or key fails at once.
        remote = self._studio.projects(None if None in ids else [0, *filter(None, ids)])
        self._remote: dict[int, RemoteProject] = {}
        self.elsewhere: list[Queue] = []
        """The queues that are on other servers."""

        for queue in list(self._queues.values()):
            self._find(queue, next((each for each in remote if each.marked(queue.marker)), None))

    @property
    def projects(self) -> dict[str, int]:
        """The Label Studio project of each kind: one that has open questions, or the newest."""
        with self._transaction() as connection:
            busy = queues.queues_with_open_questions(connection)
            kinds = {
                key: queues.kinds_on_queue(connection, self._queues[key]) for key in self._remote
            }

        def rank(key: int) -> tuple[int, int]:
            # A kind's own queue, from before they were shared, is named until it is empty.
            return 0 if key not in busy else 1 if self._queues[key].kind == SHARED else 2, key

        found = {
            kind: self._remote[key].id for key in sorted(kinds, key=rank) for kind in kinds[key]
        }
        return {kind: found[kind] for kind in in_order(found)}

    def open_queues(self) -> list[OpenQueue]:
        """The queues that have open questions: reviews first, then by their best question."""
        with self._transaction() as connection:
            waiting = queues.waiting_places(connection)
        kinds: dict[int, Counter[str]] = {}
        for key, kind in waiting:
            if key in self._remote:
                kinds.setdefault(key, Counter())[kind] += 1
        return [
            OpenQueue(
                self._queues[key].kind,
                self._studio.link(self._remote[key].id),
                {kind: counts[kind] for kind in in_order(counts)},
            )
            for key, counts in kinds.items()
        ]

    @property
    def all_projects(self) -> list[int]:
        """Every project on this server that may hold a task of ours."""
        # A project that has lost its marker counts as deleted, but still holds its tasks.
        ids = [b.remote_id for b in self._queues.values() if b.url == self._place and b.remote_id]
        return [project.id for project in self._studio.projects([0, *ids])]

    def finish_imports(self) -> None:
        """Wait until no task of ours is still on its way into a project."""
        for key in self._remote:
            self._finish_import(key)

    def pull(self) -> Iterator[list[Response]]:
        """Yield each queue's changed tasks. Its cursor moves on once the caller has stored them."""
        with self._transaction() as connection:
            left = queues.queues_with_open_questions(connection)
        for place in dict.fromkeys(queue.url for queue in self.elsewhere if queue.id in left):
            self._space.progress.warn(
                f"Some open questions are on another server ({place}). `annotate` asks them "
                "here too; answers given there come in when you pull from it."
            )
        for key, project in self._remote.items():
            queue = self._queues[key]
            tasks, cursor = self._studio.changed(project.id, queue.cursor)
            with self._transaction() as connection:
                responses = self._screens.responses(connection, tasks)
                expected = queues.count_on_queue(connection, key) + queue.surplus
            yield responses
            self._keep(key, cursor=cursor)
            # A deleted task leaves no trace but the count.
            if project.tasks != expected:
                self._reconcile(key, project)

    def push(self, waiting: Sequence[Asked]) -> int:
        """Send every ``waiting`` question that this server lacks, and count them."""
        with self._transaction() as connection:
            begun = [q for q in queues.unconfirmed(connection) if q.queue_id in self._remote]
        moved = [asked for asked in waiting if asked.queue_id not in self._remote]
        unsent = [*begun, *moved]
        here = [queue for queue in self._queues.values() if queue.url == self._place]
        last = max((queue.last_task_id for queue in here), default=0) if unsent else 0
        marker = f"{here[0].marker}-spacer" if here else None
        shared = self._space.config.queues != "by-kind"
        batches: dict[str, list[Asked]] = {self._queues[key].kind: [] for key in self._remote}
        for asked in unsent:
            # One that may have arrived before a crash stays with its queue.
            old = self._queues[asked.queue_id].kind if asked.queue_id in self._remote else None
            batches.setdefault(old or asked.queue_name(shared=shared), []).append(asked)
        with self._studio.ids_above(last, marker=marker) if marker else nullcontext():
            for name in in_order(batches):
                key = self._ready_queue(name)
                if batches[name]:
                    self._send(key, batches[name])
        return sum(asked.state in queues.WAITING for asked in unsent)

    def _send(self, key: int, batch: Sequence[Asked]) -> None:
        project, record = self._remote[key], self._import_record(key)
        self._finish_import(key)
        # A question that already names a queue may have arrived before a crash.
        ids = self._studio.task_keys(project.id) if any(q.queue_id for q in batch) else {}
        missing = [q for q in batch if q.key not in ids and q.state in queues.WAITING]
        with self._transaction(write=True) as connection:
            queues.update_questions(connection, {q.id: _placed(key, None) for q in batch})
            tasks = self._screens.tasks(
                connection, missing, shared=self._queues[key].kind == SHARED
            )
        ids |= self._studio.push(project.id, tasks, queued=lambda n: record.write_text(str(n)))
        record.unlink(missing_ok=True)
        sent = [asked for asked in batch if asked.key in ids]
        for asked in sent:
            if asked.question.annotators > 1:
                self._studio.ask_several(ids[asked.key], asked.question.annotators)
        if not project.suggesting and any(has_prediction(asked.question) for asked in sent):
            self._studio.show_suggestions(project.id)
        self._note_ids(key, ids)
        # Tasks that came before a crash were counted as surplus, and are ours from now on.
        if len(sent) > len(missing):
            self._keep(key, surplus=0)
        with self._transaction(write=True) as connection:
            changes = {q.id: _placed(key if q.key in ids else None, ids.get(q.key)) for q in batch}
            queues.update_questions(connection, changes)
            queues.mark_open(connection, sent)  # now, since the next queue may fail

    def _import_record(self, key: int) -> Path:
        """The file that holds the id of a queue's background import. The server lists none."""
        return self._space.cache / f"import-{self._queues[key].marker}"

    def _finish_import(self, key: int) -> None:
        """Wait for an import that an earlier command left running, as its tasks may still come."""
        record = self._import_record(key)
        if record.exists() and (import_id := record.read_text()):
            try:
                self._studio.wait_for_import(self._remote[key].id, int(import_id))
            except StudioError as error:
                if error.status != 404:
                    message = f"{error} If that import will never end, delete {record}."
                    raise StudioError(message, error.status, transient=error.transient) from None
        record.unlink(missing_ok=True)

    def _ready_queue(self, kind: str) -> int:
        """The id of a kind's queue, whose project exists and shows the current screen."""
        screen = self._screens.screen(kind)
        config = digest(astuple(screen))
        usable = [
            queue
            for queue in self._queues.values()
            if queue.kind == kind and queue.url == self._place and not queue.retired
        ]
        if not usable:
            with self._transaction(write=True) as connection:
                usable = [queues.add_queue(connection, kind, self._place)]
        queue = self._queues[usable[-1].id] = usable[-1]
        if queue.id not in self._remote:
            made = self._studio.create_project(screen, marker=queue.marker)
            self._remote[queue.id] = RemoteProject(made, "", 0, suggesting=False)
            self._studio.hide_columns(made)
        elif queue.config != config:
            self._studio.update_project(self._remote[queue.id].id, screen)
            self._studio.hide_columns(self._remote[queue.id].id)
        self._keep(queue.id, remote_id=self._remote[queue.id].id, config=config)
        return queue.id

    def _find(self, queue: Queue, project: RemoteProject | None) -> None:
        """Use a queue if it is on this server, and retire it if it has gone from there."""
        if project is not None:
            self._remote[queue.id] = project
            self._keep(queue.id, remote_id=project.id, url=self._place, retired=False)
        elif queue.retired or queue.remote_id is None:
            return
        elif queue.url == self._place:
            self._space.progress.warn(
                f"The Label Studio project of the queue {queue.kind!r} is gone. "
                "The answers that were pulled from it are kept."
            )
            with self._transaction(write=True) as connection:
                queues.match_tasks(connection, queue.id, {})
            self._keep(queue.id, retired=True, surplus=0)
        else:
            self.elsewhere.append(queue)

    def _reconcile(self, key: int, project: RemoteProject) -> None:
        """Learn which tasks were deleted, and delete any spare copy that nobody has answered.

        A push that timed out can be stored after its repeat has looked for it.
        """
        ids, deleted = {}, 0
        found = self._studio.our_tasks(project.id)
        self._note_ids(key, {name: copies[-1]["id"] for name, copies in found.items()})
        for name, copies in found.items():
            first, *spare = sorted(copies, key=lambda task: not task["total_annotations"])
            ids[name] = first["id"]
            for task in spare:
                if not task["total_annotations"]:
                    self._studio.delete_task(task["id"])
                    deleted += 1
        with self._transaction(write=True) as connection:
            queues.match_tasks(connection, key, ids)
            surplus = project.tasks - deleted - queues.count_on_queue(connection, key)
        self._keep(key, surplus=surplus)

    def _note_ids(self, key: int, ids: dict[str, int]) -> None:
        self._keep(key, last_task_id=max([self._queues[key].last_task_id, *ids.values()]))

    def _keep(self, key: int, **values: Any) -> None:
        changed = replace(self._queues[key], **values)
        if changed != self._queues[key]:
            with self._transaction(write=True) as connection:
                queues.update_queue(connection, key, **values)
            self._queues[key] = changed


def _placed(queue_id: int | None, task_id: int | None) -> dict[str, int | None]:
    return {"queue_id": queue_id, "task_id": task_id}
