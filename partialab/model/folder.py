"""Saving and loading a model: a folder of JSON and safetensors, with its encoder and card."""

import filecmp
import json
import os
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch.nn import ModuleDict

from partialab.atomic import new_folder, recover
from partialab.errors import PartialabError, UsageError, cause_of
from partialab.labels.schema import Schema
from partialab.labels.segmenter import check_rule
from partialab.labels.tokenizers import DEFAULT_TOKENIZER
from partialab.model.card import card_of
from partialab.model.encoding.encoder import Encoder, Source
from partialab.model.encoding.features import FEATURE_VERSION
from partialab.model.encoding.finetuning import TunedEmbedder, TunedEncoder
from partialab.model.encoding.registry import open_encoder
from partialab.model.encoding.vocabulary import Vocabulary
from partialab.model.fingerprints import encoder_revision
from partialab.model.network.embedding import Projection
from partialab.model.network.modular_crf import Fitted, Network
from partialab.model.settings import INT8, PRESETS, Settings
from partialab.outputs import check_model_folder
from partialab.progress import logger

FORMAT = 1
_DESCRIPTION, _WEIGHTS = "model.json", "model.safetensors"
_VOCABULARY, _CARD = "vocabulary.json", "README.md"
ENCODER, PARTNER = "encoder", "partner"
# A fine-tuned transformer is saved in its own folder, so that other programs can load it.
_TRANSFORMER_PREFIX = "network.embedder.transformer."


def write_model(
    folder: Path,
    encoder: Source,
    fitted: Fitted,
    facts: Mapping[str, Any],
    tokenizer: str,
    sentences: str | None = None,
    *,
    save_partner: Callable[[Path], None] | None = None,
) -> None:
    """Save a model, replacing ``folder`` atomically. Its partner goes into a folder inside it."""
    network, embedder = fitted.network, fitted.network.embedder
    # Fine-tuning starts from the exact weights, even if the project's encoder is quantised.
    name = encoder.name.removesuffix(INT8) if isinstance(embedder, TunedEmbedder) else encoder.name
    description: dict[str, Any] = {
        "format": FORMAT,
        "encoder": {"name": name, "revision": encoder.revision, "recipe": FEATURE_VERSION},
        "tokenizer": tokenizer,
        "sentences": sentences,
        "facets": network.tags.schema.as_dict(),
        "feature_size": len(embedder.mean) if isinstance(embedder, Projection) else 0,
        "settings": asdict(network.settings),
        "facts": facts,
    }
    check_model_folder(folder)
    networks = ModuleDict({"network": network})
    if fitted.teacher is not network:
        networks["teacher"] = fitted.teacher
    weights = {
        key: value.cpu().clone()
        for key, value in networks.state_dict().items()
        if not key.startswith(_TRANSFORMER_PREFIX)
    }
    with new_folder(folder) as draft:
        (draft / _WEIGHTS).write_bytes(safetensors.torch.save(weights))
        text = json.dumps(description, indent=2, ensure_ascii=False)
        (draft / _DESCRIPTION).write_text(text + "\n", encoding="utf-8")
        (draft / _CARD).write_text(card_of(description), encoding="utf-8")
        if isinstance(encoder, Vocabulary):
            (draft / _VOCABULARY).write_text(json.dumps(encoder.as_dict()), encoding="utf-8")
        elif isinstance(encoder, Encoder) and isinstance(embedder, TunedEmbedder):
            embedder.save_encoder(encoder, draft / ENCODER)
        elif type(encoder) is Encoder:
            _copy_encoder(encoder, draft / ENCODER, folder, description["encoder"])
        if save_partner:
            save_partner(draft / PARTNER)


def _copy_encoder(
    encoder: Encoder, target: Path, earlier: Path, identity: Mapping[str, Any]
) -> None:
    """Copy a frozen encoder. Files that are the same in the ``earlier`` model are hard-linked."""
    try:
        files = encoder.files()
    except PartialabError as error:  # training used cached features, so the model is still valid
        files = _files_if_same(earlier, identity)
        if not files:
            logger.warning(f"The model is saved without a copy of its encoder. {error}")
            return
    target.mkdir()
    for file in files:
        with suppress(OSError):
            if _same_bytes(file, kept := earlier / ENCODER / file.name):
                os.link(kept, target / file.name)
                continue
        shutil.copyfile(file, target / file.name)


