"""Looking at a part of the pool, on SQLite and on PostgreSQL."""

from collections import Counter

import pytest

from partialab import Project
from partialab.project.loop import holdout
from partialab.project.models import pool_sample
from partialab.store import corpus, shuffle
from partialab.store.context import contexts_of
from tests.reviews import reviews, write_jsonl

RECORDS = reviews(300)


@pytest.fixture
def connection(database_url, tmp_path):
    """Sentences 1 to 300 in documents of three: 1 to 30 labelled, and 31 to 45 also in test."""
    project = Project.create(tmp_path / "project")
    project.import_files(write_jsonl(tmp_path / "a.jsonl", RECORDS), kind="none")
    project.import_files(write_jsonl(tmp_path / "b.jsonl", RECORDS[:30]))
    project.import_files(write_jsonl(tmp_path / "c.jsonl", RECORDS[30:45]), split="test")
    with project._space.database.transaction() as connection:
        yield connection


def test_windows_wrap_around_the_unlabelled_sentences(connection):
    order = list(shuffle.window(connection, 0, 1000))
    assert sorted(order) == list(range(46, 301)) != order
    for start in (10, 200, 255, 255 * 3 + 250):
        assert list(shuffle.window(connection, start, 100)) == (order * 5)[start : start + 100]
    assert sorted(shuffle.window(connection, 200, 1000)) == sorted(order)
    assert shuffle.tail(connection, 20) == set(order[-20:])

    assert corpus.stats(connection).splits == {"pool": 300, "dev": 0, "test": 15}
    assert corpus.shared_with_scoring(connection) == 15
    around = contexts_of(connection, [100, 101, 102])
    assert [each.ids for each in around.values()] == [(None, 101), (100, 102), (101, None)]
    assert around[101].texts == (RECORDS[99]["text"], RECORDS[101]["text"])


def test_samples_are_bounded_by_their_text_and_documents_are_held_out_whole(
    connection, monkeypatch
):
    monkeypatch.setattr(pool_sample, "_CHARACTERS", 4000)
    monkeypatch.setattr(pool_sample, "_FIRST_CHARACTERS", 1000)
    samples = [pool_sample.first_sample(connection, seconds) for seconds in (1, 40)]
    samples.append(pool_sample.unlabelled_sample(connection))
    for sample, most in zip(samples, (1000, 2400, 4000), strict=True):
        lengths = [len(RECORDS[key - 1]["text"]) for key in sample]
        assert most <= sum(lengths) < most + max(lengths)
    assert set(samples[0]) < set(samples[1]) < set(samples[2])

    monkeypatch.setattr(holdout, "_LOOKED_AT", 90)
    held = holdout.draw(connection, [])
    assert list(Counter(RECORDS[key - 1]["document"] for key in held).values()) == [3] * 6
    assert min(held) > 45
