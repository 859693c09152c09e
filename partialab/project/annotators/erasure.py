"""Erasing sentences from Label Studio."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from partialab.project.annotators.label_studio import connect, has_tasks
from partialab.project.workspace import Workspace
from partialab.screens.results import Json
from partialab.store import queues
from partialab.store.queues import Asked
from partialab.studio.client import Studio
from partialab.studio.errors import StudioError


def erase_tasks(space: Workspace, ids: Iterable[int], url: str | None, api_key: str | None) -> int:
    """Delete the tasks about these sentences, and their text in others. Returns how many.

    Call it before erasing them from the store, and outside any transaction. It can be
    repeated. No server is contacted if none was ever sent one of the sentences.
    """
    gone = set(ids)
    with space.exclusive():
        with space.database.transaction() as connection:
            showing = {asked.key: asked for asked in queues.questions_showing(connection, gone)}
            retired = any(queue.retired for queue in queues.all_queues(connection))
        if any(q.queue_id is None and q.state == "open" for q in showing.values()):
            space.progress.warn(
                "Some of this text was written to task files by `annotate --to`. "
                "Delete it from those files, and from any Label Studio that imported them."
            )
        # A question forgets its queue when the project seems to be gone, which it may not be.
        unplaced = showing and retired and has_tasks(space, url)
        if not (unplaced or any(asked.queue_id for asked in showing.values())):
            return 0
        server = connect(space, url, api_key)
        sync, studio, deleted = server.sync(space), server.studio, 0
        for place in dict.fromkeys(queue.url for queue in sync.elsewhere):
            space.progress.warn(f"Another Label Studio ({place}) may hold this text too.")
        sync.finish_imports()
        for project in sync.all_projects:
            for task_id, data in _to_erase(studio, project, showing, gone):
                if data is None:
                    studio.delete_task(task_id)
                    deleted += 1
                else:
                    studio.rewrite_task(task_id, data)
            for task_id, _ in _to_erase(studio, project, showing, gone):
                raise StudioError(
                    f"Label Studio at {studio.url} accepted the erasure, but task {task_id} of "
                    f"project {project} still holds the text. Delete it there, and try again."
                )
        return deleted


def _to_erase(
    studio: Studio, project: int, showing: Mapping[str, Asked], gone: set[int]
) -> Iterator[tuple[int, Json | None]]:
    """Each task that now holds erased text, with the data to give it, or None to delete it."""
    tasks = studio.our_tasks(project)
    for key, asked in showing.items():
        sides = zip(("before", "after"), asked.neighbours, strict=True)
        # A sentence that another document shares stays, but not this document's meta.
        asides = ["about", *(side for side, other in sides if other in gone)]
        for task in tasks.get(key, ()):
            if asked.sentence_id in gone:
                yield task["id"], None
            elif any(map(task["data"].get, asides)):
                yield task["id"], {**task["data"], **dict.fromkeys(asides, "")}
