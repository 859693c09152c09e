"""The rows of a Parquet file as JSON Lines, so that every reader of records can read them."""

import io
import json
from typing import Any, BinaryIO

from partialab.errors import DataError
from partialab.formats.inputs import json_value
from partialab.formats.limits import MAX_JSON_FILE, max_unpacked
from partialab.formats.options import Reading


def as_json_lines(raw: BinaryIO, name: str, options: Reading) -> bytes:
    """A line for each row. Hugging Face's class numbers get their names, unless the user has."""
    from pyarrow import ArrowException, parquet

    limit, lines = min(max_unpacked(raw.seek(0, io.SEEK_END)), MAX_JSON_FILE), io.BytesIO()
    try:
        file = parquet.ParquetFile(raw)
        about = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
        features = {} if options.tag_names else about.get("info", {}).get("features")
        size = sum(file.metadata.row_group(i).total_byte_size for i in range(file.num_row_groups))
        rows = (row for batch in file.iter_batches(batch_size=64) for row in batch.to_pylist())
        while max(size, lines.tell()) <= limit:
            if (row := next(rows, None)) is None:
                return lines.getvalue()
            line = json.dumps(json_value(_named(row, features)), ensure_ascii=False)
            lines.write(line.encode() + b"\n")
    except (ArrowException, OSError, ValueError) as error:
        raise DataError(name, None, "the Parquet file is damaged; copy it again") from error
    cause = f"the file unpacks to more than the limit of {limit:,} bytes; save it as JSON Lines"
    raise DataError(name, None, cause)


def _named(value: Any, feature: Any) -> Any:
    """The value with the name of each ``ClassLabel``. A negative one is a mask, and so missing."""
    feature = feature[0] if isinstance(feature, list) else feature or {}
    while "_type" in feature and "feature" in feature:  # a Sequence, a List or a LargeList
        feature = feature["feature"]
    if isinstance(value, list):
        return [_named(each, feature) for each in value]
    if isinstance(value, dict):
        return {key: _named(each, feature.get(key)) for key, each in value.items()}
    if type(value) is int and value < len(names := feature.get("names") or ()) and names:
        return names[value] if value >= 0 else None
    return None if isinstance(value, bytes) else value
