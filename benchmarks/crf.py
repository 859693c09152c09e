"""The CRF beside pytorch-crf and torch-struct, which the ``bench`` extra installs.

    python -m benchmarks.crf [--threads 2] [--device cpu] [--quick]

Each library scores the gold paths of the same batch, with the gradient, and decodes it. They must
agree before they are timed. They take turns, and a figure is the median of its rounds.
"""

from __future__ import annotations

import argparse
import statistics
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from partialab.crf import CRF
from partialab.labels.schema import Schema
from partialab.labels.tags import TagSet

BATCH, TOKENS = 32, 30
TAGS = (13, 17, 145)
TASKS = ("likelihood", "viterbi")
_ILLEGAL = -1e4
_SECONDS_A_TURN = 0.05
# torch-struct holds tokens x tags³ numbers for a sentence: at 145 tags, 12 GB for the batch.
_MOST_CUBED = 64


@dataclass(frozen=True)
class Entrant:
    """A library's ``[B]`` likelihoods, after their backward pass, and its best paths."""

    likelihood: Callable[[], Tensor]
    viterbi: Callable[[], object]
    sentences: int = BATCH


def problem(tags: int, device: torch.device, backend: str = "auto") -> tuple[CRF, Tensor, Tensor]:
    """A BIOES CRF with random scores, its emissions, and a legal gold path for each sentence."""
    torch.manual_seed(0)
    schema = Schema.of({"label": [str(number) for number in range(tags // 4)]})
    crf = CRF(tags, *TagSet(schema).legal(), backend="numba")
    for parameter in crf.parameters():
        torch.nn.init.normal_(parameter)
    emissions, other = torch.randn(2, BATCH, TOKENS, tags)
    gold = crf.decode(other, torch.full((BATCH,), TOKENS))
    crf.backend = backend
    return crf.to(device), emissions.to(device, copy=True), gold.to(device)


def _learning(score: Callable[[], Tensor], leaves: Sequence[Tensor]) -> Callable[[], Tensor]:
    def run() -> Tensor:
        for leaf in leaves:
            leaf.grad = None
        values = score()
        values.sum().backward()
        return values

    return run


def ours(crf: CRF, emissions: Tensor, gold: Tensor) -> Entrant:
    emissions = emissions.clone().requires_grad_()
    allowed = torch.nn.functional.one_hot(gold, crf.num_tags).bool()
    lengths = torch.full((BATCH,), TOKENS, device=emissions.device)
    leaves = [emissions, *crf.parameters()]
    return Entrant(
        _learning(lambda: crf.log_likelihood(emissions, allowed, lengths), leaves),
        lambda: crf.decode(emissions, lengths),
    )


def _penalised(crf: CRF) -> list[Tensor]:
    """The peers know no illegal transitions, so those get a very low score."""
    legal = crf.legal_transitions, crf.legal_starts, crf.legal_ends
    scores = zip(legal, (crf.transitions, crf.starts, crf.ends), strict=True)
    return [torch.where(mask, each.detach(), _ILLEGAL).requires_grad_() for mask, each in scores]


def pytorch_crf(crf: CRF, emissions: Tensor, gold: Tensor) -> Entrant:
    import torchcrf

    peer = torchcrf.CRF(crf.num_tags)
    peer.transitions, peer.start_transitions, peer.end_transitions = map(
        torch.nn.Parameter, _penalised(crf)
    )
    # Tokens first is its own layout.
    emissions, gold = emissions.transpose(0, 1).contiguous().requires_grad_(), gold.T.contiguous()
    mask, leaves = torch.ones_like(gold, dtype=torch.bool), [emissions, *peer.parameters()]
    return Entrant(
        _learning(lambda: peer(emissions, gold, mask, reduction="none"), leaves),
        torch.no_grad()(lambda: peer.decode(emissions, mask)),
    )


def torch_struct(crf: CRF, emissions: Tensor, gold: Tensor) -> Entrant:
    from torch_struct import LinearChain, LinearChainCRF

    warnings.filterwarnings("ignore", message=".*arg_constraints")
    rows = BATCH if crf.num_tags <= _MOST_CUBED else 1
    emissions = emissions[:rows].clone().requires_grad_()
    transitions, starts, ends = scores = _penalised(crf)
    parts = LinearChain.to_parts(gold[:rows].cpu(), crf.num_tags).to(emissions.detach())

    def distribution() -> LinearChainCRF:
        first, last = emissions[:, :1] + starts, emissions[:, -1:] + ends
        later = torch.cat([emissions[:, 1:-1], last], dim=1)
        # [B, N - 1, to, from]
        edges = later[:, :, :, None] + transitions.T
        return LinearChainCRF(torch.cat([edges[:, :1] + first[:, :, None], edges[:, 1:]], dim=1))

    def viterbi() -> Tensor:
        edges = distribution().argmax
        return torch.cat([edges[:, :1].sum(2), edges.sum(3)], dim=1).argmax(2)

    likelihood = _learning(lambda: distribution().log_prob(parts), [emissions, *scores])
    return Entrant(likelihood, viterbi, rows)


def seconds(
    calls: Sequence[Callable[[], object]],
    rounds: int,
    device: torch.device,
    clock: Callable[[], float] = time.perf_counter,
    *,
    repeat: bool = True,
) -> list[list[float]]:
    """The time of each call in each round, with the calls taking turns.

    With ``repeat``, a short call is made several times in its turn.
    """

    def now() -> float:
        if device.type != "cpu":
            torch.accelerator.synchronize(device)
        return clock()

    def turn(call: Callable[[], object]) -> float:
        start, count = now(), 0
        while not count or (repeat and clock() - start < _SECONDS_A_TURN):
            call()
            count += 1
        return (now() - start) / count

    by_round = [[turn(call) for call in calls] for _ in range(rounds)]
    return [list(each) for each in zip(*by_round, strict=True)]


def table(
    sizes: Sequence[int],
    rounds: int,
    device: torch.device,
    clock: Callable[[], float] = time.perf_counter,
) -> Iterator[str]:
    """The lines of a Markdown table."""
    yield "| Task | Tags | partialab | pytorch-crf | torch-struct | Times the faster peer (range) |"
    yield "|---|---|---|---|---|---|"
    for tags in sizes:
        given = problem(tags, device)
        entrants = [make(*given) for make in (ours, pytorch_crf, torch_struct)]
        for task in TASKS:
            calls = [getattr(entrant, task) for entrant in entrants]
            own, *others = (torch.as_tensor(call(), device=device) for call in calls)
            for other in others:
                torch.testing.assert_close(other, own[: len(other)], atol=1e-3, rtol=1e-4)
            # A peer that takes seconds for one sentence needs no second round.
            slow = entrants[2].sentences < BATCH
            times = seconds(calls[:2] if slow else calls, rounds, device, clock)
            if slow:
                times.append([BATCH * seconds(calls[2:], 1, device, clock)[0][0]] * rounds)
            ratios = [min(peers) / first for first, *peers in zip(*times, strict=True)]
            cells = [f"{1000 * statistics.median(each):,.3f} ms" for each in times]
            cells[2] += f" (one sentence times {BATCH})" if slow else ""
            ratio = f"{statistics.median(ratios):.1f} ({min(ratios):.0f} to {max(ratios):.0f})"
            yield f"| {task} | {tags} | {' | '.join(cells)} | {ratio} |"


def backend_table(sizes: Sequence[int], rounds: int, device: torch.device) -> Iterator[str]:
    """The lines of a Markdown table of our own back ends, which needs no peer."""
    columns = [(torch.device("cpu"), "numba"), (device, "torch")]
    columns += [(device, "triton")] * (device.type == "cuda")
    yield f"| CRF | Tags | {' | '.join(f'{place}, {name}' for place, name in columns)} |"
    yield "|---" * (2 + len(columns)) + "|"
    for task in TASKS:
        for tags in sizes:
            calls = [getattr(ours(*problem(tags, *column)), task) for column in columns]
            # The first round compiles.
            times = [each[1:] for each in seconds(calls, 1 + rounds, device)]
            cells = " | ".join(f"{1000 * statistics.median(each):,.2f} ms" for each in times)
            yield f"| {task} | {tags} | {cells} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--tags", type=int, nargs="+", default=TAGS, help="each 1 + 4 x labels")
    parser.add_argument("--quick", action="store_true", help="3 rounds, not 15")
    parser.add_argument("--cpu-time", action="store_true", help="for one thread on a busy machine")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    timer = time.process_time if options.cpu_time else time.perf_counter
    for line in table(options.tags, 3 if options.quick else 15, options.device, timer):
        print(line, flush=True)
