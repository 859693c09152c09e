"""Taking sentences out of Label Studio."""

from __future__ import annotations

from collections.abc import Iterable

from partialab.project.connecting import connect
from partialab.project.exchange import Exchange
from partialab.project.workspace import Workspace
from partialab.store import asking


def erase_tasks(
    space: Workspace, ids: Iterable[int], *, url: str | None = None, api_key: str | None = None
) -> int:
    """Delete the tasks about these sentences, and their text beside others. Counts the deleted.

    Call it before erasing them from the store, and outside any transaction. It can be
    repeated. No server is contacted if none was ever sent one of the sentences.
    """
    gone = set(ids)
    with space.exclusive():
        with space.database.transaction() as connection:
            showing = {asked.key: asked for asked in asking.questions_showing(connection, gone)}
        if any(q.board_id is None and q.state == "open" for q in showing.values()):
            space.progress.warn(
                "Some of this text was written to task files by `annotate --to`. "
                "Delete it from those files, and from any Label Studio that imported them."
            )
        if not any(asked.board_id for asked in showing.values()):
            return 0
        server = connect(space, url, api_key)
        exchange, studio, deleted = Exchange(space, server), server.studio, 0
        for place in dict.fromkeys(board.url for board in exchange.elsewhere):
            space.progress.warn(f"Another Label Studio ({place}) may hold this text too.")
        for project in exchange.all_projects:
            tasks = studio.our_tasks(project)
            for key, asked in showing.items():
                sides = zip(("before", "after"), asked.neighbours, strict=True)
                # A sentence that another document shares stays, but not this document's meta.
                blank = {"about": "", **{side: "" for side, other in sides if other in gone}}
                for task in tasks.get(key, ()):
                    if asked.sentence_id in gone:
                        studio.delete_task(task["id"])
                        deleted += 1
                    else:
                        studio.rewrite_task(task["id"], {**task["data"], **blank})
        return deleted
