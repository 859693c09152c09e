"""What the readers of tokens advise gives the right labels when it is followed."""

import json
import re
import zlib

import pytest

from partialab.errors import DataError
from partialab.formats import registry
from tests.formats.readers.test_columns import SPANS, TAGS, TEXT, WORDS, lines, with_misc
from tests.formats.readers.test_webanno import ENTITY, OPINION, tsv
from tests.formats.seeing import marked


def record(**keys):
    return json.dumps({"tokens": WORDS, **keys})


NUMBERS = "1 2 0 3 0"
TYPES = [("Ida Berg", "1"), ("Turku", "2")]
LAYERS = ["#Text=Ida tea", "1-1 0-3 Ida * PER _ _", "1-2 4-7 tea _ _ drink *"]
CHOICE = r"'([^']+)', .*(--label-column)"
# The input, the part of the message that is followed, and the spans that it must give.
CASES = {
    "outside": (lines("PER PER none LOC none") + "a\tnone\n", "--default-label '\\w+'", SPANS),
    "outside a scheme": (lines("B-PER I-PER - B-LOC -"), "--default-label -", SPANS),
    "rare outside": (lines("B-PER I-PER _ B-LOC _"), "'(_)'.*(--default-label)", SPANS),
    "numbered types": (record(tags=[1, 1, 0, 2, 0]), "--default-label 0", TYPES),
    "numbered tags": (lines("1 2 0 0 -100"), r"--tag-names [\w,-]+\w", SPANS[:1]),
    "columns": (lines(form="{word} {tag} O"), CHOICE, SPANS),
    "lists": (record(tags_a=TAGS, tags_b=["B-X"] * 5), CHOICE, SPANS),
    "keys": (with_misc("Gold={}|Other=B-X"), CHOICE, SPANS),
    "features": (tsv([ENTITY, OPINION], LAYERS), CHOICE, [("Ida", "PER")]),
    "last token": (record(ner=[[0, 1, "PER"]]), "--offsets inclusive", SPANS[:1]),
    "next token": (record(ner=[[0, 2, "PER"]]), "--offsets code-points", SPANS[:1]),
    "markup": (f"<PER>{TEXT}</PER>", "--format text", []),
}


def spans_in(export):
    records = map(json.loads, export.splitlines())
    return [
        (r["text"][s["start"] : s["end"]], s["label"]) for r in records for s in r.get("spans", ())
    ]


@pytest.mark.parametrize("name", CASES)
def test_a_flag_from_a_message(load, notes, cli, tmp_path, name):
    content, advice, spans = CASES[name]
    try:
        load(content, "a.conll" if "\t" in content else "a", notes=notes)
        said = " ".join(notes)
    except DataError as error:
        said = error.cause
    found = re.search(advice, said)
    flag = found.groups()[::-1] or found[0].replace("'", "").split()
    cli("import", next(tmp_path.glob("a*")), *flag)
    assert spans_in(cli("export")) == spans


def test_columns_that_are_separated_by_commas(load):
    content = lines(form="{word},{tag}")
    with pytest.raises(DataError) as error:
        load(content, format="conll")
    (found,) = load(content, format=re.search(r"--format (\w+)", error.value.cause)[1])
    assert len(found.annotations[0].spans) == len(SPANS)


def test_a_table_of_words_and_types_is_reached_in_two_steps(load):
    content, options = "Ida\tPER\nleft\tnone\nus\tnone\nTurku\tLOC\n", {}
    for option, advice in (("format", "--format (conll)"), ("default_label", r"label '(\w+)'")):
        with pytest.raises(DataError) as error:
            load(content, **options)
        options[option] = re.search(advice, error.value.cause)[1]
    assert marked(*load(content, **options)) == [("Ida", "PER"), ("Turku", "LOC")]


def test_no_label_is_proposed_as_outside_unless_it_is_common(load):
    with pytest.raises(DataError, match="--default-label LABEL"):
        load(lines("NNP NNP VBD NN RB"), "a.conll")


def test_a_number_without_a_name_is_not_proposed_as_outside(load):
    with pytest.raises(DataError, match="3 has no name; list every tag with --tag-names"):
        load(lines(NUMBERS), tag_names=["O", "B-PER", "I-PER"])


def test_a_docbin_needs_its_plugin(load, monkeypatch):
    monkeypatch.setattr(registry.READERS, "added", dict)
    with pytest.raises(DataError, match="pip install plugins/partialab-spacy"):
        load(zlib.compress(b"\x85\xa7version"), "train.spacy")
