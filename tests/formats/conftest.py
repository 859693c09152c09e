import io
import json
from collections import Counter

import pytest

from partialab.formats import read, write
from partialab.labels.schema import Schema


@pytest.fixture
def load(tmp_path):
    """Read text, bytes, or objects (one a line) as a file of the given name."""

    def load(content, name="input", **options):
        if isinstance(content, dict):
            content = [content]
        if isinstance(content, list):
            content = "".join(json.dumps(item) + "\n" for item in content)
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read(path, **options))

    return load


@pytest.fixture
def dump():
    """What is written for some records, and what is left out."""

    def dump(records, format="jsonl", **facets):
        stream = io.StringIO()
        left_out = write(records, stream, schema=Schema.of(facets), format=format)
        return stream.getvalue(), dict(left_out)

    return dump


@pytest.fixture
def notes():
    return Counter()
