"""Fine-tuning: the encoder is part of the network, and is trained with it."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from partialab.labels.sentence import Sentence
from partialab.model.batches import Features, padded, sorted_batches
from partialab.model.encoding.encoder import Encoder
from partialab.model.encoding.word_pieces import Transformer, pooled
from partialab.model.encoding.word_shapes import word_shapes
from partialab.model.network.embedding import SHAPE_SIZE, Embedder, Projection
from partialab.model.settings import PRESETS, Settings

# Not cuDNN's, which torch prefers in half precision on some cards. It builds a plan for each new
# shape of batch, and sentences make so many shapes that a short run takes a third longer.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def half_precision(device: torch.device) -> torch.dtype | None:
    """The type in which a transformer runs on ``device``, or None for single precision."""
    if device.type == "cpu":
        # With these instructions a matrix product is four times as fast, and without them slower.
        return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None
    if device.type != "cuda":
        return None
    native = torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if native else torch.float16


@contextmanager
def _mixed_precision(device: torch.device) -> Iterator[None]:
    """Run a transformer in half precision, if ``device`` has it."""
    if half := half_precision(device):
        # On a CPU, the gradient of flash attention takes a third of a step for short sentences.
        kernels = [SDPBackend.MATH] if device.type == "cpu" else _ATTENTION
        with torch.autocast(device.type, half), sdpa_kernel(kernels):
            yield
    else:
        yield


class TunedEncoder(Encoder):
    """A token's features are its word shapes, its range of pieces, and its piece ids plus 1."""

    cached = False

    def encode(self, sentences: Sequence[Sentence]) -> list[Features]:
        features = []
        for sentence, ids, ranges in zip(sentences, *self._word_pieces(sentences), strict=True):
            # A piece that covers several tokens is listed by the first of them.
            own = np.split(np.array(ids) + 1, ranges[:, 1])[:-1]
            table = np.zeros((len(own), max(map(len, own))))
            for row, pieces in zip(table, own, strict=True):
                row[: len(pieces)] = pieces
            features.append(np.hstack([word_shapes(sentence), ranges, table], dtype=np.float32))
        return features

    def embedder(self, feature_size: int, settings: Settings) -> Embedder:
        return TunedEmbedder(copy.deepcopy(self.transformer), settings)


class TunedEmbedder(Embedder):
    """A trainable transformer, followed by the projection that the ``fast`` preset uses."""

    def __init__(self, transformer: Transformer, settings: Settings) -> None:
        super().__init__()
        self.transformer = transformer
        self.projection = Projection(3 * transformer.hidden_size + SHAPE_SIZE, settings)
        self.size = self.projection.size
        self._preset = PRESETS[settings.preset]
        if self._preset.final:
            # A short run learns more without dropout. Few labels cannot improve the pieces'
            # embeddings, whose updates would take most of a multilingual encoder's time.
            transformer.model.get_input_embeddings().requires_grad_(False)
            for module in transformer.modules():
                if isinstance(module, nn.Dropout):
                    module.p = 0

    @torch.no_grad()
    def adapt(self, sample: Sequence[Features]) -> None:
        self.eval()
        rows = []
        for batch in sorted_batches([len(each) for each in sample]):
            states = self._states(padded([sample[at] for at in batch], self.projection.mean.device))
            rows += [each[: len(sample[at])] for at, each in zip(batch, states.cpu(), strict=True)]
        self.projection.adapt([each.numpy() for each in rows])

    def pretrained(self) -> tuple[list[nn.Parameter], float]:
        rate = self._preset.encoder_rate / self.transformer.hidden_size
        return list(self.transformer.parameters()), rate

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        shared: Tensor = self.projection(self._states(features), lengths)
        return shared

    def save_encoder(self, encoder: Encoder, folder: Path) -> None:
        """Write the trained transformer as an ordinary Hugging Face folder."""
        self.transformer.model.save_pretrained(folder)
        encoder.tokenizer.save_pretrained(folder)

    def _states(self, features: Tensor) -> Tensor:
        """The features that a frozen encoder with these weights would give."""
        shapes, ranges, pieces = features.tensor_split([SHAPE_SIZE, SHAPE_SIZE + 2], dim=2)
        ids = [(row[row > 0].long() - 1).tolist() for row in pieces.flatten(1).cpu()]
        # Models of the finetune preset have always predicted in single precision on a CPU.
        exact = features.is_cpu and not (self.training or self._preset.final)
        with nullcontext() if exact else _mixed_precision(features.device):
            states = self.transformer(ids)
        means = [pooled(each, places) for each, places in zip(states, ranges.long(), strict=True)]
        return torch.cat([torch.stack(means), shapes], dim=2)
