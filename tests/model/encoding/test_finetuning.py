import numpy as np
import pytest
import torch

from partialab.labels.sentence import Sentence
from partialab.model.batches import padded
from partialab.model.encoding import finetuning
from partialab.model.encoding.encoder import Encoder
from partialab.model.encoding.finetuning import TunedEncoder
from partialab.model.settings import Settings
from partialab.model.training import optimiser
from partialab.model.training.data import TrainingData
from partialab.model.training.trainer import train_tagger
from tests.reviews import SCHEMA, reviews, sentences

CPU = torch.device("cpu")


def test_before_training_it_sees_what_the_frozen_encoder_does(tiny_encoder):
    texts = [
        Sentence.of("the xyz \u200b soup, " * 20),
        Sentence.of("\u200b"),
        Sentence.of("green tea", tokens=((0, 2), (2, 5), (6, 9))),
    ]
    encoder = TunedEncoder(tiny_encoder)
    tuned = encoder.embedder(0, Settings(width=8)).eval()
    found = tuned._states(padded(encoder.encode(texts), CPU)).detach()
    for rows, frozen in zip(found, Encoder(tiny_encoder).encode(texts), strict=True):
        np.testing.assert_allclose(rows[: len(frozen)], frozen, atol=5e-3)


@pytest.mark.parametrize("half", [None, torch.bfloat16])
@pytest.mark.parametrize("preset", ["finetune", "best"])
def test_the_encoder_learns_in_single_and_mixed_precision(tiny_encoder, monkeypatch, preset, half):
    for module in (optimiser, finetuning):
        monkeypatch.setattr(module, "half_precision", lambda device: half)
    settings = Settings.of(preset, epochs=1, architecture="tig")
    data = TrainingData(SCHEMA, sentences(reviews(40)))
    tagger = train_tagger(data, settings, device=CPU, encoder=tiny_encoder)
    before, after = (
        each.transformer.model.encoder.layer[0].output.dense
        for each in (Encoder(tiny_encoder), tagger.network.embedder)
    )
    assert 0 < (after.weight - before.weight).abs().max() < 0.02
    types = []
    after.register_forward_hook(lambda _, __, output: types.append(output.dtype))
    tagger.predict("the soup")
    # Saved models of the finetune preset keep predicting what they did.
    assert types == [half if half and preset == "best" else torch.float32]


def test_cudnn_attention_is_off_in_mixed_precision_and_only_there(tiny_encoder, monkeypatch):
    monkeypatch.setattr(finetuning, "half_precision", lambda device: torch.bfloat16)
    encoder, enabled = TunedEncoder(tiny_encoder), torch.backends.cuda.cudnn_sdp_enabled
    tuned, during = encoder.embedder(0, Settings(width=8)), []
    tuned.transformer.register_forward_hook(lambda *_: during.append(enabled()))
    tuned._states(padded(encoder.encode([Sentence.of("the soup")]), CPU))
    assert (during, enabled()) == ([False], True)
