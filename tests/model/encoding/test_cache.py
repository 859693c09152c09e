"""The feature cache: its cap, what it evicts, and what a kill leaves of it."""

import os
import signal
import sqlite3
import subprocess
import sys
import zlib
from contextlib import closing

import numpy as np
import pytest

from partialab.errors import UsageError
from partialab.labels.sentence import Sentence
from partialab.model.encoding import features
from partialab.model.encoding.features import features_of


class Wide:
    """A source whose sentences take 100 kB each, and that lists what it encodes."""

    cached, revision = True, "1"

    def __init__(self, name="wide"):
        self.name, self.encoded = name, []

    def encode(self, sentences):
        self.encoded += [int(sentence.text) for sentence in sentences]
        seeds = (zlib.crc32(f"{self.name}{sentence.text}".encode()) for sentence in sentences)
        return [np.random.default_rng(seed).random((1, 50_000)).astype("f2") for seed in seeds]


@pytest.fixture
def missed(tmp_path, monkeypatch):
    """Ask a cache of 1.1 MB for numbered sentences, and give those that it lacked."""
    monkeypatch.setenv("PARTIALAB_CACHE_GB", "0.0011")
    monkeypatch.setattr(features, "_CHUNK", 1)

    def ask(numbers, name="wide"):
        source, sentences = Wide(name), [Sentence.of(str(number)) for number in numbers]
        found = features_of(sentences, source, cache=tmp_path)
        np.testing.assert_array_equal(found, Wide(name).encode(sentences))
        return source.encoded

    return ask


def size(folder):
    return sum(path.stat().st_size for path in folder.iterdir())


def test_what_was_used_longest_ago_goes_first_under_any_encoder(missed, tmp_path, caplog):
    missed(range(4))
    missed(range(5), "other")
    assert missed(range(4)) == []
    missed(range(4, 8))
    assert size(tmp_path) <= 1.1e6
    assert missed(range(8)) == []
    assert len(missed(range(5), "other")) >= 3
    assert size(tmp_path) <= 1.1e6
    assert not caplog.text


def test_work_that_outgrows_the_cap_keeps_its_first_part_and_says_so(missed, tmp_path, caplog):
    missed(range(15))
    assert caplog.text.count("Raise PARTIALAB_CACHE_GB") == 1
    assert size(tmp_path) <= 1.1e6
    assert missed(range(15)) == list(range(10, 15))


def test_what_is_evicted_leaves_no_trace(missed, tmp_path):
    missed([0])
    missed(range(1, 11))
    (path,) = tmp_path.iterdir()
    data, stored = Wide().encode([Sentence.of("0")])[0].tobytes(), path.read_bytes()
    assert not any(data[at : at + 40] in stored for at in range(0, len(data), 500))


def test_the_cache_of_an_earlier_release_is_read_and_then_shrinks(missed, tmp_path, monkeypatch):
    with monkeypatch.context() as roomy:
        roomy.setenv("PARTIALAB_CACHE_GB", "1")
        missed(range(30))
    with closing(sqlite3.connect(next(tmp_path.iterdir()))) as connection:
        connection.executescript("DROP TABLE uses; PRAGMA auto_vacuum = NONE; VACUUM")
    assert missed([3, 4, 30]) == [30]
    assert size(tmp_path) <= 1.1e6
    assert missed([3, 4, 30]) == []


def test_a_cap_of_zero_keeps_nothing_and_a_wrong_one_is_explained(missed, monkeypatch, caplog):
    monkeypatch.setenv("PARTIALAB_CACHE_GB", "0")
    assert missed([1]) == missed([1]) == [1]
    assert not caplog.text
    for wrong in ("4GB", "-1", "nan"):
        monkeypatch.setenv("PARTIALAB_CACHE_GB", wrong)
        with pytest.raises(UsageError, match="number of gigabytes"):
            missed([1])


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_kill_in_mid_write_loses_only_that_write(missed, tmp_path, caplog):
    missed(range(3))
    (path,) = tmp_path.iterdir()
    script = """
import os, signal, sqlite3, sys
connection = sqlite3.connect(sys.argv[1])
connection.execute("PRAGMA cache_size = 1")  # so that half of the write reaches the file
connection.execute("UPDATE features SET data = zeroblob(150000)")
os.kill(os.getpid(), signal.SIGKILL)
"""
    before = path.read_bytes()
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == -signal.SIGKILL
    assert path.read_bytes() != before
    assert missed(range(4)) == [3]
    assert not caplog.text


def test_an_interrupted_run_keeps_what_it_had_encoded(missed, tmp_path):
    class Interrupted(Wide):
        def encode(self, sentences):
            if len(self.encoded) == 2:
                raise KeyboardInterrupt
            return super().encode(sentences)

    with pytest.raises(KeyboardInterrupt):
        features_of([Sentence.of(str(n)) for n in range(4)], Interrupted(), cache=tmp_path)
    assert missed(range(4)) == [2, 3]
