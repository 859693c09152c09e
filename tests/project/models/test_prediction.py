"""predict holds a bounded part of its input at a time."""

import io
import threading

import pytest

from partialab import Project, Tagger
from partialab.project.models import prediction
from tests.reviews import reviews, write_jsonl

TEXTS = [record["text"] for record in reviews(120)]


@pytest.fixture(scope="module")
def model(tmp_path_factory, tiny_encoder):
    project = Project.create(tmp_path_factory.mktemp("predicting"), encoder=tiny_encoder)
    project.import_files(write_jsonl(project.folder / "gold.jsonl", reviews(20)))
    return project.train(epochs=1).model


@pytest.mark.parametrize(("per_record", "output_format"), [(1, "conll"), (10, "jsonl")])
def test_output_is_written_while_the_input_is_read(
    model, per_record, output_format, tmp_path, monkeypatch
):
    monkeypatch.setattr(prediction, "_BATCH", 500)
    texts = [" ".join(TEXTS[at : at + per_record]) for at in range(0, len(TEXTS), per_record)]
    file, stream, calls = (
        write_jsonl(tmp_path / "a.jsonl", ({"text": t} for t in texts)),
        io.StringIO(),
        [],
    )

    def watched(self, sentences, tag=Tagger.tag):
        calls.append((sum(len(each.text) for each in sentences), stream.tell()))
        return tag(self, sentences)

    monkeypatch.setattr(Tagger, "tag", watched)
    prediction.predict(model, file, stream, output_format=output_format)
    held, written = zip(*calls, strict=True)
    assert len(held) > 3
    assert max(held) < 500 + max(map(len, texts))
    assert max(written) > stream.tell() / 2


def test_batches_that_finish_out_of_order_are_written_in_order(model, tmp_path, monkeypatch):
    monkeypatch.setattr(prediction, "_BATCH", 500)
    file = write_jsonl(tmp_path / "a.jsonl", ({"text": text} for text in TEXTS))
    expected, found, overtaken = io.StringIO(), io.StringIO(), threading.Event()
    with monkeypatch.context() as patch:
        patch.setattr(prediction.Tagger, "concurrent", False)
        prediction.predict(model, file, expected, device="cpu")

    def first_is_slow(self, sentences, tag=Tagger.tag):
        if sentences[0].text == TEXTS[0]:
            assert overtaken.wait(60)
        tagged = tag(self, sentences)
        overtaken.set()
        return tagged

    monkeypatch.setattr(Tagger, "tag", first_is_slow)
    prediction.predict(model, file, found, device="cpu")
    assert found.getvalue() == expected.getvalue()
