"""Small problems, and their answers by the enumeration of every path."""

import itertools

import torch

from partialab.crf import CRF
from partialab.labels.schema import Schema
from partialab.labels.tags import TagSet


def problem(backend, seed, *, structure, scale=1.0, lengths=(4, 1, 3, 2), labels=2, device="cpu"):
    """A CRF, scores, and a mask that allows at least one path in every sentence."""
    generator = torch.Generator().manual_seed(seed)

    def chance(*shape):
        return torch.rand(*shape, generator=generator) < 0.6

    if structure == "bioes":
        tags = TagSet(Schema.of({"type": [str(number) for number in range(labels)]}))
        crf = CRF(tags.size, *tags.legal(), backend=backend)
    elif structure == "random":
        size = 2 * labels
        legal = [chance(size, size), chance(size), chance(size)]
        legal[0][0, 0] = legal[1][0] = legal[2][0] = True
        crf = CRF(size, *legal, backend=backend)
    else:
        crf = CRF(labels + 1, backend=backend)
    crf = crf.double()
    with torch.no_grad():
        for parameter in crf.parameters():
            parameter.copy_(scale * torch.randn(parameter.shape, generator=generator))
    shape = (len(lengths), max(lengths), crf.num_tags)
    emissions = scale * torch.randn(shape, generator=generator, dtype=torch.float64)
    allowed = chance(*shape)
    allowed[:, :, 0] = True
    return tuple(each.to(device) for each in (crf, emissions, allowed, torch.tensor(lengths)))


def enumerate_paths(crf, emissions, allowed):
    """Every legal, allowed path of one sentence, with its score."""
    legal, starts, ends = (
        each.tolist() for each in (crf.legal_transitions, crf.legal_starts, crf.legal_ends)
    )
    paths = torch.tensor(
        [
            path
            for path in itertools.product(*(row.nonzero()[:, 0].tolist() for row in allowed))
            if starts[path[0]]
            and ends[path[-1]]
            and all(legal[a][b] for a, b in itertools.pairwise(path))
        ],
        device=emissions.device,
    )
    scores = emissions[torch.arange(paths.shape[1]), paths].sum(1)
    scores = scores + crf.transitions[paths[:, :-1], paths[:, 1:]].sum(1)
    return paths, scores + crf.starts[paths[:, 0]] + crf.ends[paths[:, -1]]


def enumerated(crf, emissions, allowed, lengths):
    """The log partitions, then the fields of a posterior."""
    rows = []
    for scored, mask, n in zip(emissions, allowed, lengths.tolist(), strict=True):
        paths, scores = enumerate_paths(crf, scored, mask[:n])
        logs = scores.detach().log_softmax(0)
        marginals, best = torch.zeros_like(scored), paths.new_full((len(scored),), -1)
        one_hot = torch.nn.functional.one_hot(paths, crf.num_tags).double()
        marginals[:n], best[:n] = torch.tensordot(logs.exp(), one_hot, dims=1), paths[logs.argmax()]
        entropy = torch.special.entr(logs.exp()).sum()
        rows.append((scores.logsumexp(0), best, logs.max(), marginals, entropy))
    return tuple(map(torch.stack, zip(*rows, strict=True)))


def check_against_enumeration(crf, emissions, allowed, lengths):
    """The posterior with and without the mask, the likelihood, and all of its gradients."""
    emissions.requires_grad_()
    log_z = []
    for mask, given in ((allowed, allowed), (torch.ones_like(allowed), None)):
        total, *posterior = enumerated(crf, emissions, mask, lengths)
        close(list(crf.posterior(emissions, lengths, allowed=given)), posterior)
        log_z.append(total)
    expected, found = log_z[0] - log_z[1], crf.log_likelihood(emissions, allowed, lengths)
    close(found, expected)
    inputs, upstream = (
        [emissions, *crf.parameters()],
        found.new_tensor([1, -2, 0.5, 3][: len(found)]),
    )
    close(*(torch.autograd.grad(value, inputs, upstream) for value in (found, expected)))


def close(found, expected, tolerance=1e-6):
    torch.testing.assert_close(found, expected, atol=tolerance, rtol=tolerance)
