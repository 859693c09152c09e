"""Presets are rows of data, and no code depends on their names."""

from dataclasses import replace

import pytest
import torch

from partialab.errors import UsageError
from partialab.model.settings import PRESETS, Settings
from partialab.model.tagger import Tagger
from partialab.model.training.data import TrainingData
from partialab.model.training.trainer import train_tagger
from tests.reviews import SCHEMA, reviews, sentences


@pytest.mark.parametrize("name", list(PRESETS))
def test_a_preset_under_another_name_trains_and_loads_the_same(
    name, tiny_encoder, tmp_path, monkeypatch
):
    monkeypatch.setitem(PRESETS, "copy", replace(PRESETS[name]))
    data, cpu = TrainingData(SCHEMA, sentences(reviews(8))), torch.device("cpu")
    original, copy = (
        train_tagger(data, Settings.of(each, epochs=1, width=8), device=cpu, encoder=tiny_encoder)
        for each in (name, "copy")
    )
    copy.save(tmp_path / "model")
    loaded = Tagger.load(tmp_path / "model", device="cpu")
    torch.testing.assert_close(loaded.network.state_dict(), original.network.state_dict())


def test_an_unknown_preset_is_an_error():
    with pytest.raises(UsageError, match=r"Unknown preset 'slow'\. Choose from fast, finetune"):
        Settings.of("slow")
