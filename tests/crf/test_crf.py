"""Both back ends against the enumeration of every path."""

import itertools
import math

import pytest
import torch
from torch.func import functional_call

from partialab.crf import CRF, EmptyAllowedSetError
from partialab.labels.schema import Schema
from partialab.labels.tags import TagSet

BIOES = TagSet(Schema.of({"type": ["a", "b"]}))


@pytest.fixture(params=["numba", "torch"])
def backend(request):
    return request.param


def problem(backend, seed, *, structure, scale=1.0, lengths=(4, 1, 3, 2)):
    """A CRF, scores, and a mask that allows at least one path in every sentence."""
    generator = torch.Generator().manual_seed(seed)

    def chance(*shape):
        return torch.rand(*shape, generator=generator) < 0.6

    if structure == "bioes":
        crf = CRF(BIOES.size, *BIOES.legal(), backend=backend)
    elif structure == "random":
        legal = [chance(4, 4), chance(4), chance(4)]
        legal[0][0, 0] = legal[1][0] = legal[2][0] = True
        crf = CRF(4, *legal, backend=backend)
    else:
        crf = CRF(3, backend=backend)
    crf = crf.double()
    with torch.no_grad():
        for parameter in crf.parameters():
            parameter.copy_(scale * torch.randn(parameter.shape, generator=generator))
    shape = (len(lengths), max(lengths), crf.num_tags)
    emissions = scale * torch.randn(shape, generator=generator, dtype=torch.float64)
    allowed = chance(*shape)
    allowed[:, :, 0] = True
    return crf, emissions, allowed, torch.tensor(lengths)


def enumerate_paths(crf, emissions, allowed):
    """Every legal, allowed path of one sentence, with its score."""
    legal = crf.legal_transitions.tolist()
    paths = torch.tensor(
        [
            path
            for path in itertools.product(*(row.nonzero()[:, 0].tolist() for row in allowed))
            if all(legal[a][b] for a, b in itertools.pairwise(path))
            and crf.legal_starts[path[0]]
            and crf.legal_ends[path[-1]]
        ]
    )
    scores = emissions[torch.arange(paths.shape[1]), paths].sum(1)
    scores = scores + crf.transitions[paths[:, :-1], paths[:, 1:]].sum(1)
    return paths, scores + crf.starts[paths[:, 0]] + crf.ends[paths[:, -1]]


@pytest.mark.parametrize("scale", [1.0, 60.0, 1e4])
@pytest.mark.parametrize("structure", ["dense", "random", "bioes"])
@pytest.mark.parametrize("seed", range(3))
def test_every_quantity_matches_enumeration(backend, seed, structure, scale):
    crf, emissions, allowed, lengths = problem(backend, seed, structure=structure, scale=scale)
    emissions.requires_grad_()
    likelihoods = []
    for b, n in enumerate(lengths.tolist()):
        log_z = []
        for mask in (allowed, None):
            rows = torch.ones_like(allowed[b, :n]) if mask is None else mask[b, :n]
            paths, scores = enumerate_paths(crf, emissions[b], rows)
            log_z.append(scores.logsumexp(0))
            weights = scores.detach().softmax(0)
            marginals = torch.zeros_like(emissions[b])
            one_hot = torch.nn.functional.one_hot(paths, crf.num_tags).double()
            marginals[:n] = torch.tensordot(weights, one_hot, dims=1)
            best = paths[scores.argmax()].tolist() + [-1] * (emissions.shape[1] - n)

            assert crf.decode(emissions, lengths, allowed=mask)[b].tolist() == best
            close(crf.log_partition(emissions, lengths, allowed=mask)[b], log_z[-1])
            close(crf.marginals(emissions, lengths, allowed=mask)[b], marginals)
            entropy = torch.special.entr(weights).sum()
            close(crf.entropy(emissions, lengths, allowed=mask)[b], entropy)
        likelihoods.append(log_z[0] - log_z[1])

    expected, found = torch.stack(likelihoods), crf.log_likelihood(emissions, allowed, lengths)
    close(found, expected)
    inputs, upstream = [emissions, *crf.parameters()], torch.tensor([1.0, -2, 0.5, 3]).double()
    close(*(torch.autograd.grad(value, inputs, upstream) for value in (found, expected)))


