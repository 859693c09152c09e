"""The layers that give a token its context."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from partialab.model.settings import Settings

_FADING = 4.0
_REACH = 16
_BLOCK = 256


def drop_channels(values: Tensor, rate: float, training: bool) -> Tensor:
    """Dropout that hides the same channels from every token of a sentence."""
    if not training or not rate:
        return values
    keep = torch.rand(len(values), 1, values.shape[2], device=values.device) >= rate
    return values * (keep / (1 - rate))


def within(lengths: Tensor, width: int) -> Tensor:
    """``[B, width]``: which places lie before each sentence's end."""
    return torch.arange(width, device=lengths.device) < lengths[:, None]


class BiLSTM(nn.Module):
    """Gives the forward states, then the backward ones, ``width`` in all.

    Its backward half reads each sequence reversed within its own length. That keeps padding out
    of the result without packed sequences, which are several times slower on a CPU.
    """

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.ahead = nn.LSTM(size, width // 2, batch_first=True)
        self.behind = nn.LSTM(size, width // 2, batch_first=True)
        # With the forget and output gates ajar, context counts within the few steps of a small run.
        for lstm in (self.ahead, self.behind):
            lstm.get_parameter("bias_ih_l0").detach().view(4, -1)[1::2].add_(1.5)
            lstm.get_parameter("weight_ih_l0").detach().mul_(2)

    def forward(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        position = torch.arange(inputs.shape[1], device=inputs.device)
        # [B, N, 1]
        mirror = ((lengths[:, None] - 1 - position) % inputs.shape[1])[:, :, None]
        behind = self.behind(inputs.gather(1, mirror.expand_as(inputs)))[0]
        return torch.cat([self.ahead(inputs)[0], behind.gather(1, mirror.expand_as(behind))], dim=2)


def surroundings(values: Tensor, lengths: Tensor) -> Tensor:
    """``[B, N, 4 W]``: the token before, the one after, and a fading mean of each side."""
    batch, size, width = values.shape
    real = within(lengths, size)[:, :, None].to(values.dtype)
    # [N, B (W + 1)]. The last channel sums the weights.
    columns = torch.cat([values * real, real], dim=2).transpose(0, 1).flatten(1)
    position = torch.arange(size, device=values.device)
    blocks = []
    for start in range(0, size, _BLOCK):
        near = slice(max(0, start - _REACH), start + _BLOCK + _REACH)
        gap = position[near] - position[start : start + _BLOCK, None]
        fading = torch.exp(-gap.abs() / _FADING) * (gap.abs() <= _REACH)
        weights = torch.stack([gap == -1, gap == 1, fading * (gap < 0), fading * (gap > 0)], dim=1)
        blocks.append(weights.to(values.dtype) @ columns[near])
    # [B, N, 4, W + 1]
    sums = torch.cat(blocks).view(size, 4, batch, width + 1).permute(2, 0, 1, 3)
    total = sums[:, :, 2:, -1].detach().sum(dim=2, keepdim=True) / 2 + 1e-6
    scale = torch.cat([torch.ones_like(total).expand(-1, -1, 2), (1 / total).expand(-1, -1, 2)], 2)
    return (sums[..., :-1] * scale[..., None]).flatten(2)


class Context(nn.Module):
    """A BiLSTM. On a pretrained encoder, the token itself and its surroundings are added to it.

    A linear map of the surroundings learns "the opinion is nearby" from far fewer labels than
    the BiLSTM needs.
    """

    def __init__(self, size: int, settings: Settings) -> None:
        super().__init__()
        self.dropout = settings.dropout
        self.lstm = BiLSTM(size, settings.width)
        self.around = None if settings.preset == "paper" else nn.Linear(4 * size, settings.width)

    def forward(self, shared: Tensor, lengths: Tensor) -> Tensor:
        states = self.lstm(shared, lengths)
        if self.around is None:
            return nn.functional.dropout(states, self.dropout, self.training)
        states = shared + states + self.around(surroundings(shared, lengths))
        return drop_channels(states, self.dropout, self.training)
