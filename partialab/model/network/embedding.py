"""The network's shared input layer, and its simplest form: a projection of frozen features."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from partialab.model.batches import Features
from partialab.model.network.layers import drop_channels, length_mask
from partialab.model.settings import Settings

SHAPE_SIZE = 10
"""How many word-shape flags follow the encoder's states in a token's features."""


class Embedder(nn.Module):
    """Turns padded features and their lengths into ``[B, N, size]`` embeddings."""

    size: int

    def adapt(self, sample: Sequence[Features]) -> None:
        """Compute any statistics that are needed from a sample of the text, before training."""

    def pretrained(self) -> tuple[list[nn.Parameter], float]:
        """The parameters that need a lower learning rate, and that rate."""
        return [], 0.0


class Projection(Embedder):
    """Standardises an encoder's features and projects them."""

    mean: Tensor
    scale: Tensor

    def __init__(self, feature_size: int, settings: Settings) -> None:
        super().__init__()
        self.size = settings.width
        self.settings = settings
        self.register_buffer("mean", torch.zeros(feature_size))
        self.register_buffer("scale", torch.ones(feature_size))
        self.linear = nn.Linear(feature_size, settings.width)

    def adapt(self, sample: Sequence[Features]) -> None:
        """Set each feature's mean and scale."""
        rows = torch.from_numpy(np.concatenate(sample)).float()
        spread = rows.std(dim=0, correction=0)
        # Some of an encoder's dimensions hardly vary, and must not be amplified into noise.
        spread = spread.clamp(min=max(0.1 * spread.median().item(), 1e-6))
        spread[-SHAPE_SIZE:] = 0.15
        self.mean.copy_(rows.mean(dim=0))
        self.scale.copy_(1 / spread)

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        settings = self.settings
        # Word shapes are never dropped: unlike the encoder's states, no other channel repeats them.
        scale, shapes = self.scale.expand(len(features), 1, -1).tensor_split([-SHAPE_SIZE], dim=2)
        scale = torch.cat([drop_channels(scale, 1.5 * settings.dropout, self.training), shapes], 2)
        standard = features.to(torch.float32, copy=True).sub_(self.mean).mul_(scale)
        shared = nn.functional.gelu(self.linear(standard))
        if not self.training:
            return shared
        batch, width, _ = features.shape
        kept = length_mask(lengths, width)
        if settings.token_dropout:
            kept &= torch.rand(batch, width, device=features.device) >= settings.token_dropout
        return drop_channels(shared * kept[:, :, None], settings.dropout, self.training)
