"""The modular CRF of Zhang & Goldwasser 2019, on top of any embedder."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from partialab.crf import CRF
from partialab.labels.schema import Schema
from partialab.labels.tags import TagSet
from partialab.model.batches import Features, lengths_of, padded
from partialab.model.network.auxiliary import Attention, AttentionScores, LanguageModels
from partialab.model.network.embedding import Embedder
from partialab.model.network.layers import Context
from partialab.model.network.word_embeddings import WordEmbedder
from partialab.model.settings import Settings


@dataclass(frozen=True)
class Scores:
    """What the network computes for a batch."""

    emissions: Tensor
    """``[B, N, tags]`` of the decision module."""

    parts: list[Tensor]
    """``[B, N, values]`` for the segmentation module and each facet's. Empty under ``crf``."""

    states: Tensor
    """``[B, N, width]`` of the decision module."""

    attended: AttentionScores | None


class PartModule(nn.Module):
    """A separate BiLSTM and CRF for one part of the tag."""

    def __init__(self, size: int, crf: CRF, settings: Settings) -> None:
        super().__init__()
        self.context = Context(size, settings)
        self.output = nn.Linear(settings.width, crf.num_tags)
        self.crf = crf

    def forward(self, shared: Tensor, lengths: Tensor) -> Tensor:
        emissions: Tensor = self.output(self.context(shared, lengths))
        return emissions


class Network(nn.Module):
    """Shared embeddings, a module for each part of the tag, and the decision module.

    With ``h`` the decision module's state and ``e`` the other modules' emissions side by side,
    the decision emissions are ``W h + b`` under ``crf`` (which has no other modules) and ``t``,
    ``W [h; e] + b`` under ``ti``, and ``W [h; sigmoid(V h + c) * e] + b`` under ``tig``.
    """

    membership: Tensor

    def __init__(self, schema: Schema, embedder: Embedder, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.tags = tags = TagSet(schema)
        tables = [torch.from_numpy(tags.membership(part)) for part in range(len(tags.parts))]
        # [tags, values of all parts]
        self.register_buffer("membership", torch.cat(tables, dim=1).float(), persistent=False)
        values = sum(tags.part_sizes)

        self.embedder = embedder
        crfs = [CRF(5, *TagSet(Schema()).legal()), *(CRF(size) for size in tags.part_sizes[1:])]
        modular = settings.architecture != "crf"
        self.parts = nn.ModuleList(
            PartModule(embedder.size, crf, settings) for crf in crfs if modular
        )
        self.context = Context(embedder.size, settings)
        self.gate = nn.Linear(settings.width, values) if settings.architecture == "tig" else None
        self._infused = settings.architecture in ("ti", "tig")
        inputs = settings.width + values * self._infused
        self.output = nn.Linear(inputs, tags.size)
        self.part_output = nn.Linear(inputs, values) if settings.by_parts else None
        self.crf = CRF(tags.size, *tags.legal())
        with torch.no_grad():
            # Most tokens are outside any span. Partial labels never say so, and without this
            # initial bias a few of them would teach the network that everything is a span.
            self.output.bias[0] = torch.tensor(float(tags.size)).log() + 1
            if self.part_output is not None:
                self.output.weight.zero_()
                if self._infused:
                    self.part_output.weight[:, settings.width :] = torch.eye(values)

        types = len(schema.pairs()) if settings.attention else 0
        self.attention = Attention(settings.width, types) if types else None
        self.language_models = None
        if settings.language_models and isinstance(embedder, WordEmbedder):
            kinds, words = settings.language_models, len(embedder.trained)
            self.language_models = LanguageModels(kinds, settings.width, words)

    @property
    def device(self) -> torch.device:
        return self.membership.device

    def inputs(self, features: Sequence[Features]) -> tuple[Tensor, Tensor]:
        """Padded features and their lengths, on the network's device."""
        return padded(features, self.device), lengths_of(features, self.device)

    def forward(self, features: Tensor, lengths: Tensor) -> Scores:
        return self.above(self.embedder(features, lengths), lengths)

    def above(self, shared: Tensor, lengths: Tensor) -> Scores:
        """The scores for ``[B, N, size]`` embeddings."""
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
        attended = self.attention(states, lengths) if self.attention else None
        return Scores(emissions, parts, states, attended)


@dataclass(frozen=True)
class Fitted:
    """A trained network, and its ``teacher``: the same network before self-training.

    Self-training makes a network overconfident on the text that the sampler chooses from, so the
    sampler uses the teacher's uncertainty. Unless the preset keeps a teacher, they are one object.
    """

    network: Network
    teacher: Network
    curve: Sequence[float] = ()
    """The development score after each epoch."""

    resumed: bool = False
    """Whether training was warm-started from an earlier network."""