def _same_bytes(first: Path, second: Path) -> bool:
    filecmp.clear_cache()  # its cache is keyed by size and modification time only
    return first.samefile(second) or filecmp.cmp(first, second, shallow=False)


def _files_if_same(folder: Path, identity: Mapping[str, Any]) -> list[Path]:
    """The files of a saved model's frozen encoder, if that encoder has this ``identity``."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        before = json.loads((folder / _DESCRIPTION).read_text(encoding="utf-8"))
        if before["encoder"] == identity and PRESETS[before["settings"]["preset"]].frozen_encoder:
            return list((folder / ENCODER).iterdir())
    return []


def read_model(
    folder: Path, device: torch.device, encoder: str | None
) -> tuple[Source, Fitted, dict[str, Any], str, str | None]:
    """Load the encoder, networks, facts, tokenizer name and rule for sentences from ``folder``."""
    recover(folder)
    if not (folder / _DESCRIPTION).is_file():
        raise PartialabError(
            f"There is no model in {folder}. Run `partialab train`, or pass a folder that "
            f"contains {_DESCRIPTION}."
        )
    try:
        description = json.loads((folder / _DESCRIPTION).read_text(encoding="utf-8"))
        if description["format"] > FORMAT:
            raise PartialabError(
                f"The model in {folder} is from a newer release. Upgrade partialab to load it."
            )
        check_rule(description.get("sentences"))
        known = {field.name for field in fields(Settings)}
        settings = Settings(**{k: v for k, v in description["settings"].items() if k in known})
        source = _source(folder, settings, description["encoder"], device, encoder)
        weights = safetensors.torch.load((folder / _WEIGHTS).read_bytes())
        schema, size = Schema.of(description["facets"]), description["feature_size"]
        names = {"network", *(key.split(".")[0] for key in weights)}
        with torch.random.fork_rng([]):
            built = {n: Network(schema, source.embedder(size, settings), settings) for n in names}
        networks = ModuleDict(built)
        loaded = {
            k: v for k, v in networks.state_dict().items() if k.startswith(_TRANSFORMER_PREFIX)
        }
        networks.load_state_dict({**weights, **loaded})
    except UsageError as error:
        raise PartialabError(f"The model in {folder} cannot be loaded: {error}") from error
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        raise PartialabError(
            f"The model in {folder} is damaged ({cause_of(error)}). "
            "Copy it again, or run `partialab train`."
        ) from error
    networks.to(device).eval()
    fitted = Fitted(built["network"], built.get("teacher", built["network"]))
    tokenizer = str(description.get("tokenizer", DEFAULT_TOKENIZER))
    facts = dict(description.get("facts") or {})
    return source, fitted, facts, tokenizer, description.get("sentences")


def _source(
    folder: Path,
    settings: Settings,
    saved: Mapping[str, str],
    device: torch.device,
    moved: str | None,
) -> Source:
    if PRESETS[settings.preset].word_vectors:
        return Vocabulary(**json.loads((folder / _VOCABULARY).read_text(encoding="utf-8")))
    if PRESETS[settings.preset].tuned_encoder:
        own = (folder / ENCODER).resolve(strict=True)
        return TunedEncoder(str(own), revision=encoder_revision(own), copy=own)
    name, revision = saved["name"], saved["revision"]
    if not moved and (folder / ENCODER).is_dir():
        return Encoder(name, revision=revision, device=device, copy=(folder / ENCODER).resolve())
    source = open_encoder(moved or name, revision=None if moved else revision, device=device)
    if not moved and source.revision != revision:
        raise PartialabError(
            f"The encoder {name} has changed since the model in {folder} was trained. "
            "Restore the old version, or run `partialab train`."
        )
    return source
