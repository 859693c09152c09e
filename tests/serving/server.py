"""`partialab serve` in a process of its own, on loopback."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx

from partialab.serving import KEY_VARIABLE

MODELS = {n: Path(__file__).parents[1] / f"releases/{n}/models/latest" for n in ("0.1.0", "0.1.2")}


@contextmanager
def serving(folder, key=""):
    """A client of a server whose model, a released one, is in ``folder / "model"``."""
    shutil.copytree(MODELS["0.1.0"], folder / "model")
    command = [sys.executable, "-m", "partialab", "serve", "--model", "model", "--port", "0"]
    variables = os.environ | {KEY_VARIABLE: key}
    process = subprocess.Popen(
        command, cwd=folder, env=variables, stderr=subprocess.PIPE, text=True
    )
    try:
        said = next((line for line in process.stderr if "Serving" in line), "")
        url = re.search(r"http://127\.0\.0\.1:\d+", said)[0]
        with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
            client.said = process.stderr
            yield client
    finally:
        process.terminate()
        process.communicate(timeout=60)
