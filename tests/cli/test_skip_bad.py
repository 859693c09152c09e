"""--skip-bad never leaves a project with only the sentences that have no span."""

import pytest

from partialab import Project
from partialab.errors import DataError
from partialab.progress import SILENT
from tests.reviews import read_jsonl, write_jsonl

EMPTY = [{"text": f"It rained on day {n}", "spans": []} for n in range(3)]


def flights(count, end, first=0):
    span = {"start": 8, "end": end, "label": "LOC"}
    return [{"text": f"Flew to Lima on day {first + n}", "spans": [span]} for n in range(count)]


@pytest.fixture
def project(tmp_path):
    with Project.for_import(tmp_path / "project", db=None, progress=SILENT, keep=True) as project:
        yield project


@pytest.mark.parametrize(
    ("records", "kinds"),
    [
        (EMPTY + flights(2, 99), {"none": 3}),
        (EMPTY + flights(1, 12) + flights(4, 99, 1), {"none": 3, "full": 1}),
        (EMPTY + flights(4, 12) + flights(1, 99, 4), {"full": 7}),
        ([*EMPTY, {"text": " ", "spans": []}], {"full": 3}),
    ],
)
def test_no_span_is_a_label_only_if_most_spans_are_kept(project, tmp_path, records, kinds):
    result = project.import_files([write_jsonl(tmp_path / "a.jsonl", records)], skip_bad=True)
    assert (result.kinds, result.skipped) == (kinds, len(records) - sum(kinds.values()))
    assert [n for note, n in result.notes.items() if "skipped" in note] == [3] * ("none" in kinds)


def test_each_file_of_any_format_is_judged_alone(project, tmp_path):
    (tmp_path / "a.conll").write_text("It O\nrained O\n\nTo O\nLima B-LOC\nnow ?\n\nOh O\nno O\n")
    good = write_jsonl(tmp_path / "b.jsonl", EMPTY + flights(9, 12))
    result = project.import_files([good, tmp_path / "a.conll"], skip_bad=True)
    assert result.kinds == {"full": 12, "none": 2}


def test_the_fixed_file_labels_the_rest(project, tmp_path):
    path = write_jsonl(tmp_path / "a.jsonl", EMPTY + flights(2, 99))
    project.import_files([path], skip_bad=True)
    project.import_files([write_jsonl(path, EMPTY + flights(2, 12))])
    project.export(tmp_path / "out.jsonl")
    assert [record["kind"] for record in read_jsonl((tmp_path / "out.jsonl").read_text())] == [
        "full"
    ] * 5


def test_a_label_that_disputes_the_projects_spans_is_kept(project, tmp_path):
    project.import_files([write_jsonl(tmp_path / "a.jsonl", flights(1, 12))])
    records = [flights(1, 12)[0] | {"spans": []}, *flights(1, 99, 1)]
    result = project.import_files([write_jsonl(tmp_path / "b.jsonl", records)], skip_bad=True)
    assert result.conflicts == 1


def test_a_skipped_row_does_not_delete_an_exported_span(project, tmp_path):
    project.import_files([write_jsonl(tmp_path / "a.jsonl", flights(2, 12))])
    project.export(path := tmp_path / "spans.csv", output_format="spans")
    path.write_text(path.read_text().rstrip() + ",stray\n")
    with pytest.raises(DataError, match="more cells"):
        project.import_files([path], skip_bad=True)


def test_the_texts_alone_are_imported_whatever_their_labels(project, tmp_path):
    path = write_jsonl(tmp_path / "a.jsonl", flights(2, 99))
    assert project.import_files([path], kind="none").kinds == {"none": 2}
