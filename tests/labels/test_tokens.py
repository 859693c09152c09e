import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from partialab.errors import UsageError
from partialab.labels.annotation import Annotation, Span
from partialab.labels.sentence import Sentence
from partialab.labels.tokenizers import check_tokenizer, tokenizing, tokens_of
from partialab.labels.tokens import snap, tokenize


def words(text, tokens):
    return [text[start:end] for start, end in tokens]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Joe's Wi-Fi cost $3.50!!", ["Joe", "'s", "Wi", "-", "Fi", "cost", "$", "3.50", "!!"]),
        ("see https://example.org/a?b=1.", ["see", "https://example.org/a?b=1", "."]),
        ("cafe\u0301 👩‍👩‍👧 ok", ["cafe\u0301", "👩‍👩‍👧", "ok"]),
        ("Li\xadma, Os\u2060l\u200eo\u200e", ["Li\xadma", ",", "Os\u2060l\u200eo", "\u200e"]),
        ("a\u200bb", ["a", "\u200b", "b"]),
        ("北京ok", ["北", "京", "ok"]),
        ("コーヒー2杯", ["コ", "ー", "ヒ", "ー", "2", "杯"]),
        ("见https://example.org/a。好", ["见", "https://example.org/a", "。", "好"]),
    ],
)
def test_tokens(text, expected):
    assert words(text, tokenize(text)) == expected


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.text())
def test_every_visible_character_is_in_exactly_one_token(text):
    assert "".join("".join(words(text, tokenize(text))).split()) == "".join(text.split())


def test_a_span_that_cuts_a_token_splits_it():
    sentence = Sentence.of("fishcakes rule", (Annotation("full", (Span(0, 4),)),))
    assert words(sentence.text, sentence.tokens) == ["fish", "cakes", "rule"]


def test_the_default_tokenizer_splits_off_every_particle_that_fits():
    text = "Oulussa al-Quds alquds sa"
    with tokenizing("default:-ssa -SA al-"):
        assert "|".join(words(text, tokens_of(text))) == "Oulu|s|sa|al|-|Quds|al|quds|sa"
    with pytest.raises(UsageError, match="Invalid particle 'ssa'"):
        check_tokenizer("default:ssa")


def test_snapping_widens_to_tokens_and_trims_space():
    tokens = tokenize("hot  green tea")
    assert snap(tokens, 3, 12) == (5, 14)
    assert snap(tokens, 3, 5) is None
