"""Where a project that splits its texts puts the ends of sentences."""

import textwrap

import pytest

from partialab.labels.segmenter import ranges

SENTENCES = [
    "Then we met Mira Holt in Oslo, and I told Anna Berg about New York City.",
    "The European Central Bank said on Monday that Peter Lund would stay.",
    "It rained.",
]
UNFINISHED = "I called on Monday about my order from New"


def split(text):
    return [" ".join(text[start:end].split()) for start, end in ranges(text, "split")]


@pytest.mark.parametrize("width", range(14, 90, 3))
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_hard_wrapped_line_ends_no_sentence(width, ending):
    assert split(ending.join(textwrap.wrap(" ".join(SENTENCES), width))) == SENTENCES


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"Our trip\n{SENTENCES[0]}", ["Our trip", SENTENCES[0]]),
        ("Good soup\nBad tea\nNo cake", ["Good soup", "Bad tea", "No cake"]),
        ("1. Boil it.\n2. Eat it! :)", ["1. Boil it.", "2. Eat it! :)"]),
        ("it was hot. we left.", ["it was hot.", "we left."]),
        (f"{UNFINISHED}\nYork", [f"{UNFINISHED} York"]),
        (" \n", []),
    ],
)
def test_titles_lists_and_lower_case(text, expected):
    assert split(text) == expected
