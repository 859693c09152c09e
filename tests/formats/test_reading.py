"""Encodings, detection and errors, which all formats share."""

import gzip
import io
from pathlib import Path
from types import SimpleNamespace

import pytest

from partialab.errors import DataError, UsageError
from partialab.formats import output_format, read
from partialab.formats.limits import ENCODING_SAMPLE, FREE_UNPACKED, MAX_RECORD, MAX_SENTENCE
from partialab.formats.notes import TextNote

SAMPLES = {
    "text": "The café is shut.\n\nIt opens at nine.\n",
    "jsonl": '{"text": "The café is shut.", "spans": [{"start": 4, "end": 8, "label": "x"}]}\n',
    "conll": "The\tO\ncafé\tB-x\n\nShut\tO\n",
    "semeval": "<sentences>\n<sentence><text>The café</text>\n"
    '<aspectTerm term="café" polarity="x" from="4" to="8"/></sentence></sentences>\n',
}


@pytest.mark.parametrize("format", SAMPLES)
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_format_is_detected_in_any_encoding_and_line_end(load, notes, format, encoding, ending):
    expected = load(SAMPLES[format], format=format)
    # With only one accent to go by, chardet takes CR line endings as a sign of Mac Roman.
    named = encoding if (encoding, ending) == ("cp1252", "\r") else None
    content = SAMPLES[format].replace("\n", ending).encode(encoding)
    found = load(content, notes=notes, encoding=named)
    assert "café" in found[0].text
    assert found == expected
    assert [record.line for record in found] == [record.line for record in expected]
    assert any("not in UTF-8" in note for note in notes) == (encoding == "cp1252" and not named)


def test_text_is_unaltered_and_split_only_at_line_ends(load):
    records = load(" a\u2028b\x85c\x0cd \n \t\nNA")
    assert [(r.line, r.text) for r in records] == [(1, " a\u2028b\x85c\x0cd "), (3, "NA")]


@pytest.mark.parametrize(
    "content",
    [
        "{sic} he said\nand left\n",
        "[Laughter] Thanks.\n[1] A note.\n",
        "<3 this place\nSo good\n",
        "I like B-movies\nIt is late\n",
        "O menino saiu\nO gato dorme\n",
        "Send a text, please.\nFine, thanks.\n",
        "Comment, please\nI said, no\n",
        "Great\nAwful\nFine\n",
        "好吃。\n很贵。\n不错。\n\n太慢。\n再来。\n谢谢。\n",
    ],
)
def test_text_that_resembles_another_format_is_text(load, content):
    assert [record.text for record in load(content)] == list(filter(None, content.splitlines()))


def test_standard_input_is_read(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(SAMPLES["conll"].encode())))
    assert [record.text for record in read("-")] == ["The café", "Shut"]


@pytest.mark.parametrize("name", ["a.jsonl", "a.conll", "a.xml", "a.txt"])
def test_an_empty_file_has_no_records(load, name):
    assert load("\n \n", name) == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\x1f\x8b\x08rest", "gzip"),
        (b"PK\x03\x04rest", "damaged"),
        (b"\x7fELF\x02\x01\x01\0\0\0", "binary"),
        ("café crème\ncut é".encode()[:-1], ":2: the file is not valid UTF-8.*--encoding"),
        ("soup".encode("utf-16")[:-1], "not valid UTF-16"),
        ("Good soup\tpositive\nBad soup\tnegative\n", "--text-column"),
        ("T1\tFood 4 8\tsoup\n", "brat"),
        ("(2 (2 Good) (2 soup))\n", "trees"),
        ("```\nSoup\n```\n", "fence"),
        ('[\n{"text": "a"},\n{"text": "b"\n', ":4: not valid JSON"),
        ([{"text": "a", "labels": []}] * 300 + [{"text": "a", "labels": [[0, 1, "x"]]}], "doccano"),
        ([{"title": "Soup"}], "--text-column"),
    ],
)
def test_an_error_in_the_whole_file_is_never_skipped(load, content, cause):
    with pytest.raises(DataError, match=cause):
        load(content, on_bad=lambda error: None)


def test_missing_files_and_folders_are_named(tmp_path):
    with pytest.raises(DataError, match="absent: no such file"):
        list(read(tmp_path / "absent"))
    with pytest.raises(DataError, match="folder"):
        list(read(tmp_path))


