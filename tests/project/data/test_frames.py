"""The Python API as a notebook uses it."""

import io

import numpy as np
import pandas
import pytest
from rich.console import Console

from partialab import DataError, Project, Tagger, UsageError, simulate
from partialab.labels.annotation import Span
from partialab.labels.predictions import Prediction
from partialab.labels.schema import make_label
from partialab.model.settings import Settings
from tests.reviews import reviews


def soup(label="good"):
    return [{"start": 4, "end": 8, "label": label}]


@pytest.fixture
def project(tmp_path):
    return Project.create(tmp_path / "project")


@pytest.fixture(scope="module")
def trained(tmp_path_factory, tiny_encoder):
    project = Project.create(tmp_path_factory.mktemp("frames"), encoder=tiny_encoder)
    frame = pandas.DataFrame(reviews(160))
    project.import_frame(frame[:100])
    project.import_frame(frame["text"][100:120])
    project.import_frame(frame[120:], split="test")
    project.train(self_training=False)
    return project


def test_a_frame_goes_in_and_comes_out_with_gaps_as_unknown(project, tmp_path):
    frame = pandas.DataFrame(
        {
            "id": [7, None, 9],
            "text": ["The soup\u2028was hot.", "We left.", "It rained."],
            "spans": [np.array(soup()), np.nan, []],
            "day": pandas.to_datetime(["2020-01-02", None, None]),
        }
    )
    assert project.import_frame(frame).sentences == 3
    assert project.import_frame(frame).import_id is None
    out = project.to_frame()
    assert list(out["kind"]) == ["full", "none", "full"]
    assert list(out["text"]) == list(frame["text"])
    assert repr(out["id"][0]) == "7"
    assert out["day"][0].startswith("2020-01-02")
    spans = project.spans_frame()
    assert spans[["span", "label"]].to_dict("index") == {0: {"span": "soup", "label": "good"}}
    assert not (project.folder / ".cache" / "frames").exists()

    copy = Project.create(tmp_path / "copy")
    copy.import_frame(out)
    assert copy.to_frame().equals(out)


def test_an_empty_project_gives_empty_frames(project):
    assert list(project.to_frame()["text"]) == []
    assert list(project.spans_frame()["span"]) == []


def test_a_bad_row_is_named_by_its_index_and_nothing_is_stored(project):
    frame = pandas.DataFrame({"text": ["The soup.", "Tea"], "spans": [soup(), soup()]}, ["a", "b"])
    with pytest.raises(DataError, match=r"^the frame, row 'b': "):
        project.import_frame(frame)
    assert project.status().sentences == 0
    (fault,) = project.import_frame(frame, skip_bad=True).faults
    assert fault.startswith("the frame, row 'b': ")
    with pytest.raises(UsageError, match="not a list"):
        project.import_frame(["The soup."])
    with pytest.raises(UsageError, match="Invalid frame name"):
        project.import_frame(frame, name="../up")


@pytest.mark.parametrize(("name", "conflicts"), [("mine", 0), (None, 1)])
def test_only_a_named_frame_corrects_its_earlier_labels(project, name, conflicts):
    for label in ("good", "bad"):
        frame = pandas.DataFrame({"text": ["The soup."], "spans": [soup(label)]})
        project.import_frame(frame, name=name)
    assert project.status().conflicts == conflicts


def test_predictions_join_onto_the_frame_of_their_texts(trained):
    texts = ["it rained.", "the soup was great and the tea was cold."]
    frame = pandas.DataFrame({"text": texts}, index=[30, 10])
    found = Tagger.load(trained.folder / "models" / "latest").predict(frame)
    found.reverse()
    table = found.to_frame()
    assert list(table.index) == [10, 10]
    assert table[["span", "label"]].to_numpy().tolist() == [
        ["soup", "positive"],
        ["tea", "negative"],
    ]
    assert found._repr_html_().count("<mark") == 2
    with pytest.raises(UsageError, match="Item 1 is nan"):
        trained.predict(pandas.Series(["tea", np.nan]))


def test_scores_questions_and_doubts_are_frames(trained):
    scores = trained.evaluate(pandas.DataFrame(reviews(160)[120:]))
    assert scores.to_frame().loc["all types", "f1"] == trained.evaluate().f1 > 0.5
    chosen = trained.select("1m")
    assert chosen.to_frame()["seconds"].sum() == pytest.approx(chosen.seconds)


def test_conflicts_are_a_frame(project):
    project.import_frame(pandas.DataFrame({"text": "The soup.", "spans": [soup(), soup("bad")]}))
    assert project.review(top=0).to_frame()[["finding", "text"]].to_numpy().tolist() == [
        ["conflict", "The soup."]
    ]


def test_a_simulation_takes_frames_and_gives_one(tiny_encoder, tmp_path):
    frame = pandas.DataFrame(reviews(120))
    quick = {"settings": Settings(epochs=1, self_training=False), "encoder": tiny_encoder}
    done = simulate(
        frame[:100], frame[100:], tmp_path, policies=[], seeds=1, jobs=1, budget="10%", **quick
    )
    assert done.to_frame()["share"].max() == pytest.approx(0.1)


def test_highlighted_text_stays_text():
    label = make_label("<b>[red]")
    guess = Prediction("<i>\x1b[2J soup", (Span(8, 12, label, score=0.5),))
    page = guess._repr_html_()
    assert "<i>" not in page
    assert "<b>" not in page
    assert "&lt;b&gt;[red]" in page
    console = Console(file=io.StringIO())
    console.print(guess)
    assert console.file.getvalue() == "<i>\\x1b[2J [soup | <b>[red]]\n"
