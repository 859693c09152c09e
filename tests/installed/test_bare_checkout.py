"""The GPU command on a machine that has a few common packages, and not partialab or its others."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.installed.environments import empty_environment, link_packages

pytestmark = pytest.mark.installed
ROOT = Path(__file__).parents[2]
# As docs/gpu.md lists them.
NEEDED = ["torch", "numba", "transformers", "regex", "pytest"]


def test_the_gpu_command_runs_without_an_install_a_network_or_data(tmp_path):
    link_packages(empty_environment(tmp_path), NEEDED)
    variables = {**os.environ, "PYTHONPATH": "", "HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)}
    # `make test` runs these too, and the command's own tables fine-tune with the same packages.
    variables["PYTEST_ADDOPTS"] = "-k 'not mixed_precision'"

    def python(*words, cwd):
        command = [tmp_path / "bin" / "python", *words]
        return subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)

    for absent in ("partialab", "sqlalchemy"):
        assert "ModuleNotFoundError" in python("-c", f"import {absent}", cwd=tmp_path).stderr
    run = python("-m", "benchmarks.gpu", "--quick", "--threads", "1", cwd=ROOT)
    assert run.returncode == 0, run.stdout + run.stderr
    assert " passed" in run.stdout
    assert "Mean F1" in run.stdout
