"""A training step on a GPU: where its tensors lie, that it never waits, and its memory."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch

from partialab.crf import CRF, triton_backend
from partialab.errors import PartialabError
from partialab.labels.annotation import weakened
from partialab.model.batches import padded
from partialab.model.network.embedding import Projection
from partialab.model.network.inference import infer
from partialab.model.network.modular_crf import Network
from partialab.model.settings import Settings
from partialab.model.training import gpu_features, optimiser
from partialab.model.training.examples import labelled_examples
from partialab.model.training.optimiser import Stepper, batch_loss
from partialab.progress import SILENT
from tests.reviews import SCHEMA, reviews, sentences

CPU = torch.device("cpu")
GPU = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else None
needs_cuda = pytest.mark.skipif(GPU != "cuda", reason="there is no CUDA device")


@pytest.fixture(autouse=True)
def _single_precision(monkeypatch):
    """Gradients are compared to many more digits than a CPU's bfloat16 has."""
    monkeypatch.setattr(optimiser, "half_precision", lambda device: None)


def data(longest=99, **changes):
    """A network without dropout, and eight examples with every kind of label."""
    torch.manual_seed(0)
    settings = Settings(**{"width": 8, "architecture": "tig", "attention": True, **changes})
    network, rng = Network(SCHEMA, Projection(20, settings), settings), np.random.default_rng(0)
    marked = [s for s in sentences(reviews(150)) if s.annotations[0].spans]
    short = [s for s in marked if len(s.tokens) <= longest]
    encoded = [
        (
            replace(sentence, annotations=(weakened(sentence.annotations[0], kind),)),
            rng.normal(size=(len(sentence.tokens), 20)).astype(np.float16),
        )
        for sentence, kind in zip(
            short, ["full", "segmentation", "type", "sentence"] * 2, strict=False
        )
    ]
    return network, labelled_examples(encoded, network.tags, SILENT, levels=True)


def gradients(network):
    return [each.grad.cpu() for each in network.parameters()]


def limit(network, most):
    """Make the network run out of memory on more than ``most`` sentences. Gives what it was fed."""
    sizes = []

    def feed(module, inputs):
        sizes.append(len(inputs[0]))
        if sizes[-1] > most:
            raise torch.OutOfMemoryError("CUDA out of memory.")

    network.context.register_forward_pre_hook(feed)
    return sizes


@pytest.fixture
def roomy(monkeypatch):
    """Let any device hold features."""
    monkeypatch.setattr(gpu_features, "free_memory", lambda device: 10**6)


@pytest.mark.parametrize(("backend", "loss"), [("triton", "lattice"), ("torch", "masked")])
def test_a_step_stays_on_its_device_and_reads_nothing_back(monkeypatch, roomy, backend, loss):
    # A fake tensor has a device and no values, so to mix devices or read a value is an error.
    # The device is meta because a build of torch without CUDA cannot differentiate on a fake one.
    from torch._subclasses.fake_tensor import FakeTensorMode

    network, examples = data(5, loss=loss, dropout=0.1, token_dropout=0.1)
    network.to("meta")
    for crf in (each for each in network.modules() if isinstance(each, CRF)):
        crf.backend = backend
    started = []
    monkeypatch.setattr(triton_backend, "launch", lambda *arguments: started.append(arguments))
    monkeypatch.setattr(triton_backend, "places_of", triton_backend.places_of.__wrapped__)
    with FakeTensorMode(allow_non_fake_inputs=True):
        held = gpu_features.GpuFeatures.upload([each.features for each in examples], network.device)
        value = batch_loss(network, examples, held)
        slopes = torch.autograd.grad(value, list(network.parameters()))
    given = [each for arguments in started for each in arguments if torch.is_tensor(each)]
    assert {each.device.type for each in (value, *slopes, *given)} == {"meta"}
    if backend == "triton":
        # All three modules at once, then the types that sentence labels require of two of them.
        assert [grid[1] for _, grid, *_ in started] == [3, 1, 1]


