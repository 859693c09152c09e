import gzip
import io
import zlib
from collections import Counter

import pytest
import spacy
from spacy.tokens import DocBin, Span
from spacy.training import Example

from partialab import DataError, UsageError, formats
from partialab.labels.schema import Schema
from tests.reviews import read_jsonl, write_jsonl

NLP = spacy.blank("en")
TEXT = "the fish pie was cold"
PIE = {"start": 4, "end": 12, "label": "bad"}


def docs_in(path):
    return list(DocBin().from_disk(path).get_docs(NLP.vocab))


def saved(path, *docs):
    DocBin(docs=docs).to_disk(path)
    return path


@pytest.mark.parametrize(
    ("said", "tags"),
    [
        ({}, "? ? ? ? ?"),
        ({"spans": []}, "O O O O O"),
        ({"spans": [PIE]}, "O B-bad L-bad O O"),
        ({"kind": "spans", "spans": [PIE], "outside": [[17, 21]]}, "? B-bad L-bad ? O"),
        ({"spans": [{"start": 4, "end": 12}]}, "O ? ? O O"),
        ({"kind": "type", "spans": [PIE]}, "O ? ? O O"),
        ({"kind": "type", "spans": [PIE], "complete": False}, "? ? ? ? ?"),
        ({"spans": [PIE, {**PIE, "label": "good"}]}, "O ? ? O O"),
        ({"spans": [PIE, {**PIE, "start": 9, "end": 16}]}, "O ? ? ? O"),
        ({"spans": [PIE], "unasked": ["good"]}, "? B-bad L-bad ? ?"),
        ({"labels": ["bad"]}, "? ? ? ? ?"),
        ({"labels": []}, "O O O O O"),
    ],
)
def test_spacy_would_train_on_just_what_is_known(tmp_path, said, tags):
    records = formats.read(write_jsonl(tmp_path / "in.jsonl", [{"text": TEXT, **said}]))
    with (tmp_path / "out.spacy").open("w") as stream:
        schema = Schema.of({"label": ["good", "bad"]})
        formats.write(records, stream, schema=schema, format="docbin")
    (doc,) = docs_in(tmp_path / "out.spacy")
    assert [tag or "?" for tag in Example(NLP(TEXT), doc).get_aligned_ner()] == tags.split()


def test_missing_is_read_as_unknown_and_blocked_as_outside(tmp_path):
    raw, empty, whole, part = (NLP(TEXT) for _ in range(4))
    empty.ents, whole.ents = [], [Span(whole, 1, 3, "bad")]
    part.set_ents([Span(part, 1, 3, "bad")], blocked=[part[3:4]], missing=[part[:1]])
    file = saved(tmp_path / "unnamed", raw, empty, whole, part)
    (tmp_path / "packed").write_bytes(gzip.compress(file.read_bytes()))
    records = list(formats.read(file))
    assert records == list(formats.read(tmp_path / "packed"))
    assert [[(a.kind, len(a.spans), a.outside) for a in r.annotations] for r in records] == [
        [],
        [("full", 0, ())],
        [("full", 1, ())],
        [("spans", 1, ((13, 21),))],
    ]


def test_a_round_trip_keeps_text_labels_and_meta(cli, tmp_path):
    records = [
        {"id": 7, "text": "  thé\u00a0soupé  \n😀 x ", "meta": {"n": 2**70}, "split": "test"},
        {"text": TEXT, "kind": "spans", "spans": [PIE], "outside": [[13, 21]], "document": "d"},
        {"text": "the fishpies", "kind": "full", "spans": [{**PIE, "end": 8}]},
    ]
    cli("import", write_jsonl(tmp_path / "in.jsonl", records))
    cli("export", "-o", tmp_path / "out.spacy")
    cli("undo")
    assert cli("import", tmp_path / "out.spacy", "--json")["formats"] == {"docbin": 1}
    for before, after in zip(records, read_jsonl(cli("export")), strict=True):
        assert before.items() <= after.items()