def test_a_folder_is_read_in_order_without_what_is_not_data(tmp_path, notes):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub" / "a.conll.gz").write_bytes(gzip.compress(SAMPLES["conll"].encode()))
    for name in ("b.txt", "a.txt", "README.md", ".hidden"):
        (tmp_path / name).write_text(f"In {name}")
    texts = [record.text for record in read(tmp_path, notes=notes)]
    assert texts == ["In a.txt", "In b.txt", "The café", "Shut"]
    assert ["README.md" in note for note in notes] == [True]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("The café had a mélange for Dürr – and more besides.", "cp1252"),
        ("The café had a mélange for Dürr – and more besides.", "mac_roman"),
        ("Večeře přišla pozdě a řízek byl příliš suchý.", "cp1250"),
        ("Хороший суп", "cp1251"),
        ("汤很好喝，但是服务太慢了。", "gb18030"),
    ],
)
def test_a_legacy_encoding_is_detected_and_reported(load, notes, text, encoding):
    assert load(text.encode(encoding), notes=notes)[0].text == text
    assert [isinstance(note, TextNote) and "--encoding" in note for note in notes] == [True]


@pytest.mark.parametrize(
    "text", ["é", "€5", "好", "naïve", "+/v8 C++", "a ~{<:Ky2;S{#,~} b", "# coding: latin-1 é"]
)
def test_short_utf8_is_not_taken_for_another_encoding(load, notes, text):
    assert (load(text, notes=notes)[0].text, notes) == (text, {})


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_only_accent_may_come_late_in_a_large_file(load, encoding):
    content = ("Plain words. " * 70 + "\n") * 1_000 + "The café is shut."
    assert load(content.encode(encoding))[-1].text == "The café is shut."


def test_beyond_an_ascii_sample_the_text_must_be_utf8(load):
    blank = (" " * 999_999 + "\n") * (ENCODING_SAMPLE // 1_000_000)
    assert [record.text for record in load(blank + "The café")] == ["The café"]
    with pytest.raises(DataError, match=":33: the file is not valid UTF-8"):
        load((blank + "The café.").encode("cp1252"))


def test_a_byte_order_mark_is_not_text_under_a_named_encoding(load):
    assert load("\ufeffTea.", encoding="utf-8", format="document")[0].text == "Tea."
    assert load('\ufeff"text",id\nTea.,1', encoding="utf-8")[0].text == "Tea."


def test_progress_is_told_of_a_guessed_encoding_but_not_of_labels(load, notes):
    told = []
    line = '{"text": "The café is shut.", "spans": [{"start": 3, "end": 8, "label": "x"}]}'
    load(line.encode("cp1252"), notes=notes, progress=SimpleNamespace(note=told.append))
    assert len(notes) == 2
    assert ["not in UTF-8" in message for message in told] == [True]


def test_text_that_is_full_of_control_characters_needs_its_encoding_named(load):
    with pytest.raises(DataError, match=r"binary.*--encoding"):
        load("a\x08b")
    assert load("a\x08b", encoding="utf-8")[0].text == "a\x08b"


def test_an_encoding_can_be_named(load):
    assert load("Хороший суп".encode("cp1251"), encoding="cp1251")[0].text == "Хороший суп"
    assert load("Хороший".encode("cp1251"), encoding="latin-1")[0].text == "Õîðîøèé"
    with pytest.raises(DataError, match=":2: the file is not valid UTF-8"):
        load("café crème\n".encode() + b"bad \xff\n", encoding="utf-8")
    with pytest.raises(UsageError, match="Unknown encoding"):
        load("a", encoding="hex")


@pytest.mark.parametrize(
    "make",
    [
        lambda: "a" * (MAX_RECORD + 1),
        lambda: '[{"text": "%s"}]' % ("a" * MAX_RECORD),
        lambda: "a" * (MAX_SENTENCE + 1),
        lambda: "a\tO\n" * MAX_SENTENCE,
        lambda: "[" * 100_000 + "\n",
        lambda: gzip.compress(b"a\n" * 500_000) * (FREE_UNPACKED // 1_000_000 + 1),
    ],
    ids=["line", "record", "word", "tokens", "depth", "packing"],
)
def test_limits(load, make):
    with pytest.raises(DataError, match="limit"):
        load(make(), "a.json" if make()[:1] == "[" else "a")


@pytest.mark.parametrize("first", ['{"text": "a"', "{text: 1}", '"text": "a"}', "oops", "[1]"])
def test_a_broken_first_line_is_one_bad_record(load, first):
    content = first + '\n{"text": "b"}\n'
    with pytest.raises(DataError, match=":1: "):
        load(content)
    bad = []
    assert [record.text for record in load(content, on_bad=bad.append)] == ["b"]
    assert [error.line for error in bad] == [1]


def test_a_nul_deep_in_a_file_is_one_bad_record(load):
    bad = []
    assert len(load("A good line.\n" * 400 + "a\0b\n", on_bad=bad.append)) == 400
    assert [(error.line, "NUL" in error.cause) for error in bad] == [(401, True)]


def test_format_names():
    assert output_format(None, None) == output_format(Path("a.out"), None) == "jsonl"
    assert output_format(Path("a.CONLL"), None) == "conll"
    assert output_format(Path("a.conll"), "txt") == "text"
    with pytest.raises(UsageError, match="conll, csv"):
        output_format(None, "xml")
    with pytest.raises(UsageError, match="'yaml'"):
        read("a", format="yaml")
