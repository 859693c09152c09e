"""Spans by token index."""

import pytest

from partialab.errors import DataError
from tests.formats.seeing import marked

WORDS = ["Ida", "Berg", "left", "New", "York"]
PERSON, CITY = ("Ida Berg", "PER"), ("New York", "LOC")


def span(start, end, name, **more):
    return {"start": start, "end": end, "type": name, **more}


@pytest.mark.parametrize("text", [{}, {"text": " ".join(WORDS)}, {"sentence": " ".join(WORDS)}])
@pytest.mark.parametrize(
    ("data", "spans"),
    [
        ({"tokenized_text": WORDS, "ner": [[0, 1, "PER"], [3, 4, "LOC"]]}, [PERSON, CITY]),
        ({"tokenized_text": WORDS, "ner": [[3, 5, "LOC"]]}, [CITY]),
        ({"tokens": WORDS, "entities": [span(0, 2, "PER")], "relations": []}, [PERSON]),
        ({"tokens": WORDS, "entities": [span(0, 2, "PER"), span(3, 5, "LOC")]}, [PERSON, CITY]),
        ({"words": WORDS, "spans": [span(0, 1, "PER"), span(2, 2, "V")]}, [PERSON, ("left", "V")]),
        ({"tokens": WORDS, "mentions": [span(0, 1, "PER", text="Ida Berg")]}, [PERSON]),
        ({"tokens": WORDS, "ner": [[3, 5, "LOC"]], "pos_tags": [1, 1, 2, 1, 1]}, [CITY]),
        ({"tokens": [" ", *WORDS], "ner": [[4, 6, "LOC"]]}, [CITY]),
    ],
)
def test_the_end_is_known_from_the_spans_or_the_tool(load, notes, data, spans, text):
    (record,) = load(data | text, notes=notes)
    assert (record.text, marked(record)) == (" ".join(WORDS), spans)
    assert any("count tokens" in note for note in notes)


def test_an_end_that_could_be_either_is_not_guessed(load):
    with pytest.raises(DataError, match="nothing shows where they end"):
        load({"tokens": WORDS, "entities": [span(0, 2, "PER")]})


def test_characters_beside_tokens_stay_characters(load):
    data = {"text": " ".join(WORDS), "tokens": WORDS}
    for end, words in ((3, "Ida"), (8, "Ida Berg")):
        assert marked(*load(data | {"entities": [span(0, end, "PER")]})) == [(words, "PER")]


def test_indices_without_tokens_and_offsets_without_a_text_are_not_misread(load, notes):
    data = {"text": " ".join(WORDS), "entities": [[0, 2, "PER"], [3, 5, "LOC"]]}
    with pytest.raises(DataError, match=r'count words.*under "tokens"'):
        load(data)
    assert marked(*load(data | {"tokens": WORDS})) == [PERSON, CITY]
    assert load({"tokens": WORDS, "entities": [[0, 8, "PER"]]}, notes=notes)[0].annotations == ()
    assert ["'entities'" in note for note in notes] == [True]


def test_a_broken_line_costs_only_itself(load):
    bad = []
    content = '{"tokens": ["Ida"], "ner": [[0, 0, "PER"]]}\n{"tokens": [\n'
    assert marked(*load(content, on_bad=bad.append)) == [("Ida", "PER")]
    assert [error.line for error in bad] == [2]


def test_empty_predicted_and_misplaced_spans_are_no_labels(load):
    good, bad = {"tokenized_text": WORDS, "ner": [[0, 0, "PER"]]}, []
    items = [good, good | {"ner": []}, good | {"predicted": True}, good | {"ner": [[4, 9, "X"]]}]
    assert [len(record.annotations) for record in load(items, on_bad=bad.append)] == [1, 0, 0]
    assert [error.line for error in bad] == [4]
