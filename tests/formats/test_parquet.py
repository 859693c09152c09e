import io
import json

import pyarrow
import pytest
from pyarrow import parquet

from partialab.errors import DataError
from partialab.formats.limits import FREE_UNPACKED
from tests.formats.seeing import marked

WORDS = ["Ida", "Berg", "left"]
NAMES = {"names": ["O", "B-PER", "I-PER"], "_type": "ClassLabel"}


def saved(rows, **features):
    table, stream = pyarrow.Table.from_pylist(rows), io.BytesIO()
    about = {"huggingface": json.dumps({"info": {"features": features}})} if features else None
    parquet.write_table(table.replace_schema_metadata(about), stream)
    return stream.getvalue()


@pytest.mark.parametrize(
    "feature",
    [*({"feature": NAMES, "_type": t} for t in ("Sequence", "List", "LargeList")), [NAMES]],
)
def test_class_numbers_get_their_names_and_masks_are_unknown(load, feature):
    rows = [{"id": "a", "tokens": WORDS, "ner_tags": tags} for tags in ([1, 2, 0], [-1] * 3)]
    tagged, masked = load(saved(rows, ner_tags=feature))
    assert (tagged.id, marked(tagged), masked.annotations) == ("a", [("Ida Berg", "PER")], ())


def test_numbers_without_names_need_them(load):
    content = saved([{"tokens": WORDS, "ner_tags": [1, 2, 0]}])
    with pytest.raises(DataError, match="--tag-names"):
        load(content)
    assert marked(*load(content, tag_names=["O", "B-X", "I-X"])) == [("Ida Berg", "X")]


def test_any_record_is_read(load):
    row = {"text": "Ida left", "entities": [{"start": 0, "end": 3, "label": 0}], "score": 0.5}
    feature = [{"label": {"names": ["PER"], "_type": "ClassLabel"}}]
    rows = [row, row | {"score": float("nan")}]
    records = load(saved(rows, entities=feature), "a.parquet", format="parquet")
    assert [marked(record) for record in records] == [[("Ida", "PER")]] * 2
    assert [record.meta for record in records] == [{"score": 0.5}, None]


def test_a_bad_row_has_its_number(load):
    with pytest.raises(DataError, match=r"a\.parquet:2: "):
        load(saved([{"text": "Tea"}, {"text": None}]), "a.parquet")


def test_damaged_and_oversized_files_are_refused(load):
    with pytest.raises(DataError, match="damaged"):
        load(saved([{"text": "Tea"}])[:-9])
    with pytest.raises(DataError, match="limit"):
        load(saved([{"text": "a" * 100_000}] * (FREE_UNPACKED // 100_000 + 1)))
