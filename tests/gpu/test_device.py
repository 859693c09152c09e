"""Choosing a device."""

import os
import subprocess
import sys

import pytest
import torch

from partialab.errors import PartialabError, UsageError
from partialab.model import device
from partialab.model.device import resolve_device
from partialab.plugins import warn_once


def claim(monkeypatch, *, cuda, mps):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    warn_once.cache_clear()


@pytest.mark.parametrize(
    ("cuda", "mps", "expected"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")]
)
def test_auto_prefers_an_accelerator_that_works(monkeypatch, cuda, mps, expected):
    claim(monkeypatch, cuda=cuda, mps=mps)
    monkeypatch.setattr(device, "_why_unusable", lambda device: None)
    assert resolve_device("auto").type == expected


@pytest.mark.parametrize("kind", ["cuda", "mps"])
def test_auto_passes_over_one_that_does_not_with_one_warning(monkeypatch, caplog, kind):
    if getattr(torch, kind).is_available():
        pytest.skip("it works here")
    claim(monkeypatch, cuda=kind == "cuda", mps=kind == "mps")
    state = torch.get_rng_state()
    assert [resolve_device("auto").type for _ in range(2)] == ["cpu", "cpu"]
    (message,) = caplog.messages
    assert f"The device {kind} does not work" in message
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
def test_a_card_that_torch_has_no_kernels_for_is_passed_over():
    # Together these have the driver ignore all of a program's kernels, as for a card too old.
    unsupported = {"CUDA_FORCE_PTX_JIT": "1", "CUDA_DISABLE_PTX_JIT": "1"}
    script = (
        "import torch; from partialab.model.device import resolve_device;"
        "print(torch.cuda.is_available(), resolve_device())"
    )
    run = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | unsupported, capture_output=True, text=True
    )
    assert run.stdout == "True cpu\n", run.stderr
    assert "The device cuda does not work" in run.stderr


def test_wrong_devices_are_explained():
    with pytest.raises(UsageError, match="Unknown device"):
        resolve_device("abacus")
    with pytest.raises(PartialabError, match="not available"):
        resolve_device("cuda:63")
