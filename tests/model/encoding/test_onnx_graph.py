"""The encoder in ONNX Runtime, against transformers, and its quantised form."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers

from partialab import Tagger
from partialab.errors import PartialabError
from partialab.labels.sentence import Sentence
from partialab.model.encoding.encoder import Encoder
from partialab.model.encoding.features import features_of
from partialab.model.encoding.onnx_graph import FusedTransformer
from tests.reviews import reviews

SENTENCES = [Sentence.of(record["text"]) for record in reviews(40)]
# Of several lengths, with none, with more than a window holds, and with RoBERTa's padding piece.
PIECES = [[7, 8, 9], [], [9, 1, 7], [5], list(range(5, 45)) * 2]
SHAPE = {"hidden_size": 32, "num_attention_heads": 4, "intermediate_size": 48}


def saved(kind, tiny_encoder, folder, **config):
    """A folder with a random model, of which no two biases or norms are alike."""
    tokenizer = Encoder(tiny_encoder).tokenizer
    model_class = getattr(transformers, kind)
    sizes = {"vocab_size": len(tokenizer), "max_position_embeddings": 34, "num_hidden_layers": 5}
    torch.manual_seed(0)
    model = model_class(model_class.config_class(**sizes, **SHAPE, **config))
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize("kind", ["BertForMaskedLM", "RobertaModel", "XLMRobertaForMaskedLM"])
def test_the_fused_graph_gives_what_transformers_gives(kind, tiny_encoder, tmp_path):
    encoder = Encoder(saved(kind, tiny_encoder, tmp_path))
    assert isinstance(encoder._runner, FusedTransformer)
    with torch.inference_mode():
        torch.testing.assert_close(
            encoder._runner(PIECES), encoder.transformer(PIECES), atol=1e-4, rtol=0
        )


def test_weights_in_half_precision_and_with_their_old_names_are_read(tiny_encoder, tmp_path):
    folder = saved("BertModel", tiny_encoder, tmp_path)
    expected = Encoder(folder)._runner(PIECES)
    old = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): each.half()
        for name, each in safetensors.torch.load_file(tmp_path / "model.safetensors").items()
    }
    safetensors.torch.save_file(old, tmp_path / "model.safetensors")
    reader = Encoder(folder)._runner
    assert isinstance(reader, FusedTransformer)
    torch.testing.assert_close(reader(PIECES), expected, atol=0.02, rtol=0)


@pytest.mark.parametrize(
    ("kind", "config"), [("ElectraModel", {}), ("BertModel", {"hidden_act": "relu"})]
)
def test_any_other_model_is_left_to_transformers(kind, config, tiny_encoder, tmp_path):
    encoder = Encoder(folder := saved(kind, tiny_encoder, tmp_path, **config))
    assert len(encoder.encode(SENTENCES[:1])[0]) == len(SENTENCES[0].tokens)
    assert encoder._runner is encoder.transformer
    with pytest.raises(PartialabError, match=r"cannot be quantised.+Remove \+int8"):
        Encoder(folder + "+int8").encode(SENTENCES[:1])


def test_without_onnx_runtime_the_features_are_the_same(tiny_encoder, monkeypatch):
    expected = np.vstack(Encoder(tiny_encoder).encode(SENTENCES))
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    encoder = Encoder(tiny_encoder)
    np.testing.assert_allclose(np.vstack(encoder.encode(SENTENCES)), expected, atol=5e-3)
    assert encoder._runner is encoder.transformer


@pytest.mark.parametrize("suffix", ["", "+int8"])
def test_features_are_the_same_to_the_bit_in_any_batch_on_any_threads(
    suffix, tiny_encoder, tmp_path
):
    encoder = Encoder(saved("BertModel", tiny_encoder, tmp_path) + suffix)
    alone = np.vstack([encoder.encode([sentence])[0] for sentence in SENTENCES])
    torch.set_num_threads(3)
    np.testing.assert_array_equal(np.vstack(encoder.encode(SENTENCES)), alone)


def test_quantised_features_are_near_the_exact_ones_and_cached_apart(tiny_encoder, tmp_path):
    folder = saved("BertModel", tiny_encoder, tmp_path / "encoder")
    exact, quantised = (
        np.vstack(features_of(SENTENCES, Encoder(folder + suffix), cache=tmp_path)).astype(float)
        for suffix in ("", "+int8")
    )
    assert 0 < (quantised - exact).std() < 0.03 * exact.std()


def test_a_model_goes_on_with_the_quantised_encoder_that_it_was_trained_on(
    cli, corpus, tiny_encoder, tmp_path, monkeypatch
):
    folder = shutil.copytree(tiny_encoder, tmp_path / "encoder")
    monkeypatch.chdir(tmp_path)
    cli("import", corpus["gold"])
    model = cli("train", "--encoder", "encoder+int8", "--epochs", 1, "--json")["model"]
    monkeypatch.chdir(tmp_path / "project")
    np.testing.assert_array_equal(
        Tagger.load(model).encoder.encode(SENTENCES[:1]),
        Encoder(tiny_encoder + "+int8").encode(SENTENCES[:1]),
    )
    shutil.rmtree(folder)
    assert Tagger.load(model).encoder.name.endswith("+int8")
    assert Tagger.load(model).predict("the soup")[0].text == "the soup"


def test_onnx_runtime_is_told_to_report_nothing_before_it_loads():
    script = """
import os, sys
from partialab.model.encoding.onnx_graph import Graph

class Watch:
    def find_spec(self, name, *rest):
        if name in ("onnx", "onnxruntime"):
            sys.exit(f"ORT_DISABLE_TELEMETRY={os.environ.get('ORT_DISABLE_TELEMETRY')}")

sys.meta_path.insert(0, Watch())
Graph().session(Graph.INPUT)
"""
    plain = {key: value for key, value in os.environ.items() if key != "ORT_DISABLE_TELEMETRY"}
    run = subprocess.run([sys.executable, "-c", script], env=plain, capture_output=True, text=True)
    assert run.stderr.strip() == "ORT_DISABLE_TELEMETRY=1"
