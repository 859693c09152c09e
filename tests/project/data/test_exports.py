"""Exports that join to the user's table, and edited exports as corrections."""

import io
import json

import pandas
import pytest

from partialab import DataError
from partialab.labels.annotation import Annotation
from tests.documents import answer, span

ONE = " The soup was great. The stew was cold. We left."
TWO = "The tea was awful."
SOUP, STEW, TEA = span(ONE, "soup", "good"), span(ONE, "stew", "bad"), span(TWO, "tea", "bad")
SOURCE = pandas.DataFrame(
    {"id": ["00234000", "7"], "text": [ONE, TWO], "source": ["a,b", "c"], "year": ["1999", "07"]}
)


@pytest.fixture
def labelled(shelf):
    shelf.add(SOURCE.to_csv(index=False), name="documents.csv")
    shelf.add(
        {"id": "00234000", "spans": [SOUP, STEW], "annotator": "a"}, {"id": 7, "spans": [TEA]}
    )
    return shelf


def table(text):
    return pandas.read_csv(io.StringIO(text), dtype={"id": str, "year": str})


def words(shelf):
    return [f"{words}:{label}" for _, words, label, _ in shelf.spans()]


def test_both_tables_join_to_the_source(labelled):
    documents = table(labelled.export("csv"))
    assert documents[[*SOURCE.columns]].equals(SOURCE)
    spans = table(labelled.export("spans"))
    merged = spans.merge(SOURCE, on="id", suffixes=("", "_given"))
    assert [r.text_given[r.start : r.end] for r in merged.itertuples()] == ["soup", "stew", "tea"]
    assert [*merged["text"]] == ["soup", "stew", "tea"]
    assert [*merged["meta_source"], *merged["year"]] == [
        *merged["source_given"],
        *merged["year_given"],
    ]
    assert [*labelled.project.spans_frame().columns.drop("span")] == [*spans.columns]


def test_counts_are_those_of_the_file(labelled, cli):
    for format, records in (("jsonl", 2), ("csv", 2), ("spans", 3), ("conll", 4)):
        result = labelled.project.export(io.StringIO(), output_format=format)
        assert [result[key] for key in ("records", "documents", "sentences")] == [records, 2, 4]
    assert "Exported 2 documents (4 sentences)" in cli("export", "-o", labelled.folder / "a.csv")


def test_held_out_text_is_marked_and_can_be_exported_alone(labelled):
    last = lambda sentences: next(each for each in sentences if each.text == "We left.")  # noqa: E731
    answer(labelled.project, last, lambda _: Annotation("full"), purpose="holdout")
    first, second = labelled.records()
    assert (first["held_out"], "held_out" in second) == (True, False)
    assert [each.get("held_out") for each in first["sentences"]] == [None, None, True]
    assert [*table(labelled.export("csv"))["held_out"].fillna(False)] == [True, False]
    lines = [json.loads(line) for line in labelled.export("huggingface").splitlines()]
    assert [each["held_out"] for each in lines] == [False, False, True, False]
    assert json.loads(lines[0]["meta_json"]) == first["meta"]
    assert json.loads(labelled.export("label-studio"))[0]["data"]["held_out"]
    (held,) = labelled.records(split="holdout")
    assert (held["id"], held["text"], held["offset"]) == ("00234000", "We left.", ONE.index("We"))
    assert "We left." not in labelled.export("text", split="train")


def in_spans(records):
    records[0]["spans"].pop()
    records[1]["spans"][0]["label"] = "good"


def in_annotations(records):
    records[0]["annotations"][0]["spans"].pop()
    records[1]["spans"][0]["label"] = "good"


def in_both(records):
    in_spans(records)
    in_annotations(records)


@pytest.mark.parametrize("edit", [in_spans, in_annotations, in_both, "csv", "spans"])
def test_an_edited_export_is_a_correction_that_can_be_undone(labelled, edit):
    before = labelled.export()
    if edit == "spans":
        rows = table(labelled.export("spans")).drop(index=1).assign(label="good", source="me")
        rows.insert(4, "comment", "checked")
        content, name = [rows.rename(columns=str.title).to_csv(sep=";")], "edited.csv"
    elif edit == "csv":
        rows = table(labelled.export("csv"))
        rows["spans"] = [json.dumps([SOUP]), json.dumps([TEA | {"label": "good"}])]
        content, name = [rows.to_csv(index=False)], "edited.csv"
    else:
        edit(content := labelled.records())
        name = "edited.jsonl"
    result = labelled.add(*content, name=name)
    assert (result.corrected, result.conflicts, result.amended, result.spans) == (2, 0, 0, 1)
    assert [(c.id, c.removed[0]["text"], len(c.added)) for c in result.changes] == [
        ("00234000", "stew", 0),
        (7, "tea", 1),
    ]
    assert words(labelled) == ["soup:good", "tea:good"]
    assert [record["kind"] for record in labelled.records()] == ["full", "full"]
    assert labelled.add(*content, name=name).import_id is None
    labelled.project.undo()
    assert labelled.export() == before


