"""A wheel and a git install, in an environment of their own, with the real encoder."""

import json
import os
import re
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

from partialab import __version__

pytestmark = pytest.mark.installed
ROOT = Path(__file__).parents[2]
REVIEWS = ROOT / "examples" / "reviews"


def run(*words, cwd, **variables):
    inherited = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}
    done = subprocess.run(
        [*map(str, words)], cwd=cwd, env=inherited | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def install(tmp_path_factory):
    """Install from ``wheel`` or ``git``, with no extras, and give the folder of programs."""
    folder = tmp_path_factory.mktemp("install")
    venv.create(folder / "env", with_pip=True)
    programs = folder / "env" / ("Scripts" if sys.platform == "win32" else "bin")
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    sources, now = {"wheel": wheel, "git": f"git+{ROOT.as_uri()}"}, []

    def from_(source):
        pip = [programs / "python", "-m", "pip", "--quiet"]
        if now[-1:] != [source]:
            run(*pip, "uninstall", "--yes", "partialab", cwd=folder)
            pins = ["--constraint", ROOT / "constraints.txt"]
            run(*pip, "install", "--no-compile", *pins, sources[source], cwd=folder)
            now.append(source)
        return programs

    return from_


@pytest.mark.parametrize("source", ["git", "wheel"])
def test_an_install_runs_the_loop_outside_the_checkout(source, install, studio_server, tmp_path):
    programs = install(source)
    server = {"LABEL_STUDIO_URL": studio_server.url, "LABEL_STUDIO_API_KEY": studio_server.api_key}

    def command(*words):
        return json.loads(run(programs / "partialab", *words, "--json", cwd=tmp_path, **server))

    where = run(programs / "python", "-c", "import partialab as p; print(p.__file__)", cwd=tmp_path)
    package = Path(where.strip()).parent
    assert package.is_relative_to(programs.parent)
    assert (package / "py.typed").is_file()
    assert list(package.parent.glob("partialab-*.dist-info/licenses/LICENSE"))
    assert __version__ in run(programs / "partialab", "--version", cwd=tmp_path)

    demo = command("demo", "demo", "--seeds", 1)
    assert "Learning curves" in Path(demo["report"]).read_text(encoding="utf-8")
    assert demo["f1"][-1] > 0.4

    (tmp_path / "text.txt").write_text("The soup was thin.\nOur waiter sang.\nNice view!\n")
    assert command("import", REVIEWS / "test.jsonl", "text.txt")["sentences"] == 122
    assert Path(command("train")["model"], "README.md").is_file()
    assert command("annotate", "--budget", "1m")["asked"] > 0
    assert command("doctor")["ok"]


def example(name, install, tmp_path):
    return run(install("wheel") / "python", ROOT / "examples" / name, "out", cwd=tmp_path)


def test_the_sentiment_example_ends_with_a_tagger(install, tmp_path):
    printed = example("sentiment_from_text.py", install, tmp_path)
    assert "[soup | positive]" in printed


def test_untyped_spans_improve_the_boundaries_in_their_example(install, tmp_path):
    printed = example("untyped_spans.py", install, tmp_path)
    before, after = map(float, re.findall(r"boundaries alone (\S+)", printed))
    assert after > before


def test_the_budget_example_prices_both_policies(install, tmp_path):
    printed = example("compare_budgets.py", install, tmp_path)
    assert re.search(r"policy +coverage +random\nprice", printed)
    assert (tmp_path / "out" / "report.html").is_file()
