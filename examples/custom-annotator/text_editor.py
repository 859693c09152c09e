"""An annotator for people who label in a text editor, with one small file for each question."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from partialab import DataError
from partialab.labels.annotation import Annotation, Span
from partialab.labels.schema import make_label
from partialab.project.annotators.protocol import Asked, Response
from partialab.project.workspace import Workspace

MARKED = re.compile(r"\{\{(.+?)\|([^|]+?)\}\}", re.DOTALL)


class TextEditor:
    """Writes sentences to ``FOLDER/todo``, and reads those that were moved to ``FOLDER/done``."""

    def __init__(self, space: Workspace, folder: str) -> None:
        self.facets = space.schema().names
        self.todo, self.done = Path(folder, "todo"), Path(folder, "done")

    def ask(self, questions: Sequence[Asked]) -> None:
        for folder in (self.todo, self.done):
            folder.mkdir(parents=True, exist_ok=True)
        for asked in questions:
            name = f"{asked.key}.txt"
            if not ((self.todo / name).exists() or (self.done / name).exists()):
                (self.todo / name).write_bytes(asked.question.text.encode())

    def collect(self, questions: Sequence[Asked]) -> Iterator[list[Response]]:
        for asked in questions:
            if (path := self.done / f"{asked.key}.txt").exists():
                answer = self.read(path, asked.question.text)
                yield [Response.of(asked, answer, annotator="text editor")]

    def read(self, path: Path, text: str) -> Annotation:
        """The spans that are marked as ``{{words|type}}``."""
        marked = path.read_bytes().decode("utf-8-sig", errors="replace")
        if MARKED.sub(r"\1", marked).rstrip() != text.rstrip():
            raise DataError(str(path), None, f"the text has changed. Add only marks to {text!r}.")
        spans = []
        for match in MARKED.finditer(marked):
            start = len(MARKED.sub(r"\1", marked[: match.start()]))
            label = make_label(dict(zip(self.facets, match[2].split("/"), strict=False)))
            spans.append(Span(start, start + len(match[1]), label))
        return Annotation("full", tuple(spans))
