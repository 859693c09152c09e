from __future__ import annotations

import re
from xml.etree.ElementTree import fromstring

import pytest

from partialab.errors import UsageError
from partialab.labels.schema import Schema
from partialab.screens.instructions import Wording
from partialab.screens.names import NONE, UNSURE, control_name, stored_value
from partialab.screens.screen import ASIDES, screen_of
from partialab.screens.shared import shared_screen

KINDS = ("full", "segmentation", "type", "focus", "sentence", "term")
THIRTY = [f"type {number}" for number in range(30)]
TYPED_KINDS = [kind for kind in KINDS if kind != "segmentation"]


def options(kind: str, schema: Schema) -> list[dict[str, str]]:
    """The labels and choices that are shown."""
    view = fromstring(screen_of(kind, schema).config)
    for hidden in view.findall(".//View[@style='display: none']"):
        hidden.clear()
    return [node.attrib for node in view.iter() if node.tag in ("Label", "Choice")]


@pytest.mark.parametrize("kind", TYPED_KINDS)
@pytest.mark.parametrize("facets", [{"a": THIRTY}, {"a": THIRTY, "b": THIRTY}])
def test_thirty_types_each_have_their_own_key(kind, facets):
    keys = [option["hotkey"] for option in options(kind, Schema.of(facets))]
    assert len(set(keys)) == len(keys) >= 30 * len(facets)
    assert "u" not in keys


@pytest.mark.parametrize("kind", TYPED_KINDS)
def test_adding_types_moves_no_key_or_colour(kind):
    schema = Schema.of({"polarity": ["positive", "odd"], "category": ["food"]})
    grown = schema.extended([("polarity", "neutral"), ("category", "price")])
    before, after = options(kind, schema), options(kind, grown)
    assert len(after) == len(before) + 2
    assert all(option in after for option in before)


@pytest.mark.parametrize("kind", TYPED_KINDS)
def test_names_stay_text(kind):
    markup = '"/><Image value="x'
    schema = Schema.of({"$facet <i>": [markup, "$price", "a\x00b"], "b": ["c"]})
    config = screen_of(kind, schema).config
    assert set(re.findall(r"\$(\w+)", config)) <= {"text", "html", *ASIDES}
    assert "Image value" not in fromstring(config).findtext("Style")
    assert markup in [option["value"] for option in options(kind, schema)]
    assert fromstring(config).find(".//Image") is None


def test_no_type_can_pass_for_none_or_unsure():
    types = ["none", "mixed or unsure", NONE, UNSURE, "$a", "%24a"]
    stored = [o.get("alias", o["value"]) for o in options("type", Schema.of({"label": types}))]
    assert stored == [*map(stored_value, types), NONE, UNSURE]
    assert len(set(stored)) == len(stored)


def test_facets_with_similar_names_get_different_controls():
    names = {control_name(facet) for facet in ["a b", "a_b", "a-b", "a_20_b", "a.b"]}
    assert len(names) == 5
    assert all(re.fullmatch(r"\w+", name, re.ASCII) for name in names)


@pytest.mark.parametrize("kind", ["type", "sentence"])
def test_questions_about_types_need_types(kind):
    with pytest.raises(UsageError, match="need types"):
        screen_of(kind, Schema())


@pytest.mark.parametrize("name", ["", "x", "long " * 40])
def test_titles_fit_the_server_and_tell_the_kinds_apart(name):
    titles = {screen_of(kind, Schema.of({"a": ["b"]}), Wording(name)).title for kind in KINDS}
    assert len(titles) == len(KINDS)
    assert all(any(f": {kind} (" in title for title in titles) for kind in KINDS)
    assert all(3 <= len(title) <= 50 for title in titles)


@pytest.mark.parametrize("facets", [{}, {"a": ["b"], "span": ["c"]}])
def test_the_shared_config_has_each_usable_screen_and_no_name_twice(facets):
    view = fromstring(shared_screen(Schema.of(facets)).config)
    shown = [tag.get("on").rpartition(".")[2] for tag in view.iter("Repeater")]
    assert shown == [kind for kind in KINDS if facets or kind not in ("type", "sentence")]
    names = [tag.get("name") for tag in view.iter() if tag.get("name")]
    assert len(set(names)) == len(names)
    assert {tag.get("toName") for tag in view.iter()} - {None} <= set(names)


def test_a_kind_without_a_screen_is_an_error():
    with pytest.raises(UsageError, match=r"'boundary'.*full, .*plugin"):
        screen_of("boundary", Schema())
