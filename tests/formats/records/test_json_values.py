"""Records in a JSON document, each with its line."""

import pytest

from partialab.errors import DataError

RECORDS = '{"text": "a"},\n{"text": "b", "meta": NaN},\n{\n"text": "c ] }"\n}'


@pytest.mark.parametrize(
    "frame", ["[\nRECORDS\n]", "[\nRECORDS,\n]", '{"note": "rows", "rows": [\nRECORDS], "n": [3]}']
)
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_bad_record_has_its_line_and_can_be_skipped(load, frame, ending):
    bad = []
    records = load(frame.replace("RECORDS", RECORDS).replace("\n", ending), on_bad=bad.append)
    assert [(record.line, record.text) for record in records] == [(2, "a"), (4, "c ] }")]
    assert [(error.line, "(record 2)" in error.cause) for error in bad] == [(3, True)]


@pytest.mark.parametrize("separator", ["", ":"])
def test_records_in_a_list_need_commas(load, separator):
    with pytest.raises(DataError, match=r":3: not valid JSON \(Expecting ',' or '\]'"):
        load(f'[\n{{"text": "a"}}\n{separator}{{"text": "b"}}\n]')
