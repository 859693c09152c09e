"""Compiled code is kept, wherever there is a place for it."""

import os
import subprocess
import sys

import pytest

KERNEL = """
import numpy as np
from partialab.crf.kernels import compiled

@compiled
def summed(table):
    return table[0] + table[1]

print(summed(np.array([3.0, 5.0])), len(summed.stats.cache_hits))
"""


@pytest.mark.slow
def test_a_read_only_install_caches_in_the_users_folder_or_does_without(tmp_path):
    (install := tmp_path / "install").mkdir()
    (install / "kernel.py").write_text(KERNEL)
    # Permissions do not bind root, but nobody can make a folder where a file is.
    (blocked := install / "__pycache__").touch()

    def run(home):
        environment = {**os.environ, "HOME": str(home), "XDG_CACHE_HOME": str(home)}
        environment.pop("NUMBA_CACHE_DIR", None)
        command = [sys.executable, "-c", "import kernel"]
        return subprocess.check_output(command, cwd=install, env=environment, text=True).split()

    assert [run(tmp_path), run(tmp_path)] == [["8.0", "0"], ["8.0", "1"]]
    assert run(blocked) == ["8.0", "0"]
