import csv
from pathlib import Path

import pytest

from partialab import simulate
from partialab.model.settings import Settings
from tests.plugin_fixtures import install  # noqa: F401

EXAMPLE = Path(__file__).parent.parent / "examples" / "custom-policy"


@pytest.mark.slow
def test_the_example_is_simulated_and_asks(install, cli, corpus, tiny_encoder, tmp_path):  # noqa: F811
    site = install(EXAMPLE)
    assert "doubtful-word" in cli("plugins")

    def runs():
        quick = Settings(width=16, max_steps=10, self_steps=5)
        terms = {"policies": ["doubtful-word"], "budget": "8%", "seeds": 1, "jobs": 1}
        files = corpus["gold"], corpus["test"], tmp_path / "out"
        simulate(*files, encoder=tiny_encoder, settings=quick, holdout_share=0, **terms)
        return sorted(path.name.split("-")[0] for path in (tmp_path / "out" / "runs").iterdir())

    assert runs() == ["doubtful", "random"]
    with (tmp_path / "out" / "results.csv").open() as file:
        first, *later = (row for row in csv.DictReader(file) if row["policy"] == "doubtful-word")
    assert first["focus_questions"] == "0"
    # The first round's time can run out while one of its full questions is open.
    assert sum(int(row["full_questions"]) for row in later) <= 1
    assert sum(int(row["focus_questions"]) for row in later) > 5
    with (site / "doubtful_word.py").open("a") as module:
        module.write("# edited\n")
    assert runs() == ["doubtful", "doubtful", "random"]

    cli("init", "--encoder", tiny_encoder)
    cli("import", corpus["test"])
    cli("import", corpus["text"])
    cli("train", "--no-self-training", "--epochs", 1)
    asked = cli("select", "--policy", "doubtful-word", "--questions", "focus", "--json")
    assert {question["reason"] for question in asked["questions"]} == {"its most doubtful word"}