def test_spans_without_types_and_an_empty_file_come_back(cli, tmp_path):
    cli("init")
    cli("export", "-o", tmp_path / "empty.spacy")
    assert list(formats.read(tmp_path / "empty.spacy")) == []
    untyped = {"text": TEXT, "spans": [{"start": 4, "end": 12}]}
    cli("import", write_jsonl(tmp_path / "in.jsonl", [untyped]))
    cli("export", "-o", tmp_path / "out.spacy")
    (record,) = formats.read(tmp_path / "out.spacy")
    assert [(a.kind, len(a.spans)) for a in record.annotations] == [("segmentation", 1)]


def test_span_groups_are_read_or_counted(tmp_path):
    doc = NLP(TEXT)
    doc.spans["sc"] = [Span(doc, 1, 3, "dish"), Span(doc, 1, 2, "animal")]
    doc.spans["other"] = [Span(doc, 4, 5, "opinion")]
    file, notes = saved(tmp_path / "a.spacy", doc), Counter()
    (said,) = next(formats.read(file, notes=notes)).annotations
    assert (said.kind, len(said.spans)) == ("spans", 2)
    (note,) = +notes
    (said,) = next(formats.read(file, label_columns=[note.split()[-1].strip(")")])).annotations
    assert (said.kind, said.spans[0].start) == ("full", 17)
    with pytest.raises(DataError, match="no Doc has the span group 'typo'"):
        list(formats.read(file, label_columns=["typo"]))


@pytest.mark.parametrize("key", ["sc", "ruler"])
def test_a_group_is_not_hidden_by_entities_that_are_all_outside(tmp_path, key):
    marked, empty, unseen = docs = [NLP(TEXT) for _ in range(3)]
    marked.spans[key], empty.spans[key] = [Span(marked, 1, 3, "dish")], []
    marked.ents = empty.ents = unseen.ents = []
    records = formats.read(saved(tmp_path / "a.spacy", *docs))
    said = [[(a.kind, len(a.spans)) for a in record.annotations] for record in records]
    assert said == [[("full", 1)], [("full", 0)], []]


@pytest.mark.parametrize(("end", "kinds"), [(3, [["full"], ["full"]]), (2, [["spans"], []])])
def test_entities_are_not_all_of_the_spans_if_a_group_has_more(tmp_path, end, kinds):
    marked, empty = NLP(TEXT), NLP(TEXT)
    marked.ents, empty.ents = [Span(marked, 1, 3, "dish")], []
    marked.spans["sc"] = [Span(marked, 1, end, "dish")]
    records = formats.read(saved(tmp_path / "a.spacy", marked, empty))
    assert [[a.kind for a in record.annotations] for record in records] == kinds


def test_a_long_doc_is_cut_into_sentences(tmp_path):
    doc = NLP("The fish pie was cold. " * 100)
    doc.ents = [Span(doc, 595, 597, "bad")]
    records = list(formats.read(saved(tmp_path / "a.spacy", doc)))
    assert len(records) == 100
    assert [(s.start, s.end) for s in records[-1].annotations[0].spans] == [(4, 12)]


def test_bad_files_are_named(tmp_path):
    good = saved(tmp_path / "a.spacy", NLP(TEXT)).read_bytes()
    for content, cause in (
        (good[:-20], "ends too soon"),
        (good + good, "each file separately"),
        (zlib.compress(b"not msgpack"), "not a DocBin"),
        (zlib.compress(bytes(65_000_000)), "limit"),
    ):
        (tmp_path / "a.spacy").write_bytes(content)
        with pytest.raises(DataError, match=rf"a\.spacy: .*{cause}"):
            list(formats.read(tmp_path / "a.spacy"))
    with pytest.raises(UsageError, match="-o"):
        formats.write([], io.StringIO(), schema=Schema(), format="docbin")
