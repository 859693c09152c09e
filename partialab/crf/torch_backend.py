"""The back end for any device: batched recursions in log space."""

from __future__ import annotations

import torch
from torch import Tensor

from partialab.crf.chain import IMPOSSIBLE, Chain


def _active(chain: Chain) -> Tensor:
    """``[B, N]``: which positions hold a token."""
    positions = torch.arange(chain.emissions.shape[1], device=chain.emissions.device)
    return positions < chain.lengths[:, None]


def _centred(scores: Tensor) -> tuple[Tensor, Tensor]:
    """Take the maximum out of ``[B, K]`` scores, so that long sentences keep their precision."""
    top = scores.detach().amax(dim=1)
    return (scores - top[:, None]).clamp(min=IMPOSSIBLE), top


def _forward(chain: Chain) -> tuple[Tensor, list[Tensor]]:
    """The log partition, and for each position the ``[B, K]`` forward scores up to a constant.

    Past a sentence's end, its scores stay those of its last token.
    """
    active = _active(chain)
    emissions = chain.emissions.unbind(dim=1)
    alpha, top = _centred(emissions[0])
    alphas, tops = [alpha], [top]
    for t in range(1, len(emissions)):
        arriving = torch.logsumexp(alpha[:, :, None] + chain.transitions, dim=1)
        stepped, top = _centred(arriving + emissions[t])
        alpha = torch.where(active[:, t, None], stepped, alpha)
        alphas.append(alpha)
        tops.append(top)
    taken_out = torch.where(active, torch.stack(tops, dim=1), 0).sum(dim=1)
    return taken_out + torch.logsumexp(alpha, dim=1), alphas


def _backward(chain: Chain) -> tuple[Tensor, Tensor, Tensor]:
    """The log partition, marginals and entropy.

    Read from its end, a path is a Markov chain whose step is P(previous tag | tag), so the
    marginals flow backwards through it, and the entropy is the sum of its steps' entropies.
    """
    log_z, alphas = _forward(chain)
    active = _active(chain)
    marginal = alphas[-1].softmax(dim=1)
    marginals = [marginal]
    entropy = torch.special.entr(marginal).sum(dim=1)
    for t in range(len(alphas) - 1, 0, -1):
        # [B, previous, tag]
        step = (alphas[t - 1][:, :, None] + chain.transitions).softmax(dim=1)
        gain = (torch.special.entr(step).sum(dim=1) * marginal).sum(dim=1)
        entropy = entropy + torch.where(active[:, t], gain, 0)
        earlier = (step * marginal[:, None, :]).sum(dim=2)
        marginal = torch.where(active[:, t, None], earlier, marginal)
        marginals.append(marginal)
    return log_z, torch.stack(marginals[::-1], dim=1) * active[:, :, None], entropy


class TorchBackend:
    """Plain tensor operations, differentiated by autograd."""

    def log_partition(self, chain: Chain) -> Tensor:
        return _forward(chain)[0]

    def marginals(self, chain: Chain) -> tuple[Tensor, Tensor]:
        log_z, marginals, _ = _backward(chain)
        return log_z, marginals

    def entropy(self, chain: Chain) -> tuple[Tensor, Tensor]:
        log_z, _, entropy = _backward(chain)
        return log_z, entropy

    def viterbi(self, chain: Chain) -> tuple[Tensor, Tensor]:
        active = _active(chain)
        best, total = _centred(chain.emissions[:, 0])
        pointers = []
        for t in range(1, active.shape[1]):
            arriving, pointer = (best[:, :, None] + chain.transitions).max(dim=1)
            stepped, top = _centred(arriving + chain.emissions[:, t])
            best = torch.where(active[:, t, None], stepped, best)
            total = total + torch.where(active[:, t], top, 0)
            pointers.append(pointer)
        tag = best.argmax(dim=1)
        path = [tag]
        for t in range(len(pointers), 0, -1):
            previous = pointers[t - 1].gather(1, tag[:, None])[:, 0]
            tag = torch.where(active[:, t], previous, tag)
            path.append(tag)
        return total, torch.where(active, torch.stack(path[::-1], dim=1), -1)
