"""The modular CRF of Zhang & Goldwasser 2019, on top of fixed features."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from partialab.crf import CRF
from partialab.labels.schema import Schema
from partialab.labels.tags import TagSet
from partialab.model.settings import Settings
from partialab.model.shapes import SHAPE_SIZE


@dataclass(frozen=True)
class Scores:
    """What the network computes for a batch."""

    emissions: Tensor
    """``[B, N, tags]`` of the decision module."""

    parts: list[Tensor]
    """``[B, N, values]`` of the segmentation module, then of each facet's. Empty under ``crf``."""

    states: Tensor
    """``[B, N, width]`` of the decision module."""


def _drop_channels(values: Tensor, rate: float, training: bool) -> Tensor:
    """Dropout that hides the same channels from every token of a sentence."""
    if not training or not rate:
        return values
    keep = torch.rand(len(values), 1, values.shape[2], device=values.device) >= rate
    return values * (keep / (1 - rate))


class Context(nn.Module):
    """A residual BiLSTM.

    Its backward half reads each sentence reversed within its own length. That keeps padding out
    of the result without packed sequences, which are several times slower on a CPU.
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.dropout = settings.dropout
        self.ahead = nn.LSTM(settings.width, settings.width // 2, batch_first=True)
        self.behind = nn.LSTM(settings.width, settings.width // 2, batch_first=True)
        # With the forget and output gates ajar, context counts within the few steps of a small run.
        for lstm in (self.ahead, self.behind):
            lstm.get_parameter("bias_ih_l0").detach().view(4, -1)[1::2].add_(1.5)
            lstm.get_parameter("weight_ih_l0").detach().mul_(2)

    def forward(self, shared: Tensor, lengths: Tensor) -> Tensor:
        position = torch.arange(shared.shape[1], device=shared.device)
        # [B, N, 1]
        mirror = ((lengths[:, None] - 1 - position) % shared.shape[1])[:, :, None]
        behind = self.behind(shared.gather(1, mirror.expand_as(shared)))[0]
        both = torch.cat([self.ahead(shared)[0], behind.gather(1, mirror.expand_as(behind))], dim=2)
        return _drop_channels(shared + both, self.dropout, self.training)


class PartModule(nn.Module):
    """A private BiLSTM and CRF for one part of the tag."""

    def __init__(self, crf: CRF, settings: Settings) -> None:
        super().__init__()
        self.context = Context(settings)
        self.output = nn.Linear(settings.width, crf.num_tags)
        self.crf = crf

    def forward(self, shared: Tensor, lengths: Tensor) -> Tensor:
        emissions: Tensor = self.output(self.context(shared, lengths))
        return emissions


class Network(nn.Module):
    """A shared projection, a module for each part of the tag, and the decision module.

    With ``h`` the decision module's state and ``e`` the other modules' emissions side by side,
    the decision emissions are ``W h + b`` under ``crf`` (which has no other modules) and ``t``,
    ``W [h; e] + b`` under ``ti``, and ``W [h; sigmoid(V h + c) * e] + b`` under ``tig``.
    """

    mean: Tensor
    scale: Tensor
    membership: Tensor

    def __init__(self, schema: Schema, feature_size: int, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.tags = tags = TagSet(schema)
        self.register_buffer("mean", torch.zeros(feature_size))
        self.register_buffer("scale", torch.ones(feature_size))
        tables = [torch.from_numpy(tags.membership(part)) for part in range(len(tags.parts))]
        # [tags, values of all parts]
        self.register_buffer("membership", torch.cat(tables, dim=1).float(), persistent=False)
        values = sum(tags.part_sizes)

        self.projection = nn.Linear(feature_size, settings.width)
        crfs = [CRF(5, *TagSet(Schema()).legal()), *(CRF(size) for size in tags.part_sizes[1:])]
        modular = settings.architecture != "crf"
        self.parts = nn.ModuleList(PartModule(crf, settings) for crf in crfs if modular)
        self.context = Context(settings)
        self.gate = nn.Linear(settings.width, values) if settings.architecture == "tig" else None
        self._infused = settings.architecture in ("ti", "tig")
        inputs = settings.width + values * self._infused
        self.output = nn.Linear(inputs, tags.size)
        self.part_output = nn.Linear(inputs, values) if settings.by_parts else None
        self.crf = CRF(tags.size, *tags.legal())
        with torch.no_grad():
            # Most tokens are outside. Starting there keeps a few partial labels, which never
            # say so, from teaching that everything is a span.
            self.output.bias[0] = torch.tensor(float(tags.size)).log() + 1
            if self.part_output is not None:
                self.output.weight.zero_()
                if self._infused:
                    self.part_output.weight[:, settings.width :] = torch.eye(values)

    def standardise(self, sample: Tensor) -> None:
        """Set each feature's mean and scale from ``[tokens, features]``."""
        spread = sample.std(dim=0, correction=0)
        # Some of an encoder's dimensions hardly vary, and must not be blown up into noise.
        spread = spread.clamp(min=max(0.1 * spread.median().item(), 1e-6))
        spread[-SHAPE_SIZE:] = 0.15
        self.mean.copy_(sample.mean(dim=0))
        self.scale.copy_(1 / spread)

    def forward(self, features: Tensor, lengths: Tensor) -> Scores:
        settings = self.settings
        # Word shapes are never dropped: unlike the encoder's states, no other channel repeats them.
        scale, shapes = self.scale.expand(len(features), 1, -1).tensor_split([-SHAPE_SIZE], dim=2)
        scale = torch.cat([_drop_channels(scale, 1.5 * settings.dropout, self.training), shapes], 2)
        shared = self.projection((features.float() - self.mean).mul_(scale))
        if settings.token_dropout and self.training:
            shared = shared * (torch.rand_like(shared[:, :, :1]) >= settings.token_dropout)
        shared = _drop_channels(nn.functional.gelu(shared), settings.dropout, self.training)
        parts = [module(shared, lengths) for module in self.parts]
        inputs = states = self.context(shared, lengths)
        if self._infused:
            infusion = torch.cat(parts, dim=2)
            if self.gate is not None:
                infusion = torch.sigmoid(self.gate(states)) * infusion
            inputs = torch.cat([states, infusion], dim=2)
        emissions = self.output(inputs)
        if self.part_output is not None:
            emissions = emissions + self.part_output(inputs) @ self.membership.T
        return Scores(emissions, parts, states)
