"""Properties over arbitrary Unicode."""

import json
import os
from contextlib import suppress
from dataclasses import replace

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from partialab.errors import DataError
from partialab.formats.native.serialiser import RECORD_KEYS
from partialab.labels.annotation import KINDS, Annotation, Span
from partialab.labels.schema import make_label
from partialab.labels.sentence import Record
from tests.formats.seeing import marked

quick = settings(
    max_examples=int(os.environ.get("PARTIALAB_EXAMPLES", 50)),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
WHOLE = ["conll", "huggingface", "label-studio"]
FACETS = {"a": ["x", "y"], "b": ["é", "z"]}
characters = st.characters(codec="utf-8", exclude_characters="\0") | st.sampled_from(
    " \t\n\r#{=,\"'"
)
texts = st.text(characters, min_size=1, max_size=20).filter(str.strip)
labels = st.fixed_dictionaries(
    {}, optional={facet: st.sampled_from(types) for facet, types in FACETS.items()}
).map(make_label)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 5) | st.sampled_from(["", "x", "full", 0.5]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["start", "end", "label", "kind", "spans"]), inner)
    ),
    max_leaves=6,
)


@st.composite
def ranges(draw, text):
    """Stretches that are apart and have no whitespace at either end."""
    solid = [index for index, character in enumerate(text) if not character.isspace()]
    edges = sorted(draw(st.sets(st.sampled_from(solid), max_size=4)))
    return [(edges[i], edges[i : i + 2][-1] + 1) for i in range(0, len(edges), 2)]


@st.composite
def annotations(draw, text):
    kind = draw(st.sampled_from(KINDS))
    source = {"annotator": draw(st.none() | texts), "seconds": draw(st.none() | st.floats(0, 99))}
    source["unasked"] = draw(st.sampled_from([(), (("a", "y"),)]))
    if kind == "sentence":
        return Annotation(kind, labels=tuple(draw(st.lists(labels, unique=True))), **source)
    places = draw(ranges(text))
    outside = (places.pop(),) if places and draw(st.booleans()) else ()
    spans = tuple(Span(*place, () if kind == "segmentation" else draw(labels)) for place in places)
    return Annotation(kind, spans, outside, complete=draw(st.booleans()), **source)


@quick
@given(st.data(), texts, st.sampled_from(["jsonl", "csv"]))
def test_json_lines_and_csv_are_lossless(load, dump, data, text, format):
    said = tuple(data.draw(st.lists(annotations(text), max_size=3, unique=True)))
    record = Record(text, said, id=data.draw(st.integers() | texts), meta=data.draw(values))
    written, _ = dump([record, replace(record, split="test")], format, **FACETS)
    assert load(written, encoding="utf-8") == [record, replace(record, split="test")]


@quick
@given(st.data(), texts.filter(lambda text: "\ufeff" not in text), st.sampled_from(WHOLE))
def test_other_formats_keep_every_character_and_span(load, dump, data, text, format):
    def solid(record):
        spans = record.annotations[0].spans
        places = [(0, len(record.text)), *((span.start, span.end) for span in spans)]
        return ["".join(record.text[start:end].split()) for start, end in places]

    spans = tuple(Span(*place, make_label("x")) for place in data.draw(ranges(text)))
    record = Record(text, (Annotation("full", spans),))
    (back,) = load(dump([record], format, label=["x"])[0], encoding="utf-8")
    assert solid(back) == solid(record)


@quick
@given(st.dictionaries(st.sampled_from(sorted(RECORD_KEYS - {"text"})), values, max_size=3))
def test_any_object_is_refused_or_can_be_written(load, dump, keys):
    with suppress(DataError):
        records = load({"text": "a b c", **keys})
        assert json.loads(dump(records, label=["x", "full"])[0])["text"] == "a b c"


@quick
@given(st.data(), st.lists(texts | st.sampled_from([". A", "\n\n", "。"]), min_size=2).map("".join))
def test_a_document_keeps_its_text_and_offsets_whatever_is_said_of_its_sentences(
    load, dump, data, text
):
    text += "a"
    spans = [{"start": a, "end": b, "label": {"a": "x"}} for a, b in data.draw(ranges(text))]
    pieces = load({"text": text, "spans": spans}, sentences="split")
    assert all(text[r.offset or 0 :].startswith(r.text) for r in pieces)
    assert [c for r in pieces for c, _ in marked(r)] == [text[s["start"] : s["end"]] for s in spans]
    whole = json.loads(dump(pieces, **FACETS)[0])
    assert (whole["text"], whole["spans"]) == (text, spans)
    said = (data.draw(st.lists(annotations(r.text), max_size=2, unique=True)) for r in pieces)
    pieces = [replace(r, annotations=tuple(each)) for r, each in zip(pieces, said, strict=True)]
    assert load(dump(pieces, **FACETS)[0]) == pieces


@quick
@given(st.data(), texts, st.sampled_from([("utf-16", "utf-16-le", 2), ("bytes", "utf-8", 1)]))
def test_offsets_in_other_units_cover_the_same_text(load, data, text, unit):
    name, encoding, width = unit
    places = data.draw(ranges(text))
    spans = [[*(len(text[:edge].encode(encoding)) // width for edge in p), "x"] for p in places]
    (record,) = load({"text": text, "label": spans}, offsets=name)
    assert marked(record) == [(text[start:end], "x") for start, end in places]
