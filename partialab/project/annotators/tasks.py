"""A project's questions as Label Studio tasks, and those tasks' answers as responses."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from partialab.labels.annotation import Annotation
from partialab.labels.questions import SHARED, Question
from partialab.labels.relabelling import without_type
from partialab.labels.schema import Label, Schema
from partialab.project.workspace import Workspace
from partialab.screens.instructions import Wording
from partialab.screens.results import Json, RawAnswer, outdated
from partialab.screens.screen import Screen, read_answer, screen_of, task_of
from partialab.screens.shared import shared_screen, shared_task
from partialab.store import answers, label_types, queues
from partialab.store.answers import Reply, Response
from partialab.store.context import contexts_of
from partialab.store.queues import Asked
from partialab.studio.tasks import RemoteTask

_LONGEST_ASIDE = 400
_TYPED = ("full", "focus")


class Screens:
    """Applies the project's current types and wording. Label Studio keeps a type's first name."""

    def __init__(self, space: Workspace, connection: Connection) -> None:
        config = self._config = space.config
        types = space.schema(connection)
        self._first = label_types.first_names(connection, types)
        self._now = {(facet, self._first[facet, name]): name for facet, name in types.pairs()}
        self._retired = label_types.retired_types(connection)
        self._schema = Schema().extended((p[0], self._first[p]) for p in types.pairs())
        title = config.title or space.folder.resolve().name
        self._wording = Wording(
            title, config.guidelines, config.descriptions, self._now, self._retired
        )

    def screen(self, kind: str) -> Screen:
        """What the Label Studio project of a queue shows."""
        if kind == SHARED:
            return shared_screen(self._schema, self._wording)
        return screen_of(kind, self._schema, self._wording)

    def tasks(
        self, connection: Connection, batch: Sequence[Asked], *, shared: bool = False
    ) -> list[Json]:
        """The tasks of ``batch``, the most valuable first. What they show is recorded."""
        around = contexts_of(connection, {asked.sentence_id for asked in batch})
        tasks, shown = [], {}
        for done, asked in enumerate(sorted(batch, key=lambda asked: -asked.question.value)):
            question, place = self._as_shown(asked.question), around[asked.sentence_id]
            before, after = place.texts
            asides = {
                "about": self._about(place.meta),
                "before": _clipped(before[::-1])[::-1],
                "after": _clipped(after),
                "note": question.reason if asked.purpose == "review" else "",
                "suggested": self._suggested(asked.question) if question.kind in _TYPED else "",
                "left": f"{len(batch) - done:,} left in this round",
            }
            task = task_of(asked.key, question, self._schema, asides)
            tasks.append(shared_task(task) if shared else task)
            shown[asked.id] = {"previous_id": place.ids[0], "next_id": place.ids[1]}
        queues.update_questions(connection, shown)
        return tasks

    def responses(
        self, connection: Connection, tasks: Sequence[RemoteTask], *, exported: bool = False
    ) -> list[Response]:
        """The answers in ``tasks``. A task that asks no question of this project is ignored."""
        answered = answers.answered_keys(connection) if tasks else set()
        relevant = [task for task in tasks if task.answers or task.key in answered]
        known = queues.questions_by_key(connection, (task.key for task in relevant))
        responses = []
        for task in relevant:
            if asked := known.get(task.key):
                replies = [self._reply(raw, task, asked) for raw in task.answers]
                times = task.created, task.updated
                responses.append(Response(asked, replies, task.task_id, *times, exported))
        return responses

    def _reply(self, raw: RawAnswer, task: RemoteTask, asked: Asked) -> Reply:
        old = [each for each in outdated(task.answers) if each.annotator == raw.annotator]
        if raw in old:
            return Reply(raw.id, "replaced", None, raw.annotator, raw.seconds, raw.result)
        if old and raw.seconds and not raw.skipped:  # their time adds up, as that of an edit does
            raw = replace(raw, seconds=raw.seconds + sum(each.seconds or 0 for each in old))
        source = (raw.annotator, raw.seconds, raw.result)
        known = self._schema.extended(self._retired)
        answer = read_answer(raw, self._as_shown(asked.question), known, task.facets)
        label = answer.annotation and self._as_stored(answer.annotation)
        return Reply(raw.id, answer.outcome, answer.reason, *source, label)

    def _as_stored(self, label: Annotation) -> Annotation:
        """An answer with today's types, whatever has been renamed, merged or removed since."""
        only_facet = len(self._schema.facets) == 1
        for (facet, first), into in self._retired.items():
            target = into and self._first[facet, into]
            label = without_type(label, (facet, first), target, only_facet=only_facet)
        return label.relabelled(lambda each: _named(each, self._now))

    def _as_shown(self, question: Question) -> Question:
        """The question with the names that its suggestion has in Label Studio."""
        if not question.suggestion:
            return question
        spans = (replace(s, label=_named(s.label, self._first)) for s in question.suggestion)
        return replace(question, suggestion=tuple(spans))

    def _suggested(self, question: Question) -> str:
        """Each suggested span with all its current names. The editor shows only one facet."""
        if len(self._schema.facets) < 2 or not question.suggestion:
            return ""
        order = self._schema.names
        spans = (
            f"\u2068{question.text[span.start : span.end]}\u2069: "  # isolated, if right-to-left
            + " · ".join(dict(span.label).get(facet, "?") for facet in order)
            for span in question.suggestion
        )
        return f"Suggested: {'; '.join(spans)}"

    def _about(self, meta: Any) -> str:
        held = meta if isinstance(meta, dict) else {}
        return "  ·  ".join(
            f"{key}: {_clipped(_as_text(held[key]))}"
            for key in self._config.show_meta
            if held.get(key) is not None
        )


def _named(label: Label, names: Mapping[tuple[str, str], str]) -> Label:
    return tuple((facet, names.get((facet, name), name)) for facet, name in label)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _clipped(text: str) -> str:
    return text if len(text) <= _LONGEST_ASIDE else text[:_LONGEST_ASIDE] + "…"
