"""Encoders that are incomplete, unusual or out of reach, and what loading one leaves open."""

import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import psutil
import pytest
import safetensors.torch
import torch
import transformers

from partialab.errors import PartialabError
from partialab.labels.sentence import Sentence
from partialab.model.encoding.encoder import Encoder
from partialab.model.encoding.finetuning import TunedEncoder
from partialab.model.encoding.word_pieces import WindowSplitter
from partialab.model.settings import Settings

SENTENCES = [Sentence.of("the soup was great")]
USES = {
    "frozen": lambda folder: Encoder(folder).encode(SENTENCES),
    "int8": lambda folder: Encoder(folder + "+int8").encode(SENTENCES),
    "finetune": lambda folder: TunedEncoder(folder).embedder(0, Settings.of("finetune")),
}


@pytest.fixture
def folder(tiny_encoder, tmp_path):
    return shutil.copytree(tiny_encoder, tmp_path / "encoder")


def drop_weights(folder, part):
    weights = safetensors.torch.load((folder / "model.safetensors").read_bytes())
    kept = {name: each for name, each in weights.items() if part not in name}
    assert len(kept) < len(weights)
    safetensors.torch.save_file(kept, folder / "model.safetensors")


def configure(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("use", USES)
def test_a_checkpoint_that_lacks_weights_is_refused(folder, use):
    drop_weights(folder, "layer.1.output.dense")
    with pytest.raises(PartialabError, match=r"lacks 2 weights.+layer\.1\.output\.dense\.bias"):
        USES[use](str(folder))


def test_weights_that_are_never_used_may_be_absent(folder):
    expected = Encoder(str(folder)).transformer([[7, 8]])
    drop_weights(folder, "pooler")
    torch.testing.assert_close(Encoder(str(folder)).transformer([[7, 8]]), expected)

    config = transformers.T5Config(vocab_size=200, d_model=16, d_kv=8, d_ff=16, num_layers=2)
    transformers.T5EncoderModel(config).save_pretrained(folder)
    configure(folder, is_encoder_decoder=True)  # as published encoders taken from T5 have it
    assert np.isfinite(Encoder(str(folder)).encode(SENTENCES)[0]).all()


def test_a_model_without_a_fixed_window_reads_a_long_sentence(folder):
    config = transformers.XLNetConfig(vocab_size=200, d_model=16, n_head=2, d_inner=16, n_layer=2)
    transformers.XLNetModel(config).save_pretrained(folder)
    encoder = Encoder(str(folder))
    assert encoder.transformer._splitter._capacity > 0  # or the next line would fill the memory
    (rows,) = encoder.encode([Sentence.of("soup tea " * 400)])
    assert len(rows) == 800
    assert rows[:, :16].any(axis=1).all()


def test_a_window_with_no_room_for_text_is_refused(tiny_encoder):
    with pytest.raises(ValueError, match="no room"):
        WindowSplitter(Encoder(tiny_encoder).tokenizer, 4)


def test_a_model_that_does_not_read_text_is_refused(folder):
    sizes = {"hidden_size": 8, "num_attention_heads": 2, "intermediate_size": 8, "image_size": 16}
    config = transformers.ViTConfig(num_hidden_layers=1, **sizes)
    transformers.ViTModel(config).save_pretrained(folder)
    with pytest.raises(PartialabError, match="cannot be loaded"):
        Encoder(str(folder)).encode(SENTENCES)


@pytest.mark.parametrize(("suffix", "tolerance"), [("", 1e-4), ("+int8", 0.01)])
def test_the_graph_normalises_with_the_models_own_epsilon(folder, suffix, tolerance):
    usual = Encoder(str(folder)).transformer([[7, 8, 9]])[0].detach()
    configure(folder, layer_norm_eps=0.5)
    encoder = Encoder(str(folder) + suffix)
    expected = encoder.transformer([[7, 8, 9]])[0].detach()
    assert (expected - usual).abs().max() > 1
    torch.testing.assert_close(encoder._runner([[7, 8, 9]])[0], expected, atol=tolerance, rtol=0)


@pytest.mark.skipif(sys.platform == "darwin", reason="psutil cannot list mapped files there")
@pytest.mark.parametrize("suffix", ["", "+int8"])
def test_a_loaded_encoder_holds_none_of_its_files(folder, suffix):
    encoder = Encoder(str(folder) + suffix)
    encoder.encode(SENTENCES)
    encoder.transformer([[7]])
    process = psutil.Process()
    held = [each.path for each in (*process.memory_maps(), *process.open_files())]
    assert [path for path in held if path.startswith(str(folder))] == []


@pytest.mark.slow
def test_a_model_that_needs_a_token_says_so(tiny_encoder, tmp_path):
    # Each model's error code, its one public file, and the message. They share one process,
    # which is slow to start and reads HF_ENDPOINT only once.
    models = {
        "gated": ("GatedRepo", None, "is gated"),
        "gated-weights": ("GatedRepo", "config.json", "is gated"),
        "private": ("RepoNotFound", None, "Check the name"),
    }
    config = transformers.AutoConfig.from_pretrained(tiny_encoder).to_json_string().encode()

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            if self.path.startswith("/api/"):
                self.send_error(404)
                return
            code, public, _ = models[self.path.split("/")[2]]
            served = public and self.path.endswith(f"/{public}")
            self.send_response(200 if served else 401)
            found = {"X-Repo-Commit": "a" * 40, "ETag": '"1"', "Content-Length": len(config)}
            for name, value in (found if served else {"X-Error-Code": code}).items():
                self.send_header(name, value)
            self.end_headers()
            if served and self.command == "GET":
                self.wfile.write(config)

        do_GET = do_HEAD

    script = f"""
from partialab.errors import PartialabError
from partialab.model.encoding.encoder import Encoder

for name in {list(models)}:
    try:
        Encoder("acme/" + name).files()
    except PartialabError as error:
        print(repr(str(error)))
"""
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        plain = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
        own = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path)}
        run = subprocess.run(
            [sys.executable, "-c", script], env=plain | own, capture_output=True, text=True
        )
        hub.shutdown()
    errors = run.stdout.splitlines()
    assert len(errors) == len(models), run.stderr
    for error, (_, _, told) in zip(errors, models.values(), strict=True):
        assert told in error
        assert "HF_TOKEN" in error
