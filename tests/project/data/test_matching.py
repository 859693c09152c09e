"""How a project splits documents, and how later files attach to them."""

import pytest

from partialab import DataError, Project
from tests.documents import span

ONE = "  The soup was great. The stew\nwas cold.\n"
TWO = "We came late. The tea was awful."
SOUP, STEW, TEA = span(ONE, "soup", "good"), span(ONE, "stew", "bad"), span(TWO, "tea", "bad")
TABLE = f'id,abstract,year\n007,"{ONE}",1999\n8,{TWO},2001\n'
SPANS = [("007", "soup", "good", "human"), ("007", "stew", "bad", "human")]


@pytest.fixture
def loaded(shelf):
    shelf.add(TABLE, name="documents.csv")
    return shelf


def test_a_file_of_documents_decides_for_later_imports(shelf):
    assert shelf.add({"text": "One line."}).splitting is None
    first = shelf.add(TABLE, name="documents.csv")
    assert (first.documents, first.sentences) == (2, 4)
    assert "split into sentences" in first.splitting
    later = shelf.add(*({"text": f"Line {n}."} for n in range(30)), {"text": "Yes. No."})
    assert (later.sentences, later.splitting) == (32, None)
    assert [record["text"] for record in shelf.records()[1:3]] == [ONE, TWO]
    status = shelf.project.status()
    assert (status.documents, status.splitting) == (34, "split")


def test_short_posts_stay_whole_until_the_project_opts_in(shelf):
    posts = [{"text": f"Post {n}." + " Indeed." * (n < 3)} for n in range(10)]
    assert (shelf.add(*posts).sentences, shelf.project.status().splitting) == (10, "long")
    assert shelf.add({"text": TWO}).sentences == 1
    Project.create(shelf.project.folder, sentences="split")
    assert shelf.add({"text": ONE}, *posts).sentences == 2


def test_undo_takes_the_decision_back(loaded):
    loaded.project.undo()
    assert loaded.project.status().splitting is None


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", {"id": "007", "text": ONE, "spans": [SOUP, STEW]}),
        ("a.jsonl", {"text": ONE, "spans": [SOUP, STEW]}),
        ("a.jsonl", {"id": 7, "text": ONE, "spans": [SOUP, STEW]}),
        ("a.jsonl", {"id": "007", "text": ONE.strip(), "label": [[4, 8, "good"], [24, 28, "bad"]]}),
        ("a.jsonl", {"id": "007", "spans": [SOUP, STEW]}),
        ("a.jsonl", {"id": "007", "entities": {"good": ["soup"], "bad": ["Stew"]}}),
        ("a.jsonl", {"id": "007", "spans": [{"text": "soup", "label": "good"}, STEW]}),
        ("a.csv", "id,start,end,label\n007,6,10,good\n007,26,30,bad\n"),
        ("a.csv", "Labels\n\nID;Start;End;Type\n007;26,0;30,0;bad\n\n007;6;10;good\n"),
        ("a.csv", "id,start,end,text,label\n007,6,10,soup,good\n007,26,30,stew,bad\n"),
        ("a.csv", "id,doc_id,start,end,entity\n1,7,6,10,good\n2,7,26,30,bad\n"),
        ("a.csv", "pmid,entity_group,word,start,end\n007,good,soup,6,10\n007,bad,stew,26,30\n"),
        ("a.jsonl", {"id": "007", "entities": [{"name": "soup", "entity_type": "good"}, STEW]}),
        ("a.csv", "id,entity,type\n007,soup,good\n007,stew,bad\n"),
        ("a.csv", "id,text,label\n007,soup,good\n007,stew,bad\n"),
        ("a.csv", "id,spans\n007,\"[[6, 10, 'good'], [26, 30, 'bad']]\"\n"),
    ],
)
def test_labels_attach_however_they_name_the_document(loaded, name, content):
    result = loaded.add(content, name=name)
    assert (result.documents, result.matched, result.spans) == (0, 1, 2)
    assert loaded.spans() == SPANS
    first, second = loaded.records()
    assert (first["kind"], first["spans"], first["meta"]) == (
        "full",
        [SOUP, STEW],
        {"year": "1999"},
    )
    assert second["kind"] == "none"


def test_suggestions_add_no_document_and_no_label(loaded):
    before = loaded.export()
    across = span(TWO, "late. The", "bad")
    result = loaded.add({"id": "8", "text": TWO, "spans": [across]}, suggestions=True)
    assert (result.sentences, result.matched, result.suggestions) == (0, 1, 2)
    assert loaded.export() == before


