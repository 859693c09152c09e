"""The numba and torch back ends against the enumeration of every path."""

import math

import pytest
import torch
from torch.func import functional_call

from partialab.crf import CRF, EmptyAllowedSetError, log_likelihoods
from tests.crf.oracle import check_against_enumeration, close, enumerated, problem


@pytest.fixture(params=["numba", "torch"])
def backend(request):
    return request.param


@pytest.mark.parametrize("scale", [1.0, 60.0, 1e4])
@pytest.mark.parametrize("structure", ["dense", "random", "bioes"])
@pytest.mark.parametrize("seed", range(3))
def test_every_quantity_matches_enumeration(backend, seed, structure, scale):
    check_against_enumeration(*problem(backend, seed, structure=structure, scale=scale))


@pytest.mark.parametrize("scale", [1.0, 1e4])
@pytest.mark.parametrize(("structure", "labels"), [("dense", 7), ("random", 9), ("bioes", 6)])
def test_many_tags_match_enumeration(structure, labels, scale):
    sizes = {"labels": labels, "lengths": (3, 2), "scale": scale}
    check_against_enumeration(*problem("numba", 0, structure=structure, **sizes))


def test_the_single_quantities_match_enumeration_to_double_precision(backend):
    crf, emissions, allowed, lengths = problem(backend, 0, structure="bioes", scale=8.0)
    log_z, paths, _, marginals, entropy = enumerated(
        crf, emissions.requires_grad_(), allowed, lengths
    )
    methods = crf.log_partition, crf.decode, crf.marginals, crf.entropy
    found = [method(emissions, lengths, allowed=allowed) for method in methods]
    close(found, [log_z, paths, marginals, entropy], 1e-12)
    inputs = [emissions, *crf.parameters()]
    close(*(torch.autograd.grad(value.sum(), inputs) for value in (found[0], log_z)), 1e-12)


@pytest.mark.parametrize("labels", [2, 6])
def test_full_labels_match_enumeration(backend, labels):
    crf, emissions, allowed, lengths = problem(
        backend, 0, structure="bioes", labels=labels, lengths=(3, 1, 3)
    )
    gold = crf.decode(-emissions, lengths).clamp(min=0)
    settled = torch.nn.functional.one_hot(gold, crf.num_tags).bool()
    # The last sentence is settled in all but its last token.
    settled[2, 2] |= allowed[2, 2]
    check_against_enumeration(crf, emissions, settled, lengths)
    settled[0] = torch.eye(crf.num_tags, dtype=torch.bool)[[1, 0, 0]]  # B, then O
    with pytest.raises(EmptyAllowedSetError, match="sentence 0 "):
        crf(emissions, settled, lengths)


def test_several_crfs_together_give_what_each_gives_alone(backend):
    kinds = ("bioes", 2), ("bioes", 17), ("dense", 2)
    problems = [problem(backend, 0, structure=name, labels=count) for name, count in kinds]
    crfs, emissions, allowed, (lengths, *_) = zip(*problems, strict=True)
    inputs = [*(each.requires_grad_() for each in emissions), *(crf.transitions for crf in crfs)]
    together = torch.stack(list(log_likelihoods(crfs, emissions, allowed, lengths)))
    alone = torch.stack([crf(*given) for crf, *given in problems])
    close(together, alone)
    close(*(torch.autograd.grad(each.square().sum(), inputs) for each in (together, alone)))
    with pytest.raises(ValueError, match="like the first"):
        log_likelihoods(crfs[:2], [emissions[0], emissions[1].float()], allowed[:2], lengths)


@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_a_score_that_is_not_finite_spoils_its_own_sentence_alone(backend, value):
    crf, emissions, allowed, lengths = problem(backend, 0, structure="bioes")
    emissions[0, 1, 0] = value
    found = crf.log_likelihood(emissions.requires_grad_(), allowed, lengths)
    found.sum().backward()
    assert found.isnan().tolist() == [True, False, False, False]
    assert emissions.grad[1:].isfinite().all()


def test_scores_need_not_be_contiguous_and_a_batch_may_be_empty(backend):
    crf, emissions, allowed, lengths = problem(backend, 0, structure="bioes")
    strided = [each.transpose(0, 1).contiguous().transpose(0, 1) for each in (emissions, allowed)]
    close(crf(*strided, lengths.int()), crf(emissions, allowed, lengths))
    assert crf(emissions[:0], allowed[:0], lengths[:0]).shape == (0,)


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
@pytest.mark.parametrize("cause", ["no tag", "no legal step", "no legal end"])
def test_an_empty_allowed_set_names_the_sentence(backend, method, cause):
    crf, emissions, allowed, lengths = problem(backend, 0, structure="bioes")
    if cause == "no tag":
        allowed[2, 1] = False
    elif cause == "no legal step":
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
