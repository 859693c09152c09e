"""A model's output stays a guess through every writer and reader, and joins back to its input."""

import csv

import pandas
import pytest

from partialab import Project
from partialab.formats.registry import WRITERS
from tests.reviews import read_jsonl, reviews, write_jsonl

TEXTS = [record["text"] for record in reviews(600)[520:] if record["spans"]][:8]
FORMATS = sorted({*WRITERS} - {"text"})


def stored_labels(tmp_path, source, texts=None, **options):
    """How many sentences have a label after importing ``source`` into a new project."""
    project = Project.create(tmp_path / f"new-{len(options)}")
    if texts:
        project.import_files(texts)
    project.import_files(source, **options)
    status = project.status()
    return status.sentences - status.kinds["none"]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("command", ["predict", "export"])
def test_guesses_are_imported_as_labels_only_on_request(flawed, tmp_path, command, format):
    texts = write_jsonl(tmp_path / "in.jsonl", [{"id": i, "text": t} for i, t in enumerate(TEXTS)])
    file, model = tmp_path / "guesses", flawed.folder / "models" / "latest"
    if command == "predict":
        flawed.predict_file(texts, file, output_format=format)
    else:
        source = Project.create(tmp_path / "source", types=["positive", "negative"])
        source.import_files(texts)
        source.export(file, output_format=format, complete=True, model=model)
    texts = texts if format == "spans" else None
    assert stored_labels(tmp_path, file, texts) == 0
    assert stored_labels(tmp_path, file, texts, keep_predicted=True) >= 6


def test_a_frame_of_predictions_is_no_frame_of_labels(flawed, tmp_path):
    frame = flawed.predict(TEXTS).to_frame()
    assert len(frame) >= 6
    project = Project.create(tmp_path / "new")
    project.import_frame(frame)
    assert project.status().spans == 0


@pytest.mark.parametrize("format", ["json", "csv", "parquet"])
def test_guesses_stay_guesses_through_pandas(flawed, tmp_path, format):
    flawed.export(file := tmp_path / "all.jsonl", complete=True)
    frame, saved = pandas.read_json(file, lines=True), tmp_path / f"all.{format}"
    options = {"orient": "records"} if format == "json" else {"index": False}
    getattr(frame, f"to_{format}")(saved, **options)
    assert stored_labels(tmp_path, saved) == 140


def test_scoring_against_guesses_names_the_way_out(cli, flawed, tmp_path):
    texts = write_jsonl(tmp_path / "in.jsonl", [{"text": text} for text in TEXTS])
    cli("predict", texts, "-o", guesses := tmp_path / "out.jsonl")
    assert "--keep-predicted" in cli("evaluate", guesses, status=1)
    assert cli("evaluate", guesses, "--keep-predicted", "--json")["f1"] == 1


def test_predictions_without_ids_name_their_lines(cli, flawed, tmp_path):
    (file := tmp_path / "in.txt").write_text(f"\n{TEXTS[0]}\n \n\n{TEXTS[1]}\n")
    assert [record["line"] for record in read_jsonl(cli("predict", file))] == [2, 5]
    for format in ("csv", "spans"):
        rows = csv.DictReader(cli("predict", file, "--output-format", format).splitlines())
        assert {row["line"] for row in rows} == {"2", "5"}
    own = write_jsonl(tmp_path / "in.jsonl", [{"text": "a", "line": "x"}, {"text": "b", "id": 1}])
    assert [record.get("line") for record in read_jsonl(cli("predict", own))] == ["x", None]


def test_a_soft_hyphen_does_not_cut_a_span(flawed):
    (guess,) = flawed.predict("the so\xadup was great and the ca\u2060ke was cold.")
    assert [guess.text[s.start : s.end] for s in guess.spans] == ["so\xadup", "ca\u2060ke"]
