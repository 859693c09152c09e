"""The CRF as a torch module: it validates its input, and a back end does the computation."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from partialab.crf.backends import BACKENDS, backend_for
from partialab.crf.chain import RULED_OUT, Chain, Layout
from partialab.errors import PartialabError


class EmptyAllowedSetError(PartialabError, ValueError):
    """No legal path is allowed in the sentence at ``index`` of the batch."""

    def __init__(self, index: int) -> None:
        super().__init__(index)
        self.index = index

    def __str__(self) -> str:
        return (
            f"The allowed set of sentence {self.index} of the batch is empty: no legal tag "
            "sequence agrees with it. Look for labels that contradict each other."
        )


class Posterior(NamedTuple):
    """A CRF's best paths and probabilities for a batch."""

    paths: Tensor
    """``[B, N]`` tags of the best path, with -1 past the end."""

    log_probabilities: Tensor
    """``[B]``, of those paths."""

    marginals: Tensor
    """``[B, N, K]`` probability of each tag; 0 past the end."""

    entropies: Tensor
    """``[B]``, of the whole path, in nats."""


class CRF(nn.Module):
    """A linear-chain conditional random field (Lafferty et al. 2001) over legal paths only.

    ``emissions`` are ``[B, N, K]`` scores, ``lengths`` is ``[B]``, and ``allowed`` is a
    ``[B, N, K]`` boolean mask of the tags that each token may have. What lies past a sentence's
    length is ignored. Every method raises :class:`EmptyAllowedSetError` if no path is left.

    Args:
        num_tags: K.
        legal_transitions: ``[K, K]`` booleans, from row to column. Default: all.
        legal_starts: ``[K]`` booleans for the first token. Default: all.
        legal_ends: ``[K]`` booleans for the last token. Default: all.
        backend: ``numba``, ``triton`` or ``torch``. ``auto`` uses numba on the CPU, Triton on
            CUDA if it passes a check there, and otherwise torch.
    """

    legal_transitions: Tensor
    legal_starts: Tensor
    legal_ends: Tensor

    def __init__(
        self,
        num_tags: int,
        legal_transitions: Any = None,
        legal_starts: Any = None,
        legal_ends: Any = None,
        *,
        backend: str = "auto",
    ) -> None:
        super().__init__()
        if num_tags < 1:
            raise ValueError(f"num_tags must be at least 1, got {num_tags}")
        if backend not in ("auto", *BACKENDS):
            raise ValueError(f"backend must be one of auto, {', '.join(BACKENDS)}, got {backend!r}")
        self.num_tags = num_tags
        self.backend = backend
        self.transitions = nn.Parameter(torch.zeros(num_tags, num_tags))
        self.starts = nn.Parameter(torch.zeros(num_tags))
        self.ends = nn.Parameter(torch.zeros(num_tags))
        for name, given, shape in (
            ("legal_transitions", legal_transitions, (num_tags, num_tags)),
            ("legal_starts", legal_starts, (num_tags,)),
            ("legal_ends", legal_ends, (num_tags,)),
        ):
            mask = torch.ones(shape) if given is None else torch.as_tensor(given)
            if mask.shape != shape:
                raise ValueError(f"{name} must have shape {shape}, got {tuple(mask.shape)}")
            # The masks are part of the module's construction, like its size, not of its state.
            self.register_buffer(name, mask.bool().clone(), persistent=False)
        masks = self.legal_transitions, self.legal_starts, self.legal_ends
        self._layout = Layout.of(*(mask.cpu().numpy() for mask in masks))

    def forward(self, emissions: Tensor, allowed: Tensor, lengths: Tensor) -> Tensor:
        """The same as :meth:`log_likelihood`."""
        return self.log_likelihood(emissions, allowed, lengths)

    def log_likelihood(
        self, emissions: Tensor, allowed: Tensor, lengths: Tensor, *, wait: bool = True
    ) -> Tensor:
        """``[B]`` log probability of the allowed set: ``log Z(allowed) - log Z(all)``.

        Checking the lengths and the allowed sets makes the host wait for a GPU. Without ``wait``
        they are checked only on the CPU, and elsewhere an empty set gives less than -1e29.
        """
        return log_likelihoods([self], [emissions], [allowed], lengths, wait=wait)[0]

    def log_partition(
        self, emissions: Tensor, lengths: Tensor, *, allowed: Tensor | None = None
    ) -> Tensor:
        """``[B]`` log of the summed weight of the legal, allowed paths."""
        chain = self._chain(emissions, allowed, _checked_lengths(emissions, lengths))
        log_z = backend_for(self.backend, chain.emissions).log_partition(chain)
        _require_paths(log_z)
        return log_z.to(chain.emissions.dtype)

    @torch.no_grad()
    def decode(
        self, emissions: Tensor, lengths: Tensor, *, allowed: Tensor | None = None
    ) -> Tensor:
        """``[B, N]`` tags of the best legal, allowed path, with -1 past the end."""
        chain = self._chain(emissions, allowed, _checked_lengths(emissions, lengths))
        scores, paths = backend_for(self.backend, chain.emissions).viterbi(chain)
        _require_paths(scores)
        return paths

    def marginals(
        self, emissions: Tensor, lengths: Tensor, *, allowed: Tensor | None = None
    ) -> Tensor:
        """``[B, N, K]`` probability of each tag given ``allowed``; 0 past the end. No gradient."""
        return self._forward_backward(emissions, allowed, lengths)[2]

    def entropy(
        self, emissions: Tensor, lengths: Tensor, *, allowed: Tensor | None = None
    ) -> Tensor:
        """``[B]`` entropy of the whole path given ``allowed``, in nats. No gradient."""
        return self._forward_backward(emissions, allowed, lengths)[3]

    @torch.no_grad()
    def posterior(
        self, emissions: Tensor, lengths: Tensor, *, allowed: Tensor | None = None
    ) -> Posterior:
        """The best paths, marginals and entropies together, which share work. No gradient."""
        chain, log_z, marginals, entropies = self._forward_backward(emissions, allowed, lengths)
        scores, paths = backend_for(self.backend, chain.emissions).viterbi(chain)
        log_probabilities = (scores - log_z).clamp(max=0).to(marginals.dtype)
        return Posterior(paths, log_probabilities, marginals, entropies)

    @torch.no_grad()
    def _forward_backward(
        self, emissions: Tensor, allowed: Tensor | None, lengths: Tensor
    ) -> tuple[Chain, Tensor, Tensor, Tensor]:
        chain = self._chain(emissions, allowed, _checked_lengths(emissions, lengths))
        log_z, marginals, entropies = backend_for(self.backend, chain.emissions).posterior(chain)
        _require_paths(log_z)
        return chain, log_z, marginals, entropies.to(marginals.dtype)

    def _chain(self, emissions: Tensor, allowed: Tensor | None, lengths: Tensor) -> Chain:
        shape, device = emissions.shape, emissions.device
        if len(shape) != 3 or shape[2] != self.num_tags:
            raise ValueError(
                f"emissions must have shape [B, N, {self.num_tags}], got {list(shape)}"
            )
        if allowed is not None and (allowed.shape != shape or allowed.dtype != torch.bool):
            raise ValueError(
                f"allowed must be booleans of shape {list(shape)}, "
                f"got {allowed.dtype} of shape {list(allowed.shape)}"
            )
        own: tuple[Tensor, ...] = self.transitions, self.starts, self.ends
        transitions, starts, ends = own
        for name, other in (("the CRF", transitions), ("allowed", allowed)):
            if other is not None and other.device != device:
                raise ValueError(f"{name} must be on {device} like emissions, got {other.device}")
        dtype = torch.float64 if emissions.dtype == torch.float64 else torch.float32
        if not emissions.dtype == transitions.dtype == starts.dtype == ends.dtype == dtype:
            emissions, transitions, starts, ends = (
                each.to(dtype) for each in (emissions, transitions, starts, ends)
            )
        legal = self.legal_transitions, self.legal_starts, self.legal_ends
        return Chain(emissions, allowed, lengths, (transitions, starts, ends), legal, self._layout)


