"""Votes in the store, in SQLite and in PostgreSQL."""

import pytest

from partialab.labels.annotation import Annotation, Span
from partialab.labels.schema import Schema
from partialab.labels.sentence import Record, Vote
from partialab.store import corpus, history, label_types, shuffle, votes
from partialab.store.database import Database
from partialab.store.importer import Importer

SOUP, WINE, TEST = "The soups were cold.", "Good wine.", "A test sentence."
DISH = Annotation("full", (Span(4, 8, (("label", "dish"),)),))
NOTHING, SILENCE = Annotation("full"), Annotation("spans")


@pytest.fixture
def connection(database_url):
    records = [Record(SOUP), Record(WINE), Record(TEST, split="test")]
    with Database(database_url).transaction(write=True) as connection:
        Importer(connection, [], {}).add([(each, [each]) for each in records])
        label_types.add_types(connection, Schema.of({"label": ["dish"]}))
        yield connection


def test_votes_are_loaded_in_order_and_are_not_labels(connection):
    tokens = corpus.load_sentences(connection, [1])[1].tokens
    cast = {SOUP: [("2", NOTHING), ("1", DISH)], "Not stored.": [("1", NOTHING)]}
    assert votes.store_votes(connection, "llm", cast) == 2
    assert votes.store_votes(connection, "llm", cast) == 0
    assert votes.store_votes(connection, "llm", {SOUP: [("2", DISH)]}) == 1
    soup = corpus.load_sentences(connection, [1])[1]
    assert soup.votes == (Vote("llm", "1", DISH), Vote("llm", "2", DISH))
    assert (soup.tokens, soup.annotations) == (tokens, ())
    assert not corpus.has_labels(connection)


def test_only_votes_on_trainable_sentences_count(connection):
    before = history.labels_digest(connection)
    votes.store_votes(connection, "llm", {TEST: [("1", NOTHING)]})
    assert history.labels_digest(connection) == before
    votes.store_votes(connection, "llm", {WINE: [("1", SILENCE)]})
    assert not votes.has_votes(connection)
    assert not shuffle.window(connection, 3, 5, voted=True)
    digests = {before}
    for annotation in (NOTHING, DISH):
        votes.store_votes(connection, "llm", {SOUP: [("1", annotation)]})
        digests.add(history.labels_digest(connection))
    assert len(digests) == 3
    assert votes.has_votes(connection)
    assert shuffle.window(connection, 3, 5, voted=True) == {1: len(SOUP)}
    assert len(shuffle.window(connection, 0, 5)) == 2


def test_a_vote_says_nothing_about_a_type_that_came_later(connection):
    votes.store_votes(connection, "llm", {SOUP: [("1", DISH)]})
    label_types.record_arrivals(connection, Schema.of({"label": ["dish", "drink"]}))
    assert not corpus.load_sentences(connection, [1])[1].votes[0].annotation.unasked
    drink = Annotation("full", (Span(5, 9, (("label", "drink"),)),))
    votes.store_votes(connection, "llm", {WINE: [("1", drink)]})
    loaded = corpus.load_sentences(connection, [1, 2]).values()
    assert [each.votes[0].annotation.unasked for each in loaded] == [(("label", "drink"),), ()]
