"""What the commands tell a new user who could otherwise be misled."""

import pytest

from partialab import Project
from tests.reviews import reviews, write_jsonl

pytestmark = pytest.mark.usefixtures("short_training")


def test_a_cost_preset_is_chosen_at_the_start(cli, tmp_path):
    assert "entities" in cli("init", "--costs", "cheap", status=2)
    assert not (tmp_path / "project").exists()
    cli("init", "--costs", "entities")
    assert 'cost_preset = "entities"' in (tmp_path / "project" / "partialab.toml").read_text()


def test_an_export_counts_only_what_it_wrote(cli, corpus, tmp_path):
    cli("import", corpus["text"], corpus["test"])
    assert "Exported 40 sentences" in cli("export", "-o", tmp_path / "out.conll")
    assert "Exported 160 sentences" in cli("export", "-o", tmp_path / "out.jsonl")


@pytest.mark.slow
def test_a_score_on_few_spans_is_called_weak(cli, corpus, tiny_encoder, tmp_path):
    cli("init", "--encoder", tiny_encoder)
    cli("import", corpus["gold"])
    cli("import", write_jsonl(tmp_path / "few.jsonl", reviews(125)[120:]), "--split", "dev")
    assert "score is unreliable" in cli("train", "--epochs", 1)
    cli("import", corpus["test"], "--split", "test")
    assert "score is unreliable" not in cli("train", "--epochs", 1)


@pytest.mark.studio
def test_an_export_says_that_answers_may_be_waiting(team, tmp_path, caplog):
    project = Project.open(team.folder)
    team.answer(project.annotate("30s").projects)
    with caplog.at_level("INFO", "partialab"):
        project.export(tmp_path / "before.jsonl")
        project.pull()
        project.export(tmp_path / "after.jsonl")
    assert caplog.text.count("run `partialab pull` first") == 1
