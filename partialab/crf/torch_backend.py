"""The back end for any device: batched recursions in log space."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from partialab.crf.chain import IMPOSSIBLE, Chain

# Up to this many tags, padding chains to one size is cheaper than a loop over tokens for each.
_FEW_TAGS = 64


def _scored(chain: Chain) -> tuple[Tensor, Tensor, Tensor]:
    """The emissions with the first and last tags' scores, the transitions, and the real tokens.

    They are ``[B, N, K]``, ``[K, K]`` and ``[B, N]``, and every score is finite.
    """
    transitions, starts, ends = (
        torch.where(legal, scores, IMPOSSIBLE).clamp(min=IMPOSSIBLE)
        for legal, scores in zip(chain.legal, chain.scores, strict=True)
    )
    # [1, N, 1] and [B, 1, 1]
    position = torch.arange(chain.emissions.shape[1], device=chain.emissions.device)[None, :, None]
    last = chain.lengths[:, None, None] - 1
    emissions = chain.emissions + (position == 0) * starts + (position == last) * ends
    active = position <= last
    return torch.where(active, emissions, 0).clamp(min=IMPOSSIBLE), transitions, active[:, :, 0]


def _restricted(emissions: Tensor, allowed: Tensor | None) -> Tensor:
    return emissions if allowed is None else torch.where(allowed, emissions, IMPOSSIBLE)


def _centred(scores: Tensor) -> tuple[Tensor, Tensor]:
    """Subtract the maximum from ``[..., K]`` scores, so long sentences keep their precision."""
    top = scores.detach().amax(dim=-1)
    return (scores - top[..., None]).clamp(min=IMPOSSIBLE), top


def _forward(emissions: Tensor, transitions: Tensor, active: Tensor) -> tuple[Tensor, list[Tensor]]:
    """The log partition, and for each position the ``[..., B, K]`` forward scores up to a constant.

    Past a sentence's end, its scores stay those of its last token.
    """
    columns = emissions.unbind(dim=-2)
    alpha, top = _centred(columns[0])
    alphas, tops = [alpha], [top]
    for t in range(1, len(columns)):
        arriving = torch.logsumexp(alpha[..., None] + transitions, dim=-2)
        stepped, top = _centred(arriving + columns[t])
        alpha = torch.where(active[:, t, None], stepped, alpha)
        alphas.append(alpha)
        tops.append(top)
    taken_out = torch.where(active, torch.stack(tops, dim=-1), 0).sum(dim=-1)
    return taken_out + torch.logsumexp(alpha, dim=-1), alphas


def _together(chains: Sequence[Chain]) -> Sequence[Tensor]:
    """The likelihoods of several chains, from one loop over the tokens."""
    size = max(chain.emissions.shape[2] for chain in chains)
    sets, tables = [], []
    for chain in chains:
        emissions, transitions, active = _scored(chain)
        both = torch.stack([_restricted(emissions, chain.allowed), emissions])
        missing = size - len(transitions)
        sets.append(pad(both, (0, missing), value=IMPOSSIBLE))
        tables.append(pad(transitions, (0, missing, 0, missing), value=IMPOSSIBLE))
    # each [chains, B]
    kept, whole = _forward(torch.stack(sets), torch.stack(tables)[:, None, None], active)[0].unbind(
        1
    )
    return (kept - whole.clamp(min=IMPOSSIBLE / 4)).unbind()


class TorchBackend:
    """Plain tensor operations, differentiated by autograd."""

    def log_partition(self, chain: Chain) -> Tensor:
        emissions, transitions, active = _scored(chain)
        return _forward(_restricted(emissions, chain.allowed), transitions, active)[0]

    def log_likelihoods(self, chains: Sequence[Chain]) -> Sequence[Tensor]:
        few = [chain.emissions.shape[2] <= _FEW_TAGS for chain in chains]
        small = [chain for chain, is_small in zip(chains, few, strict=True) if is_small]
        shared = iter(_together(small) if small else ())
        return [
            next(shared) if is_small else _together([chain])[0]
            for chain, is_small in zip(chains, few, strict=True)
        ]

    def posterior(self, chain: Chain) -> tuple[Tensor, Tensor, Tensor]:
        # Read from its end, a path is a Markov chain whose step is P(previous tag | tag), so the
        # marginals flow backwards through it, and the entropy is the sum of its steps' entropies.
        emissions, transitions, active = _scored(chain)
        log_z, alphas = _forward(_restricted(emissions, chain.allowed), transitions, active)
        marginal = alphas[-1].softmax(dim=1)
        marginals = [marginal]
        entropy = torch.special.entr(marginal).sum(dim=1)
        for t in range(len(alphas) - 1, 0, -1):
            # [B, previous, tag]
            step = (alphas[t - 1][:, :, None] + transitions).softmax(dim=1)
            gain = (torch.special.entr(step).sum(dim=1) * marginal).sum(dim=1)
            entropy = entropy + torch.where(active[:, t], gain, 0)
            earlier = (step * marginal[:, None, :]).sum(dim=2)
            marginal = torch.where(active[:, t, None], earlier, marginal)
            marginals.append(marginal)
        return log_z, torch.stack(marginals[::-1], dim=1) * active[:, :, None], entropy

    def viterbi(self, chain: Chain) -> tuple[Tensor, Tensor]:
        emissions, transitions, active = _scored(chain)
        emissions = _restricted(emissions, chain.allowed)
        best, total = _centred(emissions[:, 0])
        pointers = []
        for t in range(1, active.shape[1]):
            arriving, pointer = (best[:, :, None] + transitions).max(dim=1)
            stepped, top = _centred(arriving + emissions[:, t])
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
