"""The paper preset's own parts: vectors, spellings, language models and the schedule."""

import gzip

import numpy as np
import pytest
import torch

from partialab.errors import DataError, UsageError
from partialab.labels.metrics import Gold
from partialab.labels.sentence import Sentence
from partialab.model.batches import padded
from partialab.model.encoding.vocabulary import Vocabulary, read_vectors
from partialab.model.network.auxiliary import LanguageModels
from partialab.model.network.word_embeddings import SPELLING_SIZE, UNKNOWN, Highway
from partialab.model.settings import Settings
from partialab.model.training import optimiser
from partialab.model.training.data import TrainingData
from partialab.model.training.stages import fit
from partialab.model.training.trainer import train_tagger
from tests.reviews import SCHEMA, reviews, sentences

CPU = torch.device("cpu")
TRAIN = sentences(reviews(20))
GLOVE = "soup 1 2\nSoup 9 9\n. . . 3 4\nstew -1 0.5\n"


def small_fit(dev_score=None, **changes):
    vocabulary = Vocabulary.of(TRAIN, [], None)
    settings = Settings.of("paper", width=8, **changes)
    features = vocabulary.encode(TRAIN)
    parts = {"embedder": vocabulary.embedder, "dev_score": dev_score}
    return fit(SCHEMA, TRAIN, features, settings=settings, device=CPU, **parts)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("glove.txt", GLOVE.encode()),
        ("word2vec.txt", ("4 2\n" + GLOVE).replace("\n", " \r\n").encode("utf-8-sig")),
        ("glove.txt.gz", gzip.compress(GLOVE.encode(), mtime=0)),
    ],
)
def test_both_vector_formats_are_read(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    table = {word: row.tolist() for word, row in read_vectors(tmp_path / name, ()).items()}
    assert table == {"soup": [1, 2], ". . .": [3, 4], "stew": [-1, 0.5]}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"soup 1 2\ntea 1\n", r"2.*not a word and 2 numbers"),
        (b"soup 1 2\ntea nan 1\n", r"2.*not a word and 2 numbers"),
        (b"1 2\nsoup \x00\x00\x80?\x00\x00\x00@", "binary"),
        (b"soup\n", "not a word and numbers"),
        (b"", "no word vectors"),
    ],
)
def test_a_bad_vector_file_gives_its_line_and_cause(tmp_path, data, message):
    (tmp_path / "vectors").write_bytes(data)
    with pytest.raises(DataError, match=message):
        read_vectors(tmp_path / "vectors", ())


def test_a_word_that_was_never_labelled_keeps_its_vector(tmp_path):
    (tmp_path / "glove.txt").write_text(GLOVE)
    settings = Settings.of("paper", width=8, epochs=1)
    tagger = train_tagger(
        TrainingData(SCHEMA, TRAIN), settings, device=CPU, vectors=tmp_path / "glove.txt"
    )
    (rows,) = tagger.encoder.encode([Sentence.of("Stew soup zzz")])
    stew, soup, _ = tagger.network.embedder(padded([rows], CPU), torch.tensor([3]))[0, :, :2]
    assert stew.tolist() == [-1, 0.5]
    assert 0 < (soup - torch.tensor([1, 2])).abs().max() < 0.5
    assert rows[2, 0] == UNKNOWN


def test_a_spelling_does_not_depend_on_the_other_words():
    vocabulary = Vocabulary.of(TRAIN, [], None)
    words = vocabulary.embedder(0, Settings()).eval()
    rows = vocabulary.encode([Sentence.of("tea"), Sentence.of("a" * 99 + " tea eat")])
    alone = words(padded(rows[:1], CPU), torch.tensor([1]))
    together = words(padded(rows, CPU), torch.tensor([1, 3]))
    torch.testing.assert_close(together[1, 1], alone[0, 0])
    assert not torch.allclose(together[1, 1, -SPELLING_SIZE:], together[1, 2, -SPELLING_SIZE:])


def test_the_highway_gate_chooses_between_the_input_and_its_transform():
    layer, values = Highway(4), torch.randn(3, 4)
    layer.gate.bias.data[:] = -99
    torch.testing.assert_close(layer(values), values)
    layer.gate.bias.data[:] = 99
    torch.testing.assert_close(layer(values), torch.relu(layer.transform(values)))


def test_the_language_models_predict_the_next_the_previous_and_the_middle_word():
    models = LanguageModels(["word", "character"], 6, 9)
    ids, states, shared = torch.tensor([[2, 3, 4, 0]]), torch.randn(1, 4, 6), torch.randn(1, 4, 60)
    cases = [
        *(("next", states[0, at, :3], ids[0, at + 1]) for at in (0, 1)),
        *(("previous", states[0, at, 3:], ids[0, at - 1]) for at in (1, 2)),
        ("between", torch.cat([shared[0, 0, 10:], shared[0, 2, 10:]]), ids[0, 1]),
    ]
    expected = sum(-models.heads[name](x).log_softmax(0)[word] for name, x, word in cases)
    torch.testing.assert_close(models(ids, shared, states, torch.tensor([3]))[0], 0.1 * expected)


def test_language_models_are_trained_and_refused_on_a_transformer():
    once, twice = (small_fit(epochs=n, language_models=["word"]).network for n in (1, 2))
    assert not torch.equal(*(n.language_models.heads["next"][0].weight for n in (once, twice)))
    with pytest.raises(UsageError, match="already seen"):
        Settings.of("fast", language_models=["word"])


def test_sgd_has_the_papers_schedule_momentum_and_clipping(monkeypatch):
    seen = []

    class Watched(torch.optim.SGD):
        def step(self):
            (group,) = self.param_groups
            steepest = max(p.grad.abs().max() for p in group["params"] if p.grad is not None)
            seen.append((group["lr"], group["momentum"], steepest.item()))
            super().step()

    monkeypatch.setattr(torch.optim, "SGD", Watched)
    small_fit(epochs=3)
    rates, momenta, slopes = zip(*seen, strict=True)
    # Twenty sentences make two batches of ten.
    assert rates == pytest.approx([0.01 / (1 + 0.05 * epoch) for epoch in (0, 0, 1, 1, 2, 2)])
    assert set(momenta) == {0.9}
    assert max(slopes) == 5


def test_the_early_stop_waits_for_its_patience_and_least_epochs():
    paper = Settings.of("paper")
    early, late = ([0.1] * best + [0.9] + [0.1] * 200 for best in (3, 100))
    for curve, expected in ((early, 120), (late, 131)):
        stop = next(n for n in range(1, 300) if optimiser.should_stop_early(curve[:n], paper))
        assert stop == expected


def test_an_early_stop_returns_to_the_best_epoch():
    scores, weights = iter([0.1, 0.7, 0.2, 0.3, 0.9]), []

    def dev_score(network):
        weights.append(network.output.weight.detach().clone())
        return next(scores)

    fitted = small_fit(dev_score, patience=2, min_epochs=1)
    assert fitted.curve == [0.1, 0.7, 0.2, 0.3]
    assert torch.equal(fitted.network.output.weight, weights[1])


def test_without_a_dev_split_a_tenth_of_the_labels_is_scored_and_is_not_trained_on():
    many, settings = sentences(reviews(120)), Settings.of("paper", width=8, epochs=1)
    dev = [Gold(each, each.annotations[0]) for each in TRAIN]
    own, given = (
        train_tagger(TrainingData(SCHEMA, many, dev=each), settings, device=CPU).facts
        for each in ([], dev)
    )
    assert (own["sentences"], given["sentences"]) == (108, 120)
    assert np.shape([own["curve"], given["curve"]]) == (2, 1)
