import shutil

import numpy as np
import pytest

from partialab.errors import PartialabError
from partialab.labels.sentence import Sentence
from partialab.model.encoding.encoder import Encoder
from partialab.model.encoding.features import features_of
from partialab.model.network.embedding import SHAPE_SIZE


def test_a_sentence_longer_than_the_window_keeps_every_token_in_its_place(tiny_encoder):
    encoder = Encoder(tiny_encoder)
    words = ["tea" if at % 7 else "soup" for at in range(300)]
    long, short = encoder.encode([Sentence.of(" ".join(words)), Sentence.of("soup tea")])
    nearest = np.argmax(long[:, :-SHAPE_SIZE].astype(float) @ short[:, :-SHAPE_SIZE].T, axis=1)
    assert [("soup", "tea")[index] for index in nearest] == words


def test_features_do_not_depend_on_the_rest_of_the_batch(tiny_encoder):
    encoder, sentence = Encoder(tiny_encoder), Sentence.of("the soup")
    together = encoder.encode([Sentence.of("the green curry was great and cold"), sentence])[1]
    np.testing.assert_allclose(together, encoder.encode([sentence])[0], atol=5e-3)


def test_tokens_that_the_encoder_drops_still_get_a_row(tiny_encoder):
    rows = Encoder(tiny_encoder).encode([Sentence.of("tea \u200b soup"), Sentence.of("\u200b")])
    assert [len(each) for each in rows] == [3, 1]
    assert not rows[0][1, :-SHAPE_SIZE].any()
    assert rows[0][2, :-SHAPE_SIZE].any()


def test_cached_features_need_no_encoding_until_the_encoder_changes(tiny_encoder, tmp_path):
    class Counting(Encoder):
        calls = 0

        def encode(self, sentences):
            Counting.calls += len(sentences)
            return super().encode(sentences)

    folder = shutil.copytree(tiny_encoder, tmp_path / "encoder")
    texts = [Sentence.of(text) for text in ("the soup", "the tea", "the soup")]
    first, again = (features_of(texts, Counting(str(folder)), cache=tmp_path) for _ in range(2))
    assert Counting.calls == 2
    np.testing.assert_array_equal(first, again)
    (folder / "config.json").write_text((folder / "config.json").read_text() + "\n")
    features_of(texts, Counting(str(folder)), cache=tmp_path)
    assert Counting.calls == 4


def test_a_damaged_cache_is_worked_around(tiny_encoder, tmp_path, caplog):
    texts = [Sentence.of("the soup")]
    expected = features_of(texts, Encoder(tiny_encoder), cache=tmp_path)
    next(tmp_path.glob("*.sqlite")).write_bytes(b"junk" * 500)
    np.testing.assert_array_equal(
        features_of(texts, Encoder(tiny_encoder), cache=tmp_path), expected
    )
    assert "without the feature cache" in caplog.text


@pytest.mark.parametrize("missing", ["model.safetensors", "tokenizer.json", "config.json"])
def test_an_encoder_that_cannot_be_loaded_says_what_to_do(tiny_encoder, tmp_path, missing):
    folder = shutil.copytree(tiny_encoder, tmp_path / "encoder")
    (folder / missing).unlink()
    with pytest.raises(PartialabError, match=r"cannot be loaded: .+ --encoder"):
        Encoder(str(folder)).encode([Sentence.of("tea")])
