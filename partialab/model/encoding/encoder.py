"""A frozen Hugging Face encoder that produces one vector for each token."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch

from partialab.errors import PartialabError, cause_of
from partialab.labels.sentence import Sentence
from partialab.model.batches import Features as Features
from partialab.model.encoding.onnx_graph import FusedTransformer, QuantisedTransformer
from partialab.model.encoding.plain_tokenizer import PLAIN_REVISIONS, PlainTokenizer
from partialab.model.encoding.word_pieces import Transformer, piece_ranges, pooled
from partialab.model.encoding.word_shapes import word_shapes
from partialab.model.fingerprints import encoder_revision
from partialab.model.network.embedding import Embedder, Projection
from partialab.model.settings import INT8, Settings
from partialab.outputs import ENCODER_FILES
from partialab.units import counted

# A small vocabulary that has each of these words as one piece was built from English text only.
_ENGLISH_PIECES = "although slightly whether throughout achievement"
_MONOLINGUAL_PIECES = 70_000
_CONFIG, _WEIGHTS = "config.json", "model.safetensors"
_TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json")
_FILES = (*ENCODER_FILES, "LICEN[CS]E*")


class Source(Protocol):
    """Turns sentences into features, and builds the network's first layer, which reads them."""

    name: str
    cached: bool
    """Whether to cache the features: they must be float16, and expensive to compute."""

    @property
    def revision(self) -> str: ...

    def encode(self, sentences: Sequence[Sentence]) -> list[Features]: ...

    def embedder(self, feature_size: int, settings: Settings) -> Embedder: ...


