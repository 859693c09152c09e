"""Reading tokenizer.json without transformers, which must give the same word pieces."""

import shutil
import sys

import numpy as np
import pytest
from huggingface_hub import try_to_load_from_cache

from partialab.errors import PartialabError
from partialab.labels.sentence import Sentence
from partialab.model.encoding.encoder import Encoder
from partialab.model.encoding.plain_tokenizer import PLAIN_REVISIONS, PlainTokenizer
from partialab.model.settings import DEFAULT_ENCODER

(REVISION,) = PLAIN_REVISIONS
SENTENCES = [Sentence.of(text) for text in ("The Café [SEP] was 好!", "soup tea " * 40, "\u200b a")]


@pytest.fixture
def copy(tiny_encoder, tmp_path):
    return shutil.copytree(tiny_encoder, tmp_path / "encoder")


def test_the_features_are_the_same_without_transformers(tiny_encoder, copy, monkeypatch):
    expected = np.vstack(Encoder(tiny_encoder).encode(SENTENCES))
    monkeypatch.setitem(sys.modules, "transformers", None)
    found = Encoder(DEFAULT_ENCODER, revision=REVISION, copy=copy).encode(SENTENCES)
    np.testing.assert_array_equal(np.vstack(found), expected)


def test_a_damaged_tokenizer_is_still_reported(copy):
    (copy / "tokenizer.json").write_text("{")
    with pytest.raises(PartialabError, match="is damaged"):
        Encoder(DEFAULT_ENCODER, revision=REVISION, copy=copy).encode(SENTENCES)


def test_transformers_builds_the_tokenizer_that_the_default_encoders_file_holds():
    found = try_to_load_from_cache(DEFAULT_ENCODER, "model.safetensors", revision=REVISION)
    if not isinstance(found, str):
        pytest.skip("The default encoder has not been downloaded.")
    encoder = Encoder(DEFAULT_ENCODER, revision=REVISION)
    plain, usual = encoder._quick_tokenizer, encoder.tokenizer
    assert isinstance(plain, PlainTokenizer)
    assert plain.backend_tokenizer.to_str() == usual.backend_tokenizer.to_str()
    assert plain.model_max_length == usual.model_max_length
