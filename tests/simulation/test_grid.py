import csv
import json
import shutil

import pytest

from partialab import simulate
from partialab.model.settings import Settings
from tests.reviews import reviews, write_jsonl

QUICK = Settings(width=16, max_steps=5, self_steps=2)


@pytest.fixture(scope="module")
def run(tmp_path_factory, tiny_encoder):
    folder = tmp_path_factory.mktemp("grid")
    records = json.loads(json.dumps(reviews(100)).replace('"negative"', '"<img src=x>"'))
    files = write_jsonl(folder / "<b>.jsonl", records[:80]), folder / "test.jsonl"
    write_jsonl(files[1], records[80:])

    def go(output, **options):
        usual = {"policies": ["coverage"], "costs": ["default", "two-tier"], "seeds": 2, "jobs": 1}
        terms = {"encoder": tiny_encoder, "settings": QUICK, "budget": "5%", **usual, **options}
        return simulate(*files, output, **terms)

    return go


@pytest.fixture(scope="module")
def done(run, tmp_path_factory):
    return run(tmp_path_factory.mktemp("done"))


@pytest.mark.slow
def test_the_table_summary_and_page_agree(done):
    with (done.folder / "results.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 2 * 2 * 2 * 4
    summary = json.loads((done.folder / "summary.json").read_text())
    assert summary["saving"] == done.saving
    assert done.saving["two-tier"]["random"] == 1
    assert summary["fitted_saving"] == done.fitted_saving
    assert done.fitted_saving["two-tier"]["random"] == {"value": 1, "low": 1, "high": 1}
    last = [
        r for r in rows if (r["costs"], r["policy"], r["round"]) == ("default", "coverage", "4")
    ]
    f1 = summary["results"]["default"]["policies"]["coverage"]["f1"][-1]
    assert sum(float(row["f1"]) for row in last) / 2 == pytest.approx(f1, abs=1e-5)
    page = done.report.read_text()
    assert f"{f1:.3f}" in page
    assert "&lt;img src=x&gt;" in page
    assert not any(text in page for text in ("<img", "<b>", "<script", "://"))


@pytest.mark.slow
def test_parallel_runs_repeat_serial_ones_exactly(run, done, tmp_path):
    assert run(tmp_path, jobs=2).summary == done.summary


@pytest.mark.slow
def test_a_rerun_does_only_the_missing_runs(run, done, tmp_path):
    folder = shutil.copytree(done.folder, tmp_path / "copy")
    lost, torn, *kept = sorted((folder / "runs").iterdir())
    assert len(kept) == 4  # random costs the same under both presets, so they share its runs
    lost.unlink()
    torn.write_text('[{"cost"')
    times = [path.stat().st_mtime_ns for path in kept]
    assert run(folder).summary == done.summary
    assert [path.stat().st_mtime_ns for path in kept] == times
    run(folder, noise=0.5, policies=[], seeds=1)
    assert len(list((folder / "runs").iterdir())) == 7


@pytest.mark.usefixtures("short_training")
def test_the_command_takes_own_costs_and_needs_no_database(cli, corpus, tiny_encoder, tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project" / "partialab.toml").write_text("hourly_rate = 25\n[costs.ours]\nopen = 9")
    words = ["simulate", corpus["gold"], "--test", corpus["test"], "-o", tmp_path / "out"]
    options = ["--encoder", tiny_encoder, "--seeds", 1, "--jobs", 1, "--budget", "30s", "--json"]
    found = cli(*words, *options, "--policies", "random", "--costs", "ours")
    assert found["saving"] == {"ours": {"random": 1}}
    assert found["fitted_saving"] == {"ours": {"random": {"value": 1, "low": None, "high": None}}}
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert summary["results"]["ours"]["budgets"] == [7.5, 13.5, 21, 30]
    printed = cli(*words, *options[:-1], "--policies", "random", "--costs", "ours")
    assert "Fitted saving" in printed
    assert "Labelling random sentences in full reached F1" in printed
    assert "at 25 an hour" in (tmp_path / "out" / "report.html").read_text()
    assert "Unknown policy" in cli(*words, "--policies", "best", status=2)
    words[1] = corpus["text"]
    assert "no fully labelled sentence" in cli(*words, status=1)
