"""Spans that are given by their words."""

import pytest

TEXT = "Lung cancer and cancer. Precancer is not\nCancer, said Dr  Lung."


@pytest.mark.parametrize(
    ("quotes", "expected"),
    [
        ([["cancer", "d"]], [(5, "d"), (16, "d")]),
        ([["cancer", "d"], ["Lung cancer", "l"]], [(0, "l"), (16, "d")]),
        ([["Lung", "organ"], ["Lung", "person"]], [(0, "organ"), (58, "person")]),
        ([{"quote": "Lung", "type": "person", "occurrence": 2}], [(58, "person")]),
        ([["NOT cancer", "d"], ["Dr Lung", "person"]], [(37, "d"), (54, "person")]),
    ],
)
@pytest.mark.parametrize("key", ["spans", "entities"])
def test_a_quote_marks_whole_words(load, key, quotes, expected):
    ((label,),) = (record.annotations for record in load({"text": TEXT, key: quotes}))
    assert (label.kind, label.complete) == ("full", True)
    assert [(span.start, span.label[0][1]) for span in label.spans] == expected


@pytest.mark.parametrize("key", ["spans", "entities"])
def test_a_missing_quote_never_means_no_spans(load, notes, key):
    lines = [{"text": TEXT, key: [*found, ["can", "d"]]} for found in ([], [["Lung", "d"]])]
    empty, partial = load(lines, notes=notes)
    assert (empty.annotations, partial.annotations[0].complete) == ((), False)
    assert [count for note, count in notes.items() if "'can'" in note] == [2]


def test_an_accent_may_be_a_character_of_its_own(load):
    (record,) = load({"text": "A caf\u00e9.", "spans": [["cafe\u0301", "place"]]})
    assert [(span.start, span.end) for span in record.annotations[0].spans] == [(2, 6)]