class Encoder:
    """Averages the middle layer and the last two over each token's word pieces.

    The weights load on first use, so a run whose features are all cached never loads them.
    A ``name`` that ends in ``+int8`` is quantised, and runs on the CPU whatever the ``device``.
    ``copy`` is a folder that holds the files of ``revision``, to be read in place of the original.
    """

    cached = True

    def __init__(
        self,
        name: str,
        *,
        revision: str | None = None,
        device: torch.device | None = None,
        copy: Path | None = None,
    ) -> None:
        self.name = name
        self._model = str(copy) if copy else name.removesuffix(INT8)
        self._pinned = revision
        self._copied = copy is not None
        self._device = device or torch.device("cpu")

    @cached_property
    def revision(self) -> str:
        """The commit on the Hugging Face Hub, or for a local folder a hash of its weights."""
        folder = Path(self._model)
        if folder.is_dir() and not self._copied:
            return encoder_revision(folder)
        if self._pinned:
            return self._pinned
        if folder.is_absolute():
            raise self._load_error(ValueError("there is no such folder"))
        from huggingface_hub import hf_hub_download

        try:
            try:
                config = hf_hub_download(self._model, "config.json", local_files_only=True)
            except FileNotFoundError:
                config = hf_hub_download(self._model, "config.json")
        except Exception as error:
            raise self._load_error(error) from error
        return Path(config).parent.name

    @property
    def english(self) -> bool:
        """Whether the encoder is English-only, judging by its vocabulary."""
        words = _ENGLISH_PIECES.split()
        whole = all(len(self.tokenizer.tokenize(f" {word}")) == 1 for word in words)
        return whole and len(self.tokenizer) < _MONOLINGUAL_PIECES

    @property
    def concurrent(self) -> bool:
        """Whether several threads can usefully encode at once. Finding out loads the weights."""
        return isinstance(self._runner, FusedTransformer)

    def encode(self, sentences: Sequence[Sentence]) -> list[Features]:
        """Encoder states and word shapes. Sentences may be any length, but must not be empty."""
        ids, ranges = self._word_pieces(sentences)
        largest = np.finfo(np.float16).max
        with torch.inference_mode():
            means = [
                pooled(states, torch.from_numpy(places).to(states.device)).cpu().numpy()
                for states, places in zip(self._runner(ids), ranges, strict=True)
            ]
        return [
            np.hstack([rows.clip(-largest, largest).astype(np.float16), word_shapes(sentence)])
            for rows, sentence in zip(means, sentences, strict=True)
        ]

    def embedder(self, feature_size: int, settings: Settings) -> Embedder:
        return Projection(feature_size, settings)

    def files(self) -> list[Path]:
        """The files of the weights, tokenizer and licence. They are downloaded if necessary."""
        folder = Path(self._model)
        if not folder.is_dir():
            from huggingface_hub import try_to_load_from_cache

            def found(name: str) -> object:
                return try_to_load_from_cache(self._model, name, revision=self.revision)

            if not all(isinstance(found(name), str) for name in _TOKENIZER_FILES):
                _ = self.tokenizer
            if not isinstance(found(_WEIGHTS), str):
                self._load("AutoModel", use_safetensors=True)
            folder = Path(str(found(_CONFIG))).parent
        return sorted({path for pattern in _FILES for path in folder.glob(pattern)})

    def _word_pieces(self, sentences: Sequence[Sentence]) -> tuple[list[list[int]], list[Features]]:
        """Each sentence's piece ids, and the range of pieces that each token covers."""
        pieces = self._quick_tokenizer(
            [sentence.text for sentence in sentences],
            add_special_tokens=False,
            return_offsets_mapping=True,
            verbose=False,
        )
        offsets = zip(pieces["offset_mapping"], sentences, strict=True)
        return pieces["input_ids"], [piece_ranges(each, s.tokens) for each, s in offsets]

    @cached_property
    def tokenizer(self) -> Any:
        tokenizer = self._load("AutoTokenizer")
        # Without its files a tokenizer still loads, but has only its special tokens.
        if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids):
            raise self._load_error(ValueError("it has no tokenizer that gives character offsets"))
        return tokenizer

    @cached_property
    def _quick_tokenizer(self) -> Any:
        """The same word pieces as ``tokenizer`` gives, if possible without transformers."""
        if self.revision in PLAIN_REVISIONS:
            files = self.files()
            with suppress(Exception):  # if the files are damaged, transformers reports it
                return PlainTokenizer(files[0].parent)
        return self.tokenizer

    @cached_property
    def transformer(self) -> Transformer:
        tokenizer, model = self.tokenizer, self._weights()
        try:
            transformer = Transformer(tokenizer, model).eval()
            with torch.no_grad():
                transformer([tokenizer("a", add_special_tokens=False)["input_ids"]])
        except Exception as error:  # a model for images or sound loads, and then fails in any way
            raise self._load_error(ValueError(f"it does not encode text ({error})")) from error
        return transformer.to(self._device)

    @cached_property
    def _runner(self) -> Callable[[Sequence[list[int]]], list[torch.Tensor]]:
        """The fastest available function from piece ids to their states."""
        if not self.name.endswith(INT8):
            files = self._onnx_inputs() if self._device.type == "cpu" else None
            fused = files and FusedTransformer.of(self._quick_tokenizer, *files)
            return fused or self.transformer
        files = self._onnx_inputs()
        if quantised := files and QuantisedTransformer.of(self._quick_tokenizer, *files):
            return quantised
        self._weights()  # if the files are damaged, this raises a more useful error
        raise PartialabError(
            f"The encoder {self.name} cannot be quantised: that needs onnxruntime, and a BERT, "
            f"RoBERTa or XLM-RoBERTa in one model.safetensors. Remove {INT8} from its name."
        )

    def _onnx_inputs(self) -> tuple[Path, Path] | None:
        """The model's config and weights files, or None if the weights are sharded."""
        paths = {path.name: path for path in self.files()}
        return (paths[_CONFIG], paths[_WEIGHTS]) if {_CONFIG, _WEIGHTS} <= paths.keys() else None

    def _weights(self) -> Any:
        """Load the model in single precision, and check that no weight it needs is missing."""
        model, report = self._load(
            "AutoModel", use_safetensors=True, dtype=torch.float32, output_loading_info=True
        )
        # transformers would silently initialise missing weights at random.
        unused = ("pooler.", "decoder.") if model.config.is_encoder_decoder else ("pooler.",)
        if missing := sorted(key for key in report["missing_keys"] if not key.startswith(unused)):
            problem = (
                f"its checkpoint lacks {counted(len(missing), 'weight')}, such as {missing[0]}"
            )
            raise self._load_error(ValueError(problem))
        # Weights that are mapped into memory would keep Windows from replacing their file.
        for tensor in (*model.parameters(), *model.buffers()):
            tensor.data = tensor.data.clone()
        return model

    def _load(self, kind: str, **options: Any) -> Any:
        import transformers

        library: Any = transformers
        library.logging.set_verbosity_error()
        library.logging.disable_progress_bar()
        load = getattr(library, kind).from_pretrained
        if not Path(self._model).is_dir():
            options["revision"] = self.revision
        try:
            try:
                found = load(self._model, trust_remote_code=False, local_files_only=True, **options)
                if kind == "AutoModel" or len(found) > len(found.all_special_ids):
                    return found
            except (OSError, ValueError):
                pass
            return load(self._model, trust_remote_code=False, **options)
        except Exception as error:
            raise self._load_error(error) from error

    def _load_error(self, error: Exception) -> PartialabError:
        from huggingface_hub.errors import GatedRepoError

        cause = cause_of(error)
        if self._copied:
            return PartialabError(
                f"The model's own encoder in {self._model} is damaged ({cause}). "
                "Copy the model again, or run `partialab train`."
            )
        if any(isinstance(each, GatedRepoError) for each in (error, error.__cause__)):
            return PartialabError(
                f"The encoder {self.name} is gated. Accept its terms on its page at "
                "huggingface.co, and set HF_TOKEN to an access token of that account."
            )
        advice = (
            "Check the name and that huggingface.co can be reached (HF_HUB_OFFLINE forbids it, "
            "and a private model needs HF_TOKEN), or pass"
        )
        if Path(self._model).is_dir() or Path(self._model).is_absolute():
            advice = "Pass"
        return PartialabError(
            f"The encoder {self.name} cannot be loaded: {cause}. {advice} --encoder a folder with "
            "a downloaded model: config.json, tokenizer.json and safetensors weights."
        )
