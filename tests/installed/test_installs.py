"""A wheel and a git install, in an environment of their own, with the real encoder."""

import json
import os
import re
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

import pytest
from filelock import FileLock
from hatchling.builders.wheel import WheelBuilder

from partialab import __version__
from tests.conftest import SHORT_TRAINING
from tests.installed.environments import empty_environment, link_packages

pytestmark = pytest.mark.installed
ROOT = Path(__file__).parents[2]
REVIEWS = ROOT / "examples" / "reviews"
# Enough to learn from the real encoder, in under half the default time.
FEWER_STEPS = {"max_steps": 80, "self_steps": 20}


def run(*words, cwd, **variables):
    inherited = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}
    done = subprocess.run(
        [*map(str, words)], cwd=cwd, env=inherited | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(source, folder):
    """Install partialab with only the dependencies that it declares. Returns its programs' folder.

    `make install` has already had pip install those dependencies, so they are linked from there.
    """
    site, programs = empty_environment(folder), folder / "bin"
    pip = [sys.executable, "-m", "pip", "--python", programs / "python"]
    run(*pip, "install", "--no-deps", source, cwd=folder)
    link_packages(site, installed(programs).requires)
    run(*pip, "check", cwd=folder)
    return programs


def installed(programs):
    (site,) = programs.parent.glob("lib/*/site-packages")
    (package,) = distributions(name="partialab", path=[str(site)])
    return package


def contents(programs):
    """An install's entry points, and the hash of each file of its package."""
    package = installed(programs)
    files = [file for file in package.files if file.parts[0] == "partialab" and file.hash]
    return package.read_text("entry_points.txt"), {file: file.hash.value for file in files}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """The programs of a wheel of the working tree, which parallel workers install only once."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "wheel"
    with FileLock(f"{folder}.lock"):
        if not (ready := folder / "ready").exists():
            (file,) = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
            install(file, folder / "env")
            ready.touch()
    return folder / "env" / "bin"


def test_a_wheel_runs_the_loop_outside_the_checkout(wheel, studio_server, tmp_path):
    check_files(wheel, tmp_path)
    check_loop(wheel, studio_server, tmp_path)


def test_a_git_install_is_the_wheel_or_runs_the_loop_too(wheel, studio_server, tmp_path):
    programs = install(f"git+{ROOT.as_uri()}", tmp_path / "env")
    check_files(programs, tmp_path)
    # Once everything is committed, the two installs are the same byte for byte.
    if contents(programs) != contents(wheel):
        check_loop(programs, studio_server, tmp_path)


def check_files(programs, tmp_path):
    where = run(programs / "python", "-c", "import partialab as p; print(p.__file__)", cwd=tmp_path)
    package = Path(where.strip()).parent
    assert package.is_relative_to(programs.parent)
    assert (package / "py.typed").is_file()
    assert list(package.parent.glob("partialab-*.dist-info/licenses/LICENSE"))
    assert __version__ in run(programs / "partialab", "--version", cwd=tmp_path)


def check_loop(programs, studio_server, tmp_path):
    server = {"LABEL_STUDIO_URL": studio_server.url, "LABEL_STUDIO_API_KEY": studio_server.api_key}

    def command(*words):
        return json.loads(run(programs / "partialab", *words, "--json", cwd=tmp_path, **server))

    # No score of the demo's simulation is checked, so it gets few rounds and short trainings.
    script = f"""
from functools import partial
from partialab import demo
from partialab.cli import main
from partialab.model.settings import Settings
from partialab.simulation import runs
runs.ROUNDS = (0.1, 0.15, 0.2)
Settings.__init__.__kwdefaults__.update({FEWER_STEPS})
demo.simulate = partial(demo.simulate, jobs=1, settings=Settings(**{SHORT_TRAINING}))
main()
"""
    words = "demo", "demo", "--seeds", 1, "--json"
    demo = json.loads(run(programs / "python", "-c", script, *words, cwd=tmp_path, **server))
    assert "Learning curves" in Path(demo["report"]).read_text(encoding="utf-8")
    assert demo["f1"][-1] > 0.4

    (tmp_path / "text.txt").write_text("The soup was thin.\nOur waiter sang.\nNice view!\n")
    assert command("import", REVIEWS / "test.jsonl", "text.txt")["sentences"] == 122
    assert Path(command("train", "--epochs", 3)["model"], "README.md").is_file()
    assert command("annotate", "--budget", "1m")["asked"] > 0
    assert command("doctor")["ok"]


def example(name, wheel, tmp_path, steps=FEWER_STEPS):
    script = f"""
import runpy
from partialab.model.settings import Settings
Settings.__init__.__kwdefaults__.update({steps})
runpy.run_path({str(ROOT / "examples" / name)!r}, run_name="__main__")
"""
    return run(wheel / "python", "-c", script, "out", cwd=tmp_path)


def test_the_sentiment_example_ends_with_a_tagger(wheel, tmp_path):
    printed = example("sentiment_from_text.py", wheel, tmp_path)
    assert "[soup | positive]" in printed


def test_untyped_spans_improve_the_boundaries_in_their_example(wheel, tmp_path):
    printed = example("untyped_spans.py", wheel, tmp_path)
    before, after = map(float, re.findall(r"boundaries alone (\S+)", printed))
    assert after > before


def test_the_documents_example_merges_every_span(wheel, tmp_path):
    printed = example("documents_to_table.py", wheel, tmp_path, SHORT_TRAINING)
    right, rows = map(int, re.search(r"right in (\d+) of (\d+) rows", printed).groups())
    assert right == rows > 100


def test_the_budget_example_prices_both_policies(wheel, tmp_path):
    printed = example("compare_budgets.py", wheel, tmp_path, SHORT_TRAINING)
    assert re.search(r"policy +coverage +random\nprice", printed)
    assert (tmp_path / "out" / "report.html").is_file()


def test_the_fixing_example_goes_from_mistakes_to_an_audited_export(wheel, tmp_path):
    printed = example("fix_and_ship.py", wheel, tmp_path)
    assert int(re.search(r"Relabelled: (\d+)", printed)[1]) > 0
    assert "Back to model 1" in printed
    assert re.search(r"all.csv: \d+ spans, precision of the guesses {'value': 0\.\d", printed)
    assert "mistakes" in (tmp_path / "out" / "errors.html").read_text("utf-8")


def test_serving_without_its_extra_says_how_to_install_it(wheel, tmp_path):
    done = subprocess.run([wheel / "partialab", "serve"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 1
    assert b"pip install '.[serve]'" in done.stderr
