import ipaddress
import os
import signal
import time
from contextlib import contextmanager, suppress

import numpy as np
import psutil
import pytest
import ray

from partialab import PartialabError, executors, simulate
from partialab.executors import Job
from partialab.labels.sentence import Sentence
from partialab.model.encoding.encoder import Encoder
from partialab.model.encoding.features import features_of
from partialab.model.settings import Settings
from partialab.progress import Progress
from tests.reviews import reviews, write_jsonl


def results(job, items, executor="ray"):
    with executors.start(job, executor) as workers:
        return [result for _, result in executors.in_order(workers, items)]


def test_joining_by_address_sends_folders_and_leaves_again(cluster, tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep" / "a.txt").write_text("sent")
    (tmp_path / ".secret").write_text("kept")

    def prepare(folders):
        files = {path.name: path.read_text() for path in folders["f"].rglob("*.*")}
        return lambda item: (item, files, folders["f"].exists())

    found = results(Job(prepare, {"f": tmp_path}), range(9), f"ray:{cluster.address}")
    assert found == [(item, {"a.txt": "sent"}, False) for item in range(9)]
    assert not ray.is_initialized()


def test_with_no_cluster_none_is_started(monkeypatch, tmp_path):
    # Told to look for one, Ray would join any that the developer has running.
    def absent(address, **options):
        raise ConnectionError(f"Could not find any running Ray instance at {address}.")

    monkeypatch.setattr(ray, "init", absent)
    with pytest.raises(PartialabError, match=r"connect to a Ray cluster .* at auto.* RAY_ADDRESS"):
        results(Job(lambda folders: str), [1])


class TestOneConnection:
    """Ray keeps a connection's workers, which saves importing torch in each for every test."""

    @pytest.fixture(autouse=True, scope="class")
    @classmethod
    def connected(cls, cluster):
        ray.init(address=cluster.address, log_to_driver=False)
        yield
        ray.shutdown()

    def test_both_nodes_work_on_loopback_and_see_none_of_our_files(self, cluster, tmp_path):
        (file := tmp_path / "a.txt").write_text("here")

        def look(item):
            time.sleep(0.2)
            with suppress(FileNotFoundError):
                return file.read_text()
            return ray.get_runtime_context().get_node_id()

        nodes = set()
        with executors.start(Job(lambda folders: look), "ray") as workers:
            for _, node in executors.as_finished(workers, range(200)):
                nodes.add(node)
                if len(nodes) == 2:
                    break
        assert nodes == {node["NodeID"] for node in ray.nodes()}
        sockets = []
        for process in cluster.processes():
            with suppress(psutil.NoSuchProcess):
                sockets += process.net_connections("inet")
        assert sum(each.status == psutil.CONN_LISTEN for each in sockets) >= 3
        for end in (end for each in sockets for end in (each.laddr, each.raddr) if end):
            assert ipaddress.ip_address(end.ip.removeprefix("::ffff:")).is_loopback, sockets

    def test_faults_on_workers_are_explained(self):
        def refuse(item):
            raise PartialabError("The disk is full.")

        with pytest.raises(PartialabError, match=r"^On a Ray worker: The disk is full\.$"):
            results(Job(lambda folders: refuse), [1])
        with pytest.raises(PartialabError, match="Every node needs"):
            results(Job(lambda folders: __import__("a_missing_plugin")), [1])
        with pytest.raises(PartialabError, match="no GPU"):
            results(Job(lambda folders: str, device="cuda"), [1])
        with pytest.raises(PartialabError, match="A worker died"):
            results(Job(lambda folders: os._exit), [1])

    def test_a_simulation_survives_a_killed_worker(self, cluster, corpus, tiny_encoder, tmp_path):
        killed = []

        def kill_a_busy_worker(units):
            deadline = time.monotonic() + 60
            while not killed and time.monotonic() < deadline:
                for process in cluster.processes():
                    with suppress(psutil.NoSuchProcess):
                        if not killed and "ray::work" in "".join(process.cmdline()[:1]):
                            os.kill(process.pid, signal.SIGKILL)
                            killed.append(process.pid)

        class Killing(Progress):
            @contextmanager
            def task(self, description, total=None):
                yield kill_a_busy_worker if description == "Simulating" else lambda units: None

        files = corpus["gold"], corpus["test"]
        terms = {"encoder": tiny_encoder, "policies": ["coverage"], "seeds": 2, "budget": "5%"}
        terms["settings"] = Settings(width=16, max_steps=4, self_steps=2)
        far = simulate(*files, tmp_path / "a", executor="ray", progress=Killing(), **terms)
        near = simulate(*files, tmp_path / "b", executor="local", jobs=1, **terms)
        assert killed
        assert far.summary == near.summary
        assert (far.folder / "results.csv").read_text() == (near.folder / "results.csv").read_text()

    def test_encoding_and_prediction_match_the_local_executor(
        self, cli, corpus, tiny_encoder, tmp_path
    ):
        many = write_jsonl(tmp_path / "many.jsonl", [{"text": r["text"]} for r in reviews(600)])
        cli("init", "--encoder", tiny_encoder)
        cli("import", many)
        texts, features = [Sentence.of(r["text"]) for r in reviews(600)], []
        for options in (["--executor", "ray"], ["--jobs", 1]):
            assert cli("encode", *options, "--json")["encoded"] == 600
            cache = (tmp_path / "project" / ".cache").rename(tmp_path / f"cache{len(features)}")
            features.append(np.vstack(features_of(texts, Encoder(tiny_encoder), cache=cache)))
        np.testing.assert_array_equal(*features)
        cli("import", corpus["gold"])
        cli("train", "--no-self-training", "--epochs", 8)
        far = cli("predict", many, "--executor", "ray")
        assert far == cli("predict", many, "--jobs", 1)
        assert far.count("\n") == 600
        assert '"label": "positive"' in far
