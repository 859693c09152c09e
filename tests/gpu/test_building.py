"""What can be known of the Triton kernels with no GPU."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from partialab.crf import backends, triton_backend
from tests.crf.oracle import problem

CPU = torch.device("cpu")
POINTERS = {
    torch.float32: "*fp32",
    torch.float64: "*fp64",
    torch.int32: "*i32",
    torch.int64: "*i64",
    torch.uint8: "*u8",
}


@pytest.mark.skipif(torch.cuda.is_available(), reason="they run on the device itself")
@pytest.mark.slow
def test_the_kernels_pass_their_tests_in_the_interpreter():
    pytest.importorskip("triton")
    # Triton chooses between its compiler and its interpreter when it is imported.
    command = [sys.executable, "-m", "pytest", "-q", "--noconftest", "tests/gpu/test_kernels.py"]
    environment = {**os.environ, "TRITON_INTERPRET": "1"}
    root = Path(__file__).parents[2]
    run = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
    assert " passed" in run.stdout


@pytest.mark.parametrize(("capability", "labels"), [(80, 3), (90, 36)])
@pytest.mark.slow
def test_the_kernels_compile_for_a_card(monkeypatch, tmp_path, capability, labels):
    triton = pytest.importorskip("triton")
    from triton.backends.compiler import GPUTarget

    from partialab.crf import triton_kernels

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    binaries = {}

    def build(name, grid, tags, *arguments):
        kernel, options = getattr(triton_kernels, name), triton_backend.options_for(tags)
        kinds = [POINTERS[each.dtype] if torch.is_tensor(each) else "i32" for each in arguments]
        signature = dict(zip(kernel.arg_names, [*kinds, "constexpr"], strict=True))
        source = triton.compiler.ASTSource(kernel, signature, {"TILE": options.pop("TILE")})
        binaries[name] = triton.compile(source, GPUTarget("cuda", capability, 32), options).asm

    monkeypatch.setattr(triton_backend, "launch", build)
    crf, emissions, allowed, lengths = problem("triton", 0, structure="bioes", labels=labels)
    chain = crf._chain(emissions.float(), allowed, lengths)
    backends.BACKENDS["triton"].log_likelihoods([chain])
    backends.BACKENDS["triton"].viterbi(chain)
    assert set(binaries) == {"forward_backward", "viterbi"}
    for binary in binaries.values():
        assert f".target sm_{capability}" in binary["ptx"]
        assert binary["cubin"].startswith(b"\x7fELF")


def _wrong(name, grid, tags, *arguments):
    for each in arguments[5:]:
        if torch.is_tensor(each):
            each.fill_(1)


def _missing(*arguments):
    raise ModuleNotFoundError("No module named 'triton'")


@pytest.mark.parametrize(("fault", "cause"), [(_wrong, "differ"), (_missing, "No module named")])
def test_a_kernel_that_fails_its_check_gives_way_with_one_warning(
    monkeypatch, caplog, fault, cause
):
    class OnCuda:
        is_cpu, is_cuda, device, dtype, shape = False, True, CPU, torch.float32, (2, 4, 9)

    monkeypatch.setattr(triton_backend, "launch", fault)
    backends.triton_works.cache_clear()
    chosen = [backends.backend_for("auto", OnCuda) for _ in range(2)]
    backends.triton_works.cache_clear()
    assert chosen == [backends.BACKENDS["torch"]] * 2
    (message,) = caplog.messages
    assert cause in message
