"""Installing llama-server, and converting a small model for it.

Run as a module, it installs the program, which needs only the standard library. With the argument
``model`` it converts the model too.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[2] / ".tools"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def program():
    """llama-server on PATH, or else conda-forge's. None if there is nothing to install it with."""
    folder = TOOLS / "llama"
    path = os.pathsep.join(map(str, [*os.get_exec_path(), folder / "bin", folder / "Library/bin"]))
    client = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
    if client and not shutil.which("llama-server", path=path):
        words = ["create", "-q", "-y", "-p", folder, "--override-channels", "-c", "conda-forge"]
        subprocess.run([client, *words, "llama.cpp=*=cpu*"], check=False)
    return shutil.which("llama-server", path=path)


def model():
    """The model's GGUF file, which is downloaded and converted once."""
    from huggingface_hub import snapshot_download

    target = TOOLS / "smollm2-135m.gguf"
    if not target.exists():
        files = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
        TOOLS.mkdir(exist_ok=True)
        convert(Path(snapshot_download(MODEL, allow_patterns=files)), target.with_suffix(".part"))
        target.with_suffix(".part").replace(target)
    return target


def convert(folder, target):
    """Write a Hugging Face Llama with SmolLM's tokenizer as GGUF, with 8-bit weights."""
    import gguf
    from safetensors.torch import load_file

    config, tokenizer = (
        json.loads((folder / name).read_bytes()) for name in ("config.json", "tokenizer.json")
    )
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    pieces = sorted(vocabulary := tokenizer["model"]["vocab"], key=vocabulary.get)
    special = {each["content"] for each in tokenizer["added_tokens"]}
    writer.add_token_list(pieces)
    kinds = gguf.TokenType
    writer.add_token_types([kinds.CONTROL if each in special else kinds.NORMAL for each in pieces])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in load_file(folder / "model.safetensors").items():
        weights = tensor.float().numpy()
        if count := heads.get(name.split(".")[-2]):  # the two order rotary pairs differently
            pairs = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2)
            weights = pairs.reshape(weights.shape)
        kind = gguf.GGMLQuantizationType["Q8_0" if weights.ndim == 2 else "F32"]
        name = names.get_name(name, try_suffixes=[".weight"])
        writer.add_tensor(name, gguf.quantize(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    # Without the program its tests are skipped, so they need no model.
    if program() and sys.argv[1:] == ["model"]:
        model()
