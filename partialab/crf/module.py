"""The CRF as a torch module: it checks its input and hands the sums to a back end."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from partialab.crf.chain import IMPOSSIBLE, Backend, Chain, Layout
from partialab.crf.numba_backend import NumbaBackend
from partialab.crf.torch_backend import TorchBackend
from partialab.errors import PartialabError

BACKENDS: dict[str, Backend] = {"numba": NumbaBackend(), "torch": TorchBackend()}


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
        backend: ``numba``, ``torch``, or ``auto`` for numba on the CPU and torch elsewhere.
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
            raise ValueError(f"backend must be auto, {' or '.join(BACKENDS)}, got {backend!r}")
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
        self._layout = Layout.of(self.legal_transitions.cpu().numpy())

    def forward(self, emissions: Tensor, allowed: Tensor, lengths: Tensor) -> Tensor:
        """The same as :meth:`log_likelihood`."""
        return self.log_likelihood(emissions, allowed, lengths)

    def log_likelihood(self, emissions: Tensor, allowed: Tensor, lengths: Tensor) -> Tensor:
        """``[B]`` log probability of the allowed set: ``log Z(allowed) - log Z(all)``."""
        backend, chain = self._prepare(emissions, lengths)
        kept = backend.log_partition(_restricted(chain, allowed))
        _require_paths(kept)
        return (kept - backend.log_partition(chain)).to(chain.emissions.dtype)

    def log_partition(
        self, emissions: Tensor, lengths: Tensor, *, allowed: Tensor | None = None
    ) -> Tensor:
        """``[B]`` log of the summed weight of the legal, allowed paths."""
        backend, chain = self._prepare(emissions, lengths)
        log_z = backend.log_partition(_restricted(chain, allowed))
        _require_paths(log_z)
        return log_z.to(chain.emissions.dtype)

    @torch.no_grad()
    def decode(
        self, emissions: Tensor, lengths: Tensor, *, allowed: Tensor | None = None
    ) -> Tensor:
        """``[B, N]`` tags of the best legal, allowed path, with -1 past the end."""
        backend, chain = self._prepare(emissions, lengths)
        scores, paths = backend.viterbi(_restricted(chain, allowed))
        _require_paths(scores)
        return paths

    @torch.no_grad()
    def marginals(
        self, emissions: Tensor, lengths: Tensor, *, allowed: Tensor | None = None
    ) -> Tensor:
        """``[B, N, K]`` probability of each tag given ``allowed``; 0 past the end. No gradient."""
        backend, chain = self._prepare(emissions, lengths)
        log_z, marginals = backend.marginals(_restricted(chain, allowed))
        _require_paths(log_z)
        return marginals

    @torch.no_grad()
    def entropy(
        self, emissions: Tensor, lengths: Tensor, *, allowed: Tensor | None = None
    ) -> Tensor:
        """``[B]`` entropy of the whole path given ``allowed``, in nats. No gradient."""
        backend, chain = self._prepare(emissions, lengths)
        log_z, entropy = backend.entropy(_restricted(chain, allowed))
        _require_paths(log_z)
        return entropy.to(chain.emissions.dtype)

    def _prepare(self, emissions: Tensor, lengths: Tensor) -> tuple[Backend, Chain]:
        lengths = _checked_lengths(emissions, lengths, self.num_tags)
        on_cpu = emissions.device.type == "cpu"
        name = ("numba" if on_cpu else "torch") if self.backend == "auto" else self.backend
        if name == "numba" and not on_cpu:
            raise ValueError(f"the numba back end needs the CPU, got {emissions.device}")
        dtype = torch.promote_types(emissions.dtype, torch.float32)
        transitions, starts, ends = (
            torch.where(legal, scores.to(dtype), IMPOSSIBLE)
            for legal, scores in (
                (self.legal_transitions, self.transitions),
                (self.legal_starts, self.starts),
                (self.legal_ends, self.ends),
            )
        )
        # [1, N, 1] and [B, 1, 1]
        position = torch.arange(emissions.shape[1], device=emissions.device)[None, :, None]
        last = lengths[:, None, None] - 1
        scores = emissions + (position == 0) * starts + (position == last) * ends
        scores = torch.where(position <= last, scores, 0).clamp(min=IMPOSSIBLE)
        return BACKENDS[name], Chain(scores, transitions, lengths, self._layout)


def _checked_lengths(emissions: Tensor, lengths: Tensor, num_tags: int) -> Tensor:
    if emissions.dim() != 3 or emissions.shape[2] != num_tags:
        raise ValueError(
            f"emissions must have shape [B, N, {num_tags}], got {list(emissions.shape)}"
        )
    batch, width, _ = emissions.shape
    lengths = torch.as_tensor(lengths)
    if lengths.shape != (batch,) or lengths.is_floating_point():
        raise ValueError(
            f"lengths must be integers of shape [{batch}], "
            f"got {lengths.dtype} of shape {list(lengths.shape)}"
        )
    if not all(1 <= length <= width for length in lengths.tolist()):
        raise ValueError(f"lengths must lie between 1 and {width}, got {lengths.tolist()}")
    return lengths.to(emissions.device, torch.int64)


def _restricted(chain: Chain, allowed: Tensor | None) -> Chain:
    if allowed is None:
        return chain
    if allowed.shape != chain.emissions.shape or allowed.dtype != torch.bool:
        raise ValueError(
            f"allowed must be booleans of shape {list(chain.emissions.shape)}, "
            f"got {allowed.dtype} of shape {list(allowed.shape)}"
        )
    return replace(chain, emissions=torch.where(allowed, chain.emissions, IMPOSSIBLE))


def _require_paths(scores: Tensor) -> None:
    for index, score in enumerate(scores.tolist()):
        if score <= IMPOSSIBLE / 2:
            raise EmptyAllowedSetError(index)