def test_resident_features_are_the_padded_ones_and_need_room(monkeypatch):
    features = [each.features for each in data()[1]]
    size = sum(rows.nbytes for rows in features)
    monkeypatch.setattr(gpu_features, "_UPLOAD_CHUNK", 3)
    monkeypatch.setattr(gpu_features, "free_memory", lambda device: 2 * size)
    batch = [features[at] for at in (7, 0, 3, 3)]
    assert torch.equal(
        gpu_features.GpuFeatures.upload(features * 3, CPU).inputs(batch)[0], padded(batch, CPU)
    )
    assert gpu_features.GpuFeatures.upload([*features, features[0].copy()], CPU) is None


def test_a_step_that_runs_out_of_memory_is_taken_in_parts_and_is_the_same(roomy, caplog):
    network, examples = data()
    cramped = copy.deepcopy(network)
    sizes, stepper = limit(cramped, 3), Stepper(cramped, examples, 1.0)
    stepper.step(examples[:7])
    Stepper(network, examples, 1.0).step(examples[:7])
    torch.testing.assert_close(gradients(cramped), gradients(network))
    stepper.step(examples[:4])
    # The second try is without the resident features, and the next step remembers the size.
    assert sizes == [7, 7, 4, 2, 2, 2, 1, 2, 2]
    assert "2 sentences at a time" in caplog.text


def test_inference_that_runs_out_of_memory_takes_smaller_batches():
    network, examples = data()
    features, lattices = zip(*((each.features, each.lattice) for each in examples), strict=True)
    expected, sizes = infer(network, features, lattices), limit(network, 3)
    for found, whole in zip(infer(network, features, lattices), expected, strict=True):
        assert found.path == whole.path
        np.testing.assert_allclose(found.marginals, whole.marginals, atol=1e-5)
    assert sizes[:3] == [8, 4, 2]


def test_no_room_for_one_sentence_is_explained_and_other_errors_pass():
    network, examples = data()
    limit(network, 0)
    with pytest.raises(PartialabError, match=r"too little memory for one sentence.*--device cpu"):
        Stepper(network, examples, 1.0).step(examples)
    with pytest.raises(PartialabError, match="too little memory for one sentence"):
        infer(network, [each.features for each in examples])
    with pytest.raises(RuntimeError, match="must match"):
        infer(network, [np.zeros((3, 21), np.float16)])


@pytest.mark.skipif(not GPU, reason="there is no GPU")
def test_a_gpu_takes_the_step_that_the_cpu_does_and_believes_the_same(caplog):
    network, examples = data()
    moved, features = copy.deepcopy(network).to(GPU), [each.features for each in examples]
    for found, expected in zip(infer(moved, features), infer(network, features), strict=True):
        np.testing.assert_allclose(found.marginals, expected.marginals, atol=1e-2)
    for each in (network, moved):
        Stepper(each.train(), examples, 1.0).step(examples)
    # cuDNN's LSTM multiplies in TF32.
    torch.testing.assert_close(gradients(moved), gradients(network), atol=1e-2, rtol=1e-2)
    assert not caplog.messages


@needs_cuda
def test_no_step_but_the_first_waits_for_cuda():
    network, examples = data(dropout=0.1, token_dropout=0.1)
    stepper = Stepper(network.cuda(), examples, 1.0)
    stepper.step(examples)
    before = network.output.weight.clone()
    torch.cuda.set_sync_debug_mode("error")
    try:
        stepper.step(examples)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert not torch.equal(network.output.weight, before)


def test_a_batch_of_many_tokens_is_taken_in_parts_and_is_the_same(monkeypatch):
    network, examples = data()
    parted = copy.deepcopy(network)
    Stepper(network, examples, 1.0).step(examples)
    monkeypatch.setattr(optimiser, "_MAX_TOKENS_PER_PASS", 30)
    sizes = limit(parted, 8)
    Stepper(parted, examples, 1.0).step(examples)
    assert len(sizes) > 1
    torch.testing.assert_close(gradients(parted), gradients(network))
