"""Questions out to Label Studio, and answers back, so that any step can be run again."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from partialab.errors import PartialabError
from partialab.labels.questions import QUESTION_KINDS, QuestionKind
from partialab.labels.schema import Schema
from partialab.labels.sentence import quoted
from partialab.project.workspace import Workspace
from partialab.store import asking, corpus
from partialab.store.asking import Asked, Board, Reply
from partialab.store.rows import digest
from partialab.studio.answers import RawAnswer, read_answer
from partialab.studio.configs import label_config
from partialab.studio.server import PrivateServer, ServerInfo
from partialab.studio.tasks import task_of

PRIVATE = "private"
"""Stands for the private server's address, whose port can change."""


@dataclass(frozen=True)
class Pulled:
    """New or edited answers (``pulled``), and what else changed on the server."""

    pulled: int = 0
    skipped: int = 0
    rejected: int = 0
    deleted: int = 0

    def as_dict(self) -> dict[str, Any]:
        """The counts as JSON values."""
        return dict(vars(self))


class Exchange:
    """A project's dealings with one Label Studio server.

    The server is the one at ``url`` or ``LABEL_STUDIO_URL``. With neither it is the private one,
    which is set up and started if need be.
    """

    def __init__(self, space: Workspace, url: str | None, api_key: str | None) -> None:
        from partialab.studio.client import Studio

        self._space = space
        with space.database.transaction() as connection:
            self._schema: Schema = space.schema(connection)
            boards = asking.active_boards(connection)
        url = url or os.environ.get("LABEL_STUDIO_URL")
        api_key = api_key or os.environ.get("LABEL_STUDIO_API_KEY")
        self.private: ServerInfo | None = None
        if not url and boards and all(board.url != PRIVATE for board in boards):
            raise PartialabError(
                f"This project's questions are in the Label Studio at {boards[-1].url}. "
                "Set LABEL_STUDIO_URL (or --url) and LABEL_STUDIO_API_KEY to reach it."
            )
        server = PrivateServer()
        known = server.status()
        if not url or (known and known.running and known.url == url.rstrip("/")):
            self.private = server.start(progress=space.progress)
            url, api_key = self.private.url, (url and api_key) or self.private.api_key
        if not api_key:
            raise PartialabError(
                "Set LABEL_STUDIO_API_KEY to a token from Account & Settings in your Label Studio."
            )
        self.studio = Studio(url, api_key)
        self._place = PRIVATE if self.private else self.studio.url
        self.boards: dict[QuestionKind, Board] = {}
        for board in boards:
            self._find(board)

    @property
    def projects(self) -> dict[QuestionKind, int]:
        """The Label Studio project of each kind of question that has one."""
        found = ((kind, self.boards.get(kind)) for kind in QUESTION_KINDS)
        return {kind: board.remote_id for kind, board in found if board and board.remote_id}

    def pull(self) -> Pulled:
        """Store what has changed since the last pull."""
        outcomes: Counter[str] = Counter()
        for kind, project in self.projects.items():
            board = self.boards[kind]
            tasks, cursor = self.studio.changed(project, board.cursor)
            with self._space.database.transaction(write=True) as connection:
                known = asking.questions_by_key(connection, (task.key for task in tasks))
                for task in tasks:
                    asked = known.get(task.key)
                    # A question that moved to another server is no longer this board's to change.
                    if asked is None or asked.board_id != board.id:
                        continue
                    replies = [self._reply(raw, asked) for raw in task.answers]
                    for reply in asking.record_replies(connection, asked, replies):
                        outcomes[reply.outcome] += 1
                        if reply.outcome == "rejected":
                            self._space.progress.warn(
                                f"The answer about {quoted(asked.question.text)} (task "
                                f"{task.task_id}) is set aside: {reply.reason}. Edit it there."
                            )
                asking.update_board(connection, board.id, cursor=cursor)
                expected = asking.count_on_board(connection, board.id)
            self.boards[kind] = replace(board, cursor=cursor)
            if self.studio.task_count(project) != expected:
                self._withdraw(board, keep=self.studio.task_keys(project))
        answers = outcomes["label"] + outcomes["unsure"]
        return Pulled(answers, outcomes["skip"], outcomes["rejected"], outcomes["deleted"])

    def push(self) -> int:
        """Send every waiting question that this server lacks. Gives their number."""
        here = {board.id for board in self.boards.values()}
        with self._space.database.transaction(write=True) as connection:
            # An answer must stay readable even if its type is later taken out of partialab.toml.
            corpus.add_types(connection, self._schema)
            waiting = asking.questions_in(connection, asking.WAITING)
        unsent = [q for q in waiting if q.state == "planned" or q.board_id not in here]
        for kind in QUESTION_KINDS:
            batch = [asked for asked in unsent if asked.question.kind == kind]
            if batch or kind in self.projects:
                self._send(kind, batch)
        return len(unsent)

    def _send(self, kind: QuestionKind, batch: Sequence[Asked]) -> None:
        board, project = self._ready_board(kind)
        if not batch:
            return
        # A question that already names this board may have arrived before a crash.
        ids = self.studio.task_keys(project) if any(q.board_id for q in batch) else {}
        with self._space.database.transaction(write=True) as connection:
            for asked in batch:
                asking.update_question(connection, asked.id, board_id=board.id, state="planned")
        tasks = [task_of(q.key, q.question, self._schema) for q in batch if q.key not in ids]
        ids |= self.studio.push(project, tasks)
        with self._space.database.transaction(write=True) as connection:
            for asked in batch:
                asking.update_question(connection, asked.id, task_id=ids[asked.key], state="open")

    def _ready_board(self, kind: QuestionKind) -> tuple[Board, int]:
        """The board of a kind, and its project, which exists and shows today's types."""
        if kind not in self.boards:
            with self._space.database.transaction(write=True) as connection:
                self.boards[kind] = asking.add_board(connection, kind, self._place)
        board = self.boards[kind]
        config = digest(label_config(kind, self._schema))
        project = board.remote_id
        if project is None:
            name = self._space.folder.resolve().name
            project = self.studio.create_project(name, kind, self._schema, marker=board.marker)
        elif board.config != config:
            self.studio.update_project(project, kind, self._schema)
        self._keep(board, remote_id=project, config=config)
        return self.boards[kind], project

    def _find(self, board: Board) -> None:
        """Take up a board if it is on this server, and retire it if it was deleted from it."""
        if board.remote_id is None:
            if board.url == self._place:
                self._keep(board, remote_id=self.studio.find_project(board.marker))
        elif self.studio.has_project(board.remote_id, board.marker):
            self._keep(board, url=self._place)
        elif board.url == self._place:
            self._space.progress.warn(
                f"The Label Studio project for {board.kind} questions is gone. "
                "The answers that were pulled from it are kept."
            )
            self._withdraw(board, keep={})
            with self._space.database.transaction(write=True) as connection:
                asking.update_board(connection, board.id, retired=True)
        else:
            self._space.progress.warn(
                f"Earlier {board.kind} questions are on another server ({board.url}). `annotate` "
                "asks the open ones here; to get answers given there, first pull from it."
            )

    def _keep(self, board: Board, **values: Any) -> None:
        self.boards[board.kind] = changed = replace(board, **values)
        if changed != board:
            with self._space.database.transaction(write=True) as connection:
                asking.update_board(connection, board.id, **values)

    def _withdraw(self, board: Board, keep: dict[str, int]) -> None:
        """Stop waiting for the open questions whose tasks were deleted."""
        with self._space.database.transaction(write=True) as connection:
            for asked in asking.questions_in(connection, ["open"]):
                if asked.board_id == board.id and asked.key not in keep:
                    asking.update_question(connection, asked.id, state="withdrawn", board_id=None)

    def _reply(self, raw: RawAnswer, asked: Asked) -> Reply:
        answer = read_answer(raw, asked.question, self._schema)
        source = (raw.annotator, raw.seconds, raw.result)
        return Reply(raw.id, answer.outcome, answer.reason, *source, answer.annotation)
