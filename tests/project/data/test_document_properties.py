"""What holds for any documents, after any order of imports, answers and undos."""

import csv
import io
import random
import re

import pytest

from partialab.labels.annotation import Annotation, Span
from partialab.labels.schema import make_label
from tests.database_fixtures import dump
from tests.documents import answer, documents


def noisy(rng, record):
    """The record with some spans missed or mistyped, and perhaps one across two sentences."""
    spans = [
        span | {"label": "negative"} if rng.random() < 0.2 else span
        for span in record["spans"]
        if rng.random() < 0.8
    ]
    if (across := re.search(r"\.\s+\w+", record["text"])) and rng.random() < 0.3:
        spans.append({"start": across.start(), "end": across.end(), "label": "positive"})
    return {"id": record["id"], "text": record["text"], "spans": spans}


def as_rows(records):
    writer = csv.writer(stream := io.StringIO())
    writer.writerow(["id", "start", "end", "label"])
    writer.writerows([r["id"], *span.values()] for r in records for span in r["spans"])
    return stream.getvalue()


def guess(rng, sentence):
    word = Span(*rng.choice(sentence.tokens), make_label("positive"))
    kind = rng.choice(["full", "spans", "type", "segmentation"])
    return Annotation(kind, (Span(word.start, word.end) if kind == "segmentation" else word,))


def step(rng, shelf, stock, number):
    """Do one thing at random. Returns what, and the ids of the texts that it imported."""
    some, name = rng.sample(stock, rng.randint(3, len(stock))), f"{number}.jsonl"
    what = rng.choice(["text", "gold", "noisy", "noisy", "rows", "answer", "answer", "undo"])
    if what == "answer":
        answer(shelf.project, rng.choice, lambda sentence: guess(rng, sentence))
    elif what == "undo":
        if past := shelf.project.imports():
            shelf.project.undo(rng.choice(past).id)
    elif what == "rows":
        known = {record["id"] for record in shelf.records()}
        if rows := [noisy(rng, each) for each in some if each["id"] in known]:
            shelf.add(as_rows(rows), name=f"{number}.csv", replace=rng.random() < 0.3)
    elif what == "noisy":
        how = rng.choice([{}, {"suggestions": True}, {"replace": True}, {"kind": "spans"}])
        shelf.add(*(noisy(rng, each) for each in some), name=name, **how)
    else:
        shelf.add(*some, name=name, kind="full" if what == "gold" else "none")
    return what, {each["id"] for each in some} if what in ("text", "gold", "noisy") else set()


@pytest.mark.parametrize("seed", range(12))
def test_exports_have_the_imported_documents_and_change_nothing(shelf, seed):
    rng = random.Random(seed)
    stock, expected = documents(rng, 8), set()
    texts = {each["id"]: each["text"] for each in stock}
    shelf.project = shelf.project.create(
        shelf.project.folder, types=["positive", "negative"], sentences="split"
    )
    url = f"sqlite:///{shelf.project.folder}/partialab.db"
    for number in range(8):
        what, imported = step(rng, shelf, stock, number)
        found = [(each["id"], each["text"]) for each in shelf.records()]
        if what == "undo":
            expected &= {key for key, _ in found}
        expected |= imported
        assert sorted(found, key=str) == sorted(((k, texts[k]) for k in expected), key=str)
        if number % 4 == 3 and found:
            before = dump(url)
            for format in ("jsonl", "csv", "spans", "label-studio", "huggingface"):
                name = "out.csv" if format in ("csv", "spans") else "out.json"
                result = shelf.add(shelf.export(format), name=name)
                assert result.import_id is None, (format, result)
                assert dump(url) == before
    for row in shelf.project.spans_frame().itertuples():
        assert texts[row.id][row.start : row.end] == row.span


@pytest.mark.parametrize("seed", range(6))
def test_undoing_the_last_import_restores_the_export(shelf, seed):
    rng = random.Random(seed)
    stock = documents(rng, 8)
    shelf.add(*stock[:5], kind="none")
    for number in range(6):
        before, imports = shelf.export(), len(shelf.project.imports())
        what, _ = step(random.Random(f"{seed}{number}"), shelf, stock, number)
        if what != "undo" and len(shelf.project.imports()) > imports:
            shelf.project.undo()
            assert shelf.export() == before
            step(random.Random(f"{seed}{number}"), shelf, stock, number)


@pytest.mark.parametrize("format", ["jsonl", "csv"])
@pytest.mark.parametrize("seed", range(3))
def test_an_export_makes_an_equal_project(shelf, tmp_path, format, seed):
    rng = random.Random(seed)
    stock = documents(rng, 8)
    shelf.add(*stock[:4], kind="none")
    shelf.add(*(noisy(rng, each) for each in stock[2:]), name="noisy.jsonl")
    copy = type(shelf)(tmp_path / "copy")
    copy.add(shelf.export(format), name=f"out.{format}")
    assert copy.spans() == shelf.spans()
    keys = ("id", "text", "kind", "meta")
    assert [[r.get(k) for k in keys] for r in copy.records()] == [
        [r.get(k) for k in keys] for r in shelf.records()
    ]