def test_an_edit_leaves_alone_what_was_corrected_since_the_export(labelled):
    old = labelled.records()
    labelled.add({"id": "00234000", "spans": [SOUP | {"label": "bad"}, STEW]}, replace=True)
    old[0]["spans"].pop()
    assert labelled.add(*old, name="edited.jsonl").conflicts == 0
    assert words(labelled) == ["soup:bad", "tea:bad"]


def test_edits_that_cannot_be_told_apart_are_refused(labelled):
    records, rows = labelled.records(), table(labelled.export("spans"))
    records[0]["spans"].pop()
    records[0]["annotations"][0]["spans"][1]["label"] = "good"
    with pytest.raises(DataError, match="edited differently"):
        labelled.add(*records, name="edited.jsonl")
    labelled.add({"id": "00234000", "spans": [STEW]}, replace=True)
    with pytest.raises(DataError, match="export again"):
        labelled.add(rows.drop(index=1).to_csv(index=False), name="edited.csv")


def test_deleting_a_row_settles_a_conflict(labelled):
    labelled.add({"id": 7, "spans": [TEA | {"label": "good"}]}, name="other.jsonl")
    rows = table(labelled.export("spans"))
    assert [*rows["source"]] == ["human", "human", "conflict", "conflict"]
    labelled.add(rows.drop(index=2).to_csv(index=False), name="edited.csv")
    assert (labelled.spans()[2:], labelled.project.status().conflicts) == (
        [(7, "tea", "good", "human")],
        0,
    )


def test_an_edited_column_of_metadata_is_stored(labelled):
    rows = table(labelled.export("csv")).assign(year=["2000", "7"])
    assert labelled.add(rows.to_csv(index=False), name="edited.csv", replace=True).amended == 1
    assert [record["meta"]["year"] for record in labelled.records()] == ["2000", "07"]


def test_a_document_with_no_row_is_reported_and_an_empty_row_clears_it(labelled):
    rows = table(labelled.export("spans"))
    result = labelled.add(rows[:2].to_csv(), name="edited.csv")
    assert [n for note, n in result.notes.items() if "have no row" in note] == [1]
    rows.loc[2, ["start", "end", "text"]] = None
    assert labelled.add(rows.to_csv(), name="edited.csv").corrected == 1
    assert (labelled.records()[1]["kind"], labelled.records()[1]["spans"]) == ("full", [])


@pytest.mark.parametrize("keys", [{}, {"id": 7}, {"id": 7, "split": "test"}, {"document": "d"}])
def test_rows_find_their_documents_without_a_unique_id(labelled, keys):
    texts = ["My tea is hot.", "No tea is hot."]
    more = [{"text": text, "spans": [span(text, "tea", "good")], **keys} for text in texts]
    labelled.add(*more, name="more.jsonl", separate=True)
    for format, name in (("label-studio", "a.json"), ("spans", "a.csv")):
        assert labelled.add(labelled.export(format), name=name).import_id is None
    rows = table(labelled.export("spans"))
    rows.loc[4, "label"] = "bad"
    assert labelled.add(rows.to_csv(), name="edited.csv").corrected == 1
    assert words(labelled)[2:] == ["tea:bad", "tea:good", "tea:bad"]


def test_frames_that_were_saved_as_csv_change_nothing(labelled):
    for frame in (labelled.project.to_frame(), labelled.project.spans_frame()):
        assert labelled.add(frame.to_csv(index=False), name="frame.csv").import_id is None


def test_checksums_never_change(labelled):
    """Otherwise the exports that users have kept would all seem to be edited."""
    assert [record["export_checksum"] for record in labelled.records()] == [
        "cfe7528/f73dc8/87c213",
        "c684de9",
    ]
    assert [*table(labelled.export("spans"))["export_checksum"].unique()] == [
        "c82ca001b45bc",
        "c04818b1cf891",
    ]
