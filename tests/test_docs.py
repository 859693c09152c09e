"""The manual agrees with the program and with itself."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from docs import commands, first_hour
from partialab.cli import app

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("plugins/*/README.md")])


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text(encoding="utf-8"))


def test_the_command_reference_is_the_real_help():
    stored = commands.PAGE.read_text(encoding="utf-8")
    assert stored == commands.page(), "Run: python -m docs.commands"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", prose(path))
            slugs = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            assert anchor in slugs, f"{target}#{anchor}"


def test_the_tutorial_shows_the_output_of_the_commands_that_its_script_runs():
    page = first_hour.PAGE.read_text(encoding="utf-8")
    shown = first_hour.transcript(page)
    assert [command for command, _ in shown] == first_hour.COMMANDS
    assert all(output for _, output in shown), "Run: python -m docs.first_hour"
    assert not re.search(r"(?m)(^| )/\w", "".join(output for _, output in shown))


def test_writing_the_tutorials_output_changes_nothing_else():
    page = first_hour.PAGE.read_text(encoding="utf-8")
    other = first_hour.with_outputs(page, dict.fromkeys(first_hour.COMMANDS, "a \\1\n\nb\n"))
    assert {output for _, output in first_hour.transcript(other)} == {"a \\1\n\nb\n"}
    assert first_hour.with_outputs(other, dict(first_hour.transcript(page))) == page


@pytest.mark.parametrize("command", first_hour.COMMANDS)
def test_the_tutorial_uses_only_commands_and_flags_that_exist(command):
    _, name, *arguments = shlex.split(command)
    typer.main.get_command(app).commands[name].make_context(name, arguments)


def test_the_architecture_page_names_only_paths_that_exist():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    paths = set(re.findall(r"`([\w/]+(?:\.py|/))`", page)) - {"partialab/"}
    assert len(paths) > 30
    assert [path for path in paths if not (ROOT / "partialab" / path).exists()] == []