def log_likelihoods(
    crfs: Sequence[CRF],
    emissions: Sequence[Tensor],
    allowed: Sequence[Tensor],
    lengths: Tensor,
    *,
    wait: bool = True,
) -> Sequence[Tensor]:
    """:meth:`CRF.log_likelihood` of several CRFs on the same sentences, in one launch on a GPU.

    They may differ in their tags, and all use the back end of the one with the most.
    """
    wait = wait or emissions[0].is_cpu
    lengths = _checked_lengths(emissions[0], lengths, wait)
    given = zip(crfs, emissions, allowed, strict=True)
    chains = [crf._chain(scores, mask, lengths) for crf, scores, mask in given]
    largest = 0
    for at in range(1, len(chains)):
        first, other = chains[0].emissions, chains[at].emissions
        kinds = [(list(each.shape[:2]), each.dtype, each.device) for each in (first, other)]
        if kinds[0] != kinds[1]:
            raise ValueError(f"all emissions must be like the first, {kinds[0]}, got {kinds[1]}")
        largest = at if crfs[at].num_tags > crfs[largest].num_tags else largest
    values = backend_for(crfs[largest].backend, chains[largest].emissions).log_likelihoods(chains)
    for each in values if wait else ():
        _require_paths(each)
    return values


def _checked_lengths(emissions: Tensor, lengths: Tensor, wait: bool = True) -> Tensor:
    if emissions.dim() != 3:
        raise ValueError(f"emissions must have shape [B, N, K], got {list(emissions.shape)}")
    batch, width, _ = emissions.shape
    lengths = torch.as_tensor(lengths)
    if lengths.shape != (batch,) or lengths.is_floating_point():
        raise ValueError(
            f"lengths must be integers of shape [{batch}], "
            f"got {lengths.dtype} of shape {list(lengths.shape)}"
        )
    sizes = lengths.tolist() if wait or lengths.is_cpu else []
    if not width or (sizes and (min(sizes) < 1 or max(sizes) > width)):
        raise ValueError(f"lengths must lie between 1 and {width}, got {lengths.tolist()}")
    return lengths.to(emissions.device, torch.int64)


def _require_paths(scores: Tensor) -> None:
    for index, score in enumerate(scores.tolist()):
        if score <= RULED_OUT:
            raise EmptyAllowedSetError(index)