def close(found, expected, tolerance=1e-6):
    torch.testing.assert_close(found, expected, atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize("structure", ["dense", "random", "bioes"])
def test_gradcheck(backend, structure):
    crf, emissions, allowed, lengths = problem(backend, 7, structure=structure, lengths=(3, 1))
    names, values = zip(*crf.named_parameters(), strict=True)

    def likelihood(emissions, *values):
        parameters = dict(zip(names, values, strict=True))
        return functional_call(crf, parameters, (emissions, allowed, lengths))

    assert torch.autograd.gradcheck(likelihood, (emissions.requires_grad_(), *values))


def test_padding_is_ignored_even_if_it_is_nan(backend):
    crf, emissions, allowed, lengths = problem(backend, 0, structure="bioes")
    padding = torch.arange(4) >= lengths[:, None]
    dirty = emissions.masked_fill(padding[:, :, None], math.nan).requires_grad_()
    found = crf.log_likelihood(dirty, allowed & ~padding[:, :, None], lengths)
    close(found, crf.log_likelihood(emissions, allowed, lengths))
    found.sum().backward()
    assert dirty.grad.isfinite().all()
    assert not dirty.grad[padding].any()


@pytest.mark.parametrize("scale", [1.0, 300.0])
def test_a_thousand_tokens_match_the_closed_form(backend, scale):
    # With no transition scores the tokens are independent, so softmax gives every answer.
    crf = CRF(5, backend=backend)
    emissions = scale * torch.randn(2, 1000, 5, generator=torch.Generator().manual_seed(0))
    emissions.requires_grad_()
    lengths = torch.tensor([1000, 1000])
    allowed = torch.zeros(2, 1000, 5, dtype=torch.bool)
    allowed[:, :, 1:3] = True
    logs = emissions.double().log_softmax(2)
    expected = logs[:, :, 1:3].logsumexp(2).sum(1).float()
    found = crf.log_likelihood(emissions, allowed, lengths)
    close(found, expected, 1e-4)
    close(*(torch.autograd.grad(value.sum(), emissions) for value in (found, expected)), 1e-3)
    close(crf.marginals(emissions, lengths), logs.exp().float(), 1e-3)
    close(crf.entropy(emissions, lengths), torch.special.entr(logs.exp()).sum((1, 2)).float(), 1e-3)
    assert torch.equal(crf.decode(emissions, lengths), emissions.argmax(2))


@pytest.mark.parametrize("scale", [2.0, 500.0])
def test_back_ends_agree_on_a_thousand_bioes_tokens(scale):
    results = []
    for backend in ("numba", "torch"):
        crf, emissions, allowed, lengths = problem(
            backend, 1, structure="bioes", scale=scale, lengths=(1000, 613)
        )
        likelihood = crf.log_likelihood(emissions.requires_grad_(), allowed, lengths)
        gradients = torch.autograd.grad(likelihood.sum(), [emissions, *crf.parameters()])
        path = crf.decode(emissions, lengths, allowed=allowed)
        results.append((likelihood, gradients, path, crf.entropy(emissions, lengths)))
    close(*results, 1e-3)


def test_a_path_that_starts_hopeless_and_wins_later_is_not_lost(backend):
    # Two chains that never meet. The second falls 4,000 behind in small steps, then overtakes.
    crf = CRF(2, torch.eye(2), backend=backend).double()
    emissions = torch.zeros(1, 401, 2, dtype=torch.float64)
    emissions[0, :200, 1], emissions[0, 200:, 1] = -20, 20
    close(crf.log_partition(emissions, torch.tensor([401])), torch.tensor([20.0]).double())


@pytest.mark.parametrize("method", ["log_likelihood", "decode", "marginals", "entropy"])
@pytest.mark.parametrize("fault", ["no tag", "no legal step", "no legal end"])
def test_an_empty_allowed_set_names_the_sentence(backend, method, fault):
    crf, emissions, allowed, lengths = problem(backend, 0, structure="bioes")
    if fault == "no tag":
        allowed[2, 1] = False
    elif fault == "no legal step":
        allowed[2, :2] = torch.eye(9, dtype=torch.bool)[[1, 0]]  # B, then O
    else:
        allowed[2, 2] = torch.eye(9, dtype=torch.bool)[1]
    with pytest.raises(EmptyAllowedSetError, match="sentence 2 ") as caught:
        getattr(crf, method)(emissions=emissions, lengths=lengths, allowed=allowed)
    assert caught.value.index == 2


def test_minus_infinity_rules_a_tag_out(backend):
    crf, emissions, allowed, lengths = problem(backend, 0, structure="dense")
    ruled_out = emissions.masked_fill(~allowed, -math.inf)
    close(crf.marginals(ruled_out, lengths), crf.marginals(emissions, lengths, allowed=allowed))


def test_half_precision_scores_are_summed_in_single_precision(backend):
    crf, emissions, allowed, lengths = problem(backend, 0, structure="bioes")
    half = emissions.bfloat16()
    expected = crf.log_likelihood(half.double(), allowed, lengths).float()
    close(crf.float().log_likelihood(half, allowed, lengths), expected, 1e-4)


@pytest.mark.parametrize(
    ("shape", "lengths", "message"),
    [((2, 3, 4), [3, 3], r"\[B, N, 3\]"), ((2, 3, 3), [3], "shape"), ((1, 3, 3), [4], "between")],
)
def test_wrong_shapes_say_what_was_expected(shape, lengths, message):
    with pytest.raises(ValueError, match=message):
        CRF(3).decode(torch.zeros(shape), torch.tensor(lengths))
