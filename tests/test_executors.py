import os
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

import pytest
import torch

from partialab import DataError, PartialabError, UsageError, executors
from partialab.executors import Job, Workers
from partialab.model import jobs as remote
from partialab.model import tagger
from partialab.simulation import replay


def test_processes_prepare_once_and_report_their_faults(tmp_path):
    def prepare(folders):
        made = time.time_ns()

        def work(item):
            if item == "bad":
                raise DataError("a.txt", 3, "mend it")
            return os._exit(1) if item == "fatal" else (item, os.getpid(), made, folders["f"])

        return work

    job = Job(prepare, {"f": tmp_path})
    with (
        pytest.raises(PartialabError, match="A worker died"),
        executors.start(job, None, 2) as pool,
    ):
        found = [result for _, result in executors.as_finished(pool, range(20))]
        assert sorted(item for item, *_ in found) == list(range(20))
        assert len({each[1:] for each in found}) <= 2
        assert os.getpid() not in {each[1] for each in found}
        with pytest.raises(DataError, match=r"a\.txt:3"):
            list(executors.in_order(pool, ["bad"]))
        list(executors.in_order(pool, ["fatal"]))


def test_a_slow_item_keeps_its_place_and_bounds_what_is_read():
    def work(item):
        time.sleep(0.1 * (item == 0))
        return -item

    items = count()
    with ThreadPoolExecutor(2) as pool:
        found = executors.in_order(Workers(lambda item: pool.submit(work, item), 2), items)
        assert list(islice(found, 3)) == [(0, 0), (1, -1), (2, -2)]
    assert next(items) < 15


@pytest.mark.parametrize(
    ("executor", "jobs", "told"),
    [
        ("slurm", None, "Unknown executor"),
        ("local", 0, "1 or more"),
        ("local:4", None, "no address"),
    ],
)
def test_wrong_options_are_refused(executor, jobs, told):
    with pytest.raises(UsageError, match=told), executors.start(Job(print), executor, jobs):
        pass


@pytest.mark.parametrize(
    ("device", "jobs", "count"), [("cpu", None, 64), ("cuda", None, 1), ("cuda:1", 3, 3)]
)
def test_a_gpu_gets_one_local_process_unless_more_are_asked_for(monkeypatch, device, jobs, count):
    monkeypatch.setattr("joblib.externals.loky.cpu_count", lambda: 64)
    with executors.start(Job(print, device=device), None, jobs) as workers:
        assert workers.count == count


@pytest.mark.parametrize("command", ["simulate", "encode", "predict"])
@pytest.mark.usefixtures("short_training")
@pytest.mark.slow
def test_local_workers_keep_off_a_gpu_that_was_not_named(
    cli, corpus, tiny_encoder, tmp_path, monkeypatch, command
):
    cli("init", "--encoder", tiny_encoder)
    cli("import", corpus["test"])
    cli("train", "--epochs", 1)
    cli("import", corpus["text"])
    asked = []
    for module in (replay, remote, tagger):
        monkeypatch.setattr(
            module, "resolve_device", lambda name: asked.append(name) or torch.device("cpu")
        )
    short = "--policies", "random", "--seeds", 1, "--budget", "1m", "-o", tmp_path / "runs"
    words = {
        "simulate": (corpus["gold"], "--test", corpus["test"], *short),
        "encode": (),
        "predict": (corpus["text"],),
    }
    cli(command, *words[command], "--jobs", 1)
    assert set(asked) == {"cpu"}
