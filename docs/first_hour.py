"""Run the tutorial for real, and write its output into the page: python -m docs.first_hour

It uses the default encoder and a temporary private Label Studio on loopback. The example's own
labels answer the questions, through Label Studio's API.
"""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from partialab import Project, formats
from partialab.bundled import bundled
from partialab.project.annotators.gold import GoldAnnotator
from partialab.screens.screen import result_of
from partialab.studio.server import PrivateServer, ServerInfo
from tests.studio_fixtures import answer_task, configure, questions_of

PAGE = Path(__file__).with_name("first-hour.md")
EXAMPLE = bundled("examples/reviews")
COMMANDS = [
    "partialab init --types positive,negative,neutral",
    "partialab import ../examples/reviews/train.jsonl --kind none",
    "partialab annotate --budget 10m",
    "partialab annotate --budget 20m",
    "partialab annotate --budget 30m --total-budget 1h",
    "partialab pull",
    "partialab train",
    "partialab status",
]

# A command after its prompt, and its output up to the next prompt or the end of the code block.
_ENTRY = re.compile(r"(?ms)^\$ ([^\n]+)\n(.*?)(?=^\$ |^```)")


def transcript(page: str) -> list[tuple[str, str]]:
    """Each command on the page, with the output that the page shows for it."""
    return _ENTRY.findall(page)


def with_outputs(page: str, outputs: dict[str, str]) -> str:
    """The page with each command's output replaced."""
    return _ENTRY.sub(lambda entry: f"$ {entry[1]}\n{outputs[entry[1]]}", page)


def guidelines(page: str) -> str:
    """The settings that the page tells its reader to add to partialab.toml."""
    (block,) = re.findall(r"(?s)```toml\n(.*?)```", page)
    return block


def answer_open_questions(folder: Path, server: ServerInfo) -> None:
    """Answer from the gold labels, and report the time that each question was expected to take."""
    schema = Project.open(folder).schema
    records = formats.read(EXAMPLE / "train.jsonl")
    annotator = GoldAnnotator({each.text: each.annotations[0].spans for each in records}, schema)
    for asked in questions_of(folder):
        question = asked.question
        result = result_of(annotator.answer(question), question, schema)
        answer_task(server, asked.task_id, result, seconds=question.seconds)


def run_commands(checkout: Path, settings: str) -> dict[str, str]:
    """The standard output of each command, in a project inside the empty folder ``checkout``."""
    shutil.copytree(EXAMPLE, checkout / "examples" / "reviews")
    (folder := checkout / "reviews").mkdir()
    server = PrivateServer(checkout / "studio")
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("LABEL_STUDIO_", "PARTIALAB_DB"))
    }
    environment["PARTIALAB_STUDIO_HOME"] = str(server.home)
    outputs = {}
    try:
        for command in COMMANDS:
            words = shlex.split(command)
            print("$", command, flush=True)
            printed = subprocess.check_output(
                [sys.executable, "-m", *words], cwd=folder, env=environment, encoding="utf-8"
            )
            outputs[command] = printed.replace(str(checkout), "~/partialab")
            print(outputs[command], end="", flush=True)
            if words[1] == "init":
                configure(folder, settings)
            elif words[1] == "annotate":
                answer_open_questions(folder, server.status())
    finally:
        server.stop()
    return outputs


def main() -> None:
    page = PAGE.read_text(encoding="utf-8")
    if [command for command, _ in transcript(page)] != COMMANDS:
        sys.exit(f"The commands in {PAGE.name} differ from COMMANDS in this script.")
    with tempfile.TemporaryDirectory() as name:
        outputs = run_commands(Path(name).resolve(), guidelines(page))
    PAGE.write_text(with_outputs(page, outputs), encoding="utf-8")


if __name__ == "__main__":
    main()
