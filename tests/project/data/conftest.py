import io

import pytest

from partialab import Project
from tests.reviews import read_jsonl, write_jsonl


class Shelf:
    """A project, and files beside it."""

    def __init__(self, folder):
        self.folder, self.project = folder, Project.create(folder / "project")

    def add(self, *content, name="data.jsonl", **options):
        """Import records, or the text of a file."""
        if isinstance(content[0], str):
            (self.folder / name).write_text(content[0], encoding="utf-8", newline="")
        else:
            write_jsonl(self.folder / name, content)
        return self.project.import_files(self.folder / name, **options)

    def export(self, output_format="jsonl", **options):
        self.project.export(stream := io.StringIO(), output_format=output_format, **options)
        return stream.getvalue()

    def records(self, **options):
        return read_jsonl(self.export(**options), drop=None)

    def spans(self):
        """The id, words, type and source of every span."""
        frame = self.project.spans_frame()
        return [*zip(frame["id"], frame["span"], frame["label"], frame["source"], strict=True)]


@pytest.fixture
def shelf(tmp_path):
    return Shelf(tmp_path)