def test_a_span_across_sentences_comes_back_whole(loaded):
    assert loaded.add({"id": 8, "spans": [span(TWO, "late. The", "bad"), TEA]}).spans == 2
    assert [words for _, words, *_ in loaded.spans()] == ["late. The", "tea"]
    assert (loaded.project.status().spans, len(loaded.records())) == (2, 2)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"id,text\n8,{TWO.replace('tea', 'pie')}\n", "id with another text.*tea.*pie.*--separate"),
        ("id,text\n1,A. B.\n1,C. D.\n", "earlier record of the file has this id"),
        ("id,start,end,label\n8,0,2,x\n9,0,2,x\n", r"a\.csv:3: .*has no id '9'"),
        (f"id,text\n8,{TWO}\n8,Other. Text.\n", "earlier record of the file has this id"),
        ("id,start,end,label\n8,30,99,x\n", "do not fit"),
        ("id,label\n8,bad\n", "label is for the whole text"),
        (f"id,ticket,label\n8,{TWO},bad\n", "--text-column"),
    ],
)
def test_what_does_not_fit_is_refused(loaded, content, cause):
    before = loaded.export()
    with pytest.raises(DataError, match=cause):
        loaded.add(content, name="a.csv")
    assert loaded.export() == before


def test_a_file_may_have_ids_of_its_own(loaded):
    assert loaded.add({"id": 8, "text": "Another text."}, separate=True).documents == 1
    with pytest.raises(DataError, match="2 texts with this id"):
        loaded.add("id,start,end,label\n8,0,2,x\n", name="a.csv")


def test_a_quote_that_is_not_found_leaves_the_rest_unknown(loaded):
    result = loaded.add("id,entity,type\n8,tea,bad\n8,coffee,bad\n", name="a.csv")
    assert any("'coffee'" in note for note in result.notes)
    assert (loaded.records()[1]["kind"], loaded.records()[1]["spans"]) == ("spans", [TEA])


def test_metadata_is_added_but_only_replaced_on_request(loaded):
    other = {"id": 8, "text": TWO, "meta": {"year": "2002", "city": "Oslo"}}
    assert any("metadata differs" in note for note in loaded.add(other).notes)
    assert loaded.records()[1]["meta"] == {"year": "2001", "city": "Oslo"}
    loaded.add(other, name="b.jsonl", replace=True)
    assert loaded.records()[1]["meta"] == other["meta"]
    loaded.project.undo(2)
    assert loaded.records()[1]["meta"] == {"year": "2002"}
    loaded.project.undo()
    assert loaded.records()[1]["meta"] == {"year": "2001"}


def test_gold_labels_move_a_document_to_test_where_no_other_file_changes_them(loaded):
    loaded.add({"id": 8, "spans": [TEA]}, split="test")
    result = loaded.add({"id": 8, "text": TWO, "spans": []}, name="b.jsonl")
    assert (result.import_id, result.conflicts) == (None, 0)
    assert [(r["id"], r["spans"]) for r in loaded.records(split="test")] == [(8, [TEA])]
    loaded.project.undo()
    assert loaded.records(split="test") == []


def test_conflicts_are_counted_and_never_exported_as_no_spans(loaded):
    loaded.add({"id": "007", "spans": [SOUP, STEW]})
    other = {"id": "007", "spans": [SOUP, STEW | {"label": "good"}]}
    assert loaded.add(other, name="b.jsonl").conflicts == 1
    record = loaded.records()[0]
    assert (record["kind"], record["spans"]) == ("spans", [SOUP])
    assert max(end for _, end in record["outside"]) <= ONE.index("The stew")
    assert [source for *_, source in loaded.spans()] == ["human", "conflict", "conflict"]
    assert '"annotations": []' in loaded.export("label-studio").splitlines()[1]
    assert loaded.project.export(loaded.folder / "out.jsonl")["conflicts"] == 1
    assert loaded.add(other, name="c.jsonl", replace=True).corrected == 1
    assert loaded.records()[0]["spans"] == other["spans"]


def test_a_named_document_cannot_get_another_text(shelf):
    shelf.add(f"doc_id,text\na,{TWO}\n", name="a.csv")
    with pytest.raises(DataError, match="another text"):
        shelf.add(f"doc_id,text\na,{TWO} More.\n", name="b.csv")


def test_a_column_that_was_metadata_does_not_become_labels(shelf):
    table = f"pmid,id,text,term\n1,8,{TWO},tea\n"
    shelf.add(table, name="a.csv")
    assert shelf.add(table, name="a.csv").import_id is None


def test_part_of_a_span_stays_in_its_own_document(loaded):
    loaded.add({"id": 9, "text": "We came late. Then we left. The tea was awful."})
    loaded.add({"id": 8, "spans": [span(TWO, "late. The", "bad")]}, name="b.jsonl")
    assert loaded.spans() == [(8, "late. The", "bad", "human")]
    assert loaded.records()[2]["kind"] == "none"


def test_a_sentence_in_conflict_keeps_the_spans_that_all_agree_on(loaded):
    for name in ("good", "bad"):
        loaded.add({"id": 8, "spans": [TEA, span(TWO, "awful", name)]}, name=name)
    assert (loaded.records()[1]["kind"], loaded.records()[1]["spans"]) == ("spans", [TEA])
