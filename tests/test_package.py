"""What importing the package costs, which way its imports run, and what its wheel holds."""

import ast
import re
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parent.parent
FLOORS = [
    {"errors", "progress", "bundled", "units", "compat"},
    {"plugins", "atomic", "outputs"},
    {"labels", "crf", "executors"},
    {"screens"},
    {"model", "formats", "store", "studio", "reports"},
    {"sampling", "machines", "serving"},
    {"project"},
    {"simulation"},
    {"demo"},
    {"cli"},
]
HEAVY = "torch", "label_studio_sdk", "transformers", "numba", "matplotlib", "pandas", "openai"


def test_help_import_and_status_load_neither_torch_nor_the_sdk(tmp_path):
    (tmp_path / "a.txt").write_text("The soup was great.\n")
    script = f"""
import contextlib, sys
from partialab.cli import main
for words in (["--help"], ["train", "--help"], ["import", "a.txt"], ["status"], ["export"]):
    with contextlib.suppress(SystemExit):
        main(words)
print("loaded:", [name for name in {HEAVY} if name in sys.modules])
"""
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert "1 distinct sentence" in run.stdout, run.stderr
    assert run.stdout.endswith("loaded: []\n")


def test_imports_run_downwards_only():
    floor = {name: number for number, names in enumerate(FLOORS) for name in names}
    upward = []
    for path in (ROOT / "partialab").rglob("*.py"):
        own = path.relative_to(ROOT / "partialab").parts[0].removesuffix(".py")
        if own in ("__init__", "__main__"):
            continue
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "partialab":
                used = node.module.split(".")[1:2] or [alias.name for alias in node.names]
                others = set(used) - {own, "__version__"}
                upward += [(path.name, name) for name in others if floor[name] >= floor[own]]
    assert upward == []


def test_each_part_of_the_model_imports_only_the_parts_before_it():
    order = ["network", "votes", "encoding", "folder", "tagger", "jobs", "training"]
    rank = {name: number for number, name in enumerate(order, start=1)}
    upward = []
    for path in (ROOT / "partialab" / "model").rglob("*.py"):
        own = path.relative_to(ROOT / "partialab" / "model").parts[0].removesuffix(".py")
        used = re.findall(r"partialab\.model(?:\.| import )(\w+)", path.read_text(encoding="utf-8"))
        upward += [(path.name, name) for name in used if rank.get(name, 0) > rank.get(own, 0)]
    assert upward == []


def test_a_wheel_migrates_a_database_outside_the_checkout(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    script = """
from partialab import Project
from partialab.bundled import bundled
from partialab.reports.pages import render
print(bundled("migrations"), render("page.html")[:15])
print(Project.create("../project").import_files(bundled("examples/reviews") / "test.jsonl").spans)
"""
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path / "site", capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    assert "_bundled" in run.stdout
    assert int(run.stdout.split()[-1]) > 0
