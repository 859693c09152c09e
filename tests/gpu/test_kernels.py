"""The Triton kernels, on a CUDA device or else in Triton's interpreter."""

import math
import os

import pytest
import torch

from partialab.crf import EmptyAllowedSetError, backends, log_likelihoods, triton_backend
from tests.crf.oracle import check_against_enumeration, close, problem

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
DEVICE = torch.device("cpu" if INTERPRETED else "cuda:0")
pytestmark = pytest.mark.skipif(
    not (INTERPRETED or torch.cuda.is_available()),
    reason="there is no CUDA device, so test_building.py runs these in Triton's interpreter",
)
pytest.importorskip("triton")


def small(structure="bioes", backend="triton", lengths=(3, 1), **options):
    return problem(backend, 0, structure=structure, lengths=lengths, device=DEVICE, **options)


@pytest.fixture
def launches(monkeypatch):
    """The names of the kernels that are started."""
    names, launch = [], triton_backend.launch
    monkeypatch.setattr(triton_backend, "launch", lambda *a: (names.append(a[0]), launch(*a)))
    return names


@pytest.mark.parametrize(("structure", "scale"), [("random", 1.0), ("bioes", 1e4)])
def test_every_quantity_matches_enumeration(structure, scale):
    check_against_enumeration(*small(structure, scale=scale))


def test_more_tags_than_a_tile_holds_match_enumeration():
    check_against_enumeration(*small(labels=17, lengths=(2,)))


def test_several_crfs_take_one_launch_and_ignore_padding(launches):
    results = []
    for backend in ("triton", "numba"):
        problems = [small(structure, backend, lengths=(2, 1)) for structure in ("bioes", "dense")]
        if backend == "numba":
            problems = [[each.cpu() for each in one] for one in problems]
        crfs, emissions, allowed, (lengths, _) = zip(*problems, strict=True)
        emissions = [each.float() for each in emissions]
        emissions[0][1, 1:] = math.nan
        emissions[1][0, 0, 1] = -math.inf
        inputs = [each.requires_grad_() for each in emissions]
        inputs += [each for crf in crfs for each in crf.float().parameters()]
        values = torch.stack(list(log_likelihoods(crfs, emissions, allowed, lengths)))
        gradients = torch.autograd.grad(values.square().sum(), inputs)
        results.append([each.cpu() for each in (values, *gradients)])
    close(*results, 1e-4)
    assert launches == ["forward_backward"]


def test_an_empty_set_is_named_and_a_score_that_is_no_number_is_kept():
    crf, emissions, allowed, lengths = small(lengths=(2, 2))
    emissions[0, 0, 0] = math.nan
    assert crf.log_partition(emissions, lengths).isnan().tolist() == [True, False]
    allowed[1] = torch.eye(9, dtype=torch.bool)[[1, 0]]  # B, then O
    for method in (crf.log_likelihood, crf.decode):
        with torch.no_grad(), pytest.raises(EmptyAllowedSetError, match="sentence 1 "):
            method(emissions=emissions, lengths=lengths, allowed=allowed)


def test_the_first_use_checks_the_kernels_once_and_draws_no_random_numbers(launches, caplog):
    backends.triton_works.cache_clear()
    state = torch.get_rng_state()
    with torch.inference_mode():
        assert backends.triton_works(DEVICE, torch.float32, 16), caplog.text
    count = len(launches)
    assert backends.triton_works(DEVICE, torch.float32, 16)
    assert count == len(launches) > 0
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="too slow for the interpreter")
@pytest.mark.parametrize("labels", [3, 4, 36])
@pytest.mark.parametrize("scale", [2.0, 500.0])
def test_long_sentences_agree_with_the_cpu_every_time(labels, scale):
    # Threads that raced would show here, which the interpreter's one thread cannot.
    results = []
    for backend, device in [("numba", "cpu"), *[("triton", DEVICE)] * 3]:
        sizes = {"labels": labels, "scale": scale, "lengths": (1000, 613, *range(1, 31))}
        crf, emissions, allowed, lengths = problem(
            backend, 1, structure="bioes", device=device, **sizes
        )
        likelihood = crf.log_likelihood(emissions.requires_grad_(), allowed, lengths)
        gradients = torch.autograd.grad(likelihood.sum(), [emissions, *crf.parameters()])
        found = likelihood, *gradients, *crf.posterior(emissions, lengths, allowed=allowed)
        results.append([each.cpu() for each in found])
    for each in results[1:]:
        close(each, results[0], 1e-4)
