"""The layers that give a token its context."""

import torch
from torch import Tensor, nn

from partialab.model.settings import PRESETS, Settings

_DECAY_LENGTH = 4.0
_WINDOW = 16
_BLOCK = 256


def drop_channels(values: Tensor, rate: float, training: bool) -> Tensor:
    """Dropout that hides the same channels from every token of a sentence."""
    if not training or not rate:
        return values
    keep = torch.rand(len(values), 1, values.shape[2], device=values.device) >= rate
    return values * (keep / (1 - rate))


def length_mask(lengths: Tensor, width: int) -> Tensor:
    """``[B, width]``: true for tokens, and false for padding."""
    return torch.arange(width, device=lengths.device) < lengths[:, None]


class BiLSTM(nn.Module):
    """Returns the forward states, then the backward ones, ``width`` in total.

    Its backward half reads each sequence reversed within its own length. That keeps padding out
    of the result without packed sequences, which are several times slower on a CPU.
    """

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.ahead = nn.LSTM(size, width // 2, batch_first=True)
        self.behind = nn.LSTM(size, width // 2, batch_first=True)
        # Starting with the forget and output gates mostly open lets a short run use the context.
        for lstm in (self.ahead, self.behind):
            lstm.get_parameter("bias_ih_l0").detach().view(4, -1)[1::2].add_(1.5)
            lstm.get_parameter("weight_ih_l0").detach().mul_(2)

    def forward(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        position = torch.arange(inputs.shape[1], device=inputs.device)
        # [B, N, 1]
        mirror = ((lengths[:, None] - 1 - position) % inputs.shape[1])[:, :, None]
        behind = self.behind(inputs.gather(1, mirror.expand_as(inputs)))[0]
        return torch.cat([self.ahead(inputs)[0], behind.gather(1, mirror.expand_as(behind))], dim=2)


def nearby_tokens(values: Tensor, lengths: Tensor) -> Tensor:
    """``[B, N, 4 W]``: the previous token, the next one, and a decaying mean of each side."""
    batch, size, width = values.shape
    real = length_mask(lengths, size).to(values.dtype)
    position = torch.arange(size, device=values.device)
    blocks = []
    for start in range(0, size, _BLOCK):
        near = slice(max(0, start - _WINDOW), start + _BLOCK + _WINDOW)
        gap = position[near] - position[start : start + _BLOCK, None]
        decay = torch.exp(-gap.abs() / _DECAY_LENGTH) * (gap.abs() <= _WINDOW)
        sides = torch.stack([gap == -1, gap == 1, decay * (gap < 0), decay * (gap > 0)], dim=1)
        # [B, block, 4, near]. All the work is done on these, which are far fewer than the values.
        weights = sides * real[:, None, None, near]
        means = weights[:, :, 2:]
        means /= means.sum(dim=(2, 3), keepdim=True) / 2 + 1e-6
        blocks.append((weights.flatten(1, 2) @ values[:, near]).view(batch, -1, 4 * width))
    return torch.cat(blocks, dim=1) if len(blocks) > 1 else blocks[0]


class Context(nn.Module):
    """A BiLSTM. On a pretrained encoder, the token itself is added to its state.

    A linear map of the nearby tokens learns "the opinion is nearby" from far fewer labels than
    the BiLSTM needs. With many labels it only overfits.
    """

    def __init__(self, size: int, settings: Settings) -> None:
        super().__init__()
        self.dropout = settings.dropout
        self.lstm = BiLSTM(size, settings.width)
        self.residual = not PRESETS[settings.preset].word_vectors
        near = self.residual and settings.surroundings is not False
        self.around = nn.Linear(4 * size, settings.width) if near else None

    def forward(self, shared: Tensor, lengths: Tensor) -> Tensor:
        states = self.lstm(shared, lengths)
        if not self.residual:
            return nn.functional.dropout(states, self.dropout, self.training)
        states = shared + states
        if self.around is not None:
            states = states + self.around(nearby_tokens(shared, lengths))
        return drop_channels(states, self.dropout, self.training)
