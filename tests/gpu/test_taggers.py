"""Whole trainings on the best device that there is, and their taggers on the CPU afterwards."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from partialab import Tagger
from partialab.labels.annotation import weakened
from partialab.labels.metrics import Comparison, score
from partialab.model.device import resolve_device
from partialab.model.encoding import finetuning
from partialab.model.encoding.encoder import Encoder
from partialab.model.network.inference import infer
from partialab.model.settings import Settings
from partialab.model.training import optimiser
from partialab.model.training.data import TrainingData
from partialab.model.training.trainer import train_tagger
from tests.reviews import SCHEMA, reviews, sentences

pytestmark = pytest.mark.slow
DEVICE = resolve_device()
SENTENCES = sentences(reviews(200))
TRAIN, TEST = SENTENCES[:140], SENTENCES[140:]
FEWER_STEPS = {"max_steps": 100, "self_steps": 30} if DEVICE.type == "cpu" else {}
needs_gpu = pytest.mark.skipif(DEVICE.type == "cpu", reason="there is no GPU")


def f1(tagger):
    pairs = zip(TEST, tagger.predict(sentence.text for sentence in TEST), strict=True)
    return score(Comparison(gold.annotations[0].spans, guess.spans) for gold, guess in pairs).f1


def check_learns_and_moves(data, settings, encoder, folder):
    tagger = train_tagger(data, settings, device=DEVICE, encoder=encoder)
    assert tagger.network.device.type == DEVICE.type
    assert (reached := f1(tagger)) > 0.85
    tagger.save(folder)
    for device in {"cpu", DEVICE.type}:
        assert f1(Tagger.load(folder, device=device)) == pytest.approx(reached, abs=0.03)
    return tagger


@needs_gpu
def test_an_encoder_gives_the_features_that_it_does_on_the_cpu(tiny_encoder):
    found, expected = (Encoder(tiny_encoder, device=each).encode(TEST) for each in (DEVICE, None))
    np.testing.assert_allclose(np.concatenate(found), np.concatenate(expected), atol=5e-3)


def test_every_kind_of_label_and_unlabelled_text_train_together(tiny_encoder, tmp_path):
    kinds = ["full", "segmentation", "type", "sentence", "full"]
    labelled = [
        replace(sentence, annotations=(weakened(sentence.annotations[0], kinds[at % 5]),))
        for at, sentence in enumerate(TRAIN[:120])
    ]
    data = TrainingData(SCHEMA, labelled, [replace(each, annotations=()) for each in TRAIN[120:]])
    settings = Settings(architecture="tig", attention=True, **FEWER_STEPS)
    tagger = check_learns_and_moves(data, settings, tiny_encoder, tmp_path)
    completed = tagger.complete(labelled[:20])
    assert [each.spans for each in completed[::5]] == [
        each.annotations[0].spans for each in labelled[:20:5]
    ]


@needs_gpu
@pytest.mark.filterwarnings("error:RNN module weights")
def test_the_teacher_runs_without_a_warning_from_cudnn(tiny_encoder):
    data = TrainingData(SCHEMA, TRAIN[:20], [replace(each, annotations=()) for each in TEST])
    settings = Settings(epochs=2, self_steps=2)
    tagger = train_tagger(data, settings, device=DEVICE, encoder=tiny_encoder)
    assert tagger.teacher is not tagger.network
    infer(tagger.teacher, tagger.encoder.encode(TEST))


@needs_gpu
def test_fine_tuning_builds_no_cudnn_plan_for_each_shape_of_batch(tiny_encoder):
    data, settings = TrainingData(SCHEMA, TRAIN[:20]), Settings.of("finetune", epochs=1)
    with torch.autograd.profiler.profile() as profile:
        train_tagger(data, settings, device=DEVICE, encoder=tiny_encoder)
    attention = {each.key for each in profile.key_averages() if "attention" in each.key}
    assert attention
    assert not [name for name in attention if "cudnn" in name]


@needs_gpu
def test_the_paper_preset_learns(tmp_path):
    check_learns_and_moves(
        TrainingData(SCHEMA, TRAIN[:90]), Settings.of("paper", epochs=30), "", tmp_path
    )


@pytest.mark.parametrize("half", [torch.bfloat16, torch.float16])
def test_fine_tuning_learns_in_mixed_precision(tiny_encoder, tmp_path, monkeypatch, half):
    for module in (optimiser, finetuning):
        monkeypatch.setattr(
            module, "half_precision", lambda device: half if device.type == DEVICE.type else None
        )
    settings = Settings.of("finetune", width=32, epochs=12 if FEWER_STEPS else 25)
    tagger = check_learns_and_moves(TrainingData(SCHEMA, TRAIN), settings, tiny_encoder, tmp_path)
    types, layer = [], tagger.network.embedder.transformer.model.encoder.layer[0].output.dense
    layer.register_forward_hook(lambda _, __, output: types.append(output.dtype))
    tagger.predict("the soup")
    assert types == [torch.float32 if DEVICE.type == "cpu" else half]
