"""Damaged copies of a file in each format are read soundly or refused cleanly.

PARTIALAB_EXAMPLES sets the number of copies of each, for a longer run.
"""

import gzip
import io
import json
import os
import random
import re

import pytest

from partialab.errors import DataError
from partialab.formats import write
from partialab.formats.registry import READERS, WRITERS
from partialab.labels.schema import Schema
from tests.formats import test_label_studio as studio
from tests.formats.readers.test_semeval import REVIEWS
from tests.formats.readers.test_tools import SHAPES
from tests.formats.tables.test_tables import ROWS, TOKENS, table, workbook

MARK = studio.SOUP | {"labels": ["good"]}
RESULT = [studio.entry("a", MARK), studio.entry("b", studio.SOUP, choices=["x"])]
PARTS = [{"start": 0, "end": 2, "annotations": [{"labels": ["x"]}]}, {"start": 3, "end": 5}]
NATIVE = {"text": "ab cd", "kind": "spans", "spans": [], "outside": [[0, 2]], "sentences": PARTS}
SEEDS = {
    **{name: "\n".join([json.dumps(shape)] * 2) for name, shape in SHAPES.items()},
    "document": json.dumps([NATIVE], indent=1),
    "label studio": json.dumps([studio.task(RESULT, [studio.entry("c", choices=["y"])])]),
    "json min": studio.flat("json", {"mood": [MARK, MARK], "topic": ["a", "b"]}, {}),
    "studio csv": studio.flat("csv", {"mood": [MARK], "types": {"choices": ["a"]}}, {}),
    "conll": "-DOCSTART- O O\n\n# id = 1\nAnn NN B-X\nLee NN I-X|U-Y\nran VB O\n\nSo RB O\n",
    "token labels": "word\tlabel\nHe\t0\ngo\t1\n\nOk\t0\n",
    "phrases": "7\t1\t0\t1\tpositive\tSo good but late\n" * 9,
    "brat": "T1\tFood 4 8\tsoup\nT2\tFood 0 3;9 12\tThe was\nA1\tMood T1 good\n",
    "semeval": REVIEWS,
    "sentences": table(ROWS),
    "tokens": table(TOKENS),
    "span rows": "text,term,from,to,label\nTea and jam,Tea,0,3,a\nTea and jam,jam,8,11,b\n",
    "own csv": 'id,text,kind,spans,extra\n1,Tea,full,"[{""start"":0,""end"":3}]",{}\n',
    "xlsx": workbook(A=ROWS),
    "gzip": gzip.compress(table(ROWS).encode(), mtime=0),
}
PIECES = [
    *"\"',;\t\n\r {}[]<>#-|\0\ufeff\xa0\x1f😀",
    "\n\n",
    "O",
    "B-",
    "99",
    "\\ud800",
    "sep=",
    "text",
]
VALUES = [
    "null",
    "true",
    "-1",
    "1.5",
    "1" + "0" * 30,
    '""',
    '" "',
    '"a"',
    "[]",
    "{}",
    "[[]]",
    "[{}]",
]
ATOM = re.compile(r'"[^"]*"(?!:)|-?\d+|\[[^][]*\]|\{[^{}]*\}')
OPTIONS = [
    *[{}] * 12,
    *({"format": name} for name in READERS.built_in()),
    *({"offsets": "utf-16"}, {"sentences": "split"}, {"default_label": "a"}),
    *({"text_column": "2"}, {"label_columns": ["1"]}, {"id_column": "1"}),
]


def damaged(seed, rng):
    if isinstance(seed, bytes) or rng.random() < 0.1:
        content = bytearray(seed if isinstance(seed, bytes) else seed.encode())
        content[rng.randrange(len(content))] = rng.randrange(256)
        return bytes(content)
    for _ in range(rng.randint(1, 3)):
        atoms = [m.span() for start in range(len(seed)) if (m := ATOM.match(seed, start))]
        if atoms and rng.random() < 0.6:
            (start, end), new = rng.choice(atoms), rng.choice(VALUES)
        else:
            start, new = rng.randint(0, len(seed)), rng.choice([*PIECES, "", "", ""])
            end = start + rng.choice([0, 0, 1, 5, 30, len(seed)])
        seed = seed[:start] + new + seed[end:]
    return seed


@pytest.mark.parametrize("name", SEEDS)
def test_a_damaged_file_is_read_soundly_or_refused(load, tmp_path, name):
    rng, read = random.Random(name), 0
    (tmp_path / "a.txt").write_text("The soup was great.")
    for _ in range(int(os.environ.get("PARTIALAB_EXAMPLES", 30))):
        content, options = damaged(SEEDS[name], rng), rng.choice(OPTIONS)
        file = "a.ann" if name == "brat" else rng.choice(["b", "b", "b.csv"])
        try:
            records = load(content, file, on_bad=lambda error: None, **options)
        except DataError as error:
            assert ";" in error.cause, (content, options)  # the fix follows the cause
            continue
        except Exception as error:
            raise AssertionError((content, file, options)) from error
        read += 1
        said = [(record, each) for record in records for each in record.annotations]
        assert all(record.text.strip() for record in records), content
        assert not any(each.fault(record.text) for record, each in said), content
        schema = Schema().extended(pair for _, each in said for pair in each.pairs())
        for format in WRITERS.built_in():
            write(records, stream := io.StringIO(), schema=schema, format=format)
            assert b"\0" not in stream.getvalue().encode(), content
    assert read or name in ("xlsx", "gzip")
