"""A token classifier, as a real but tiny BERT whose tag depends only on the word piece."""

import json

import pytest
import torch
from safetensors.torch import load_file, save_file

from partialab.errors import PartialabError, UsageError
from partialab.labels.lattice import lattice_of
from partialab.labels.schema import Schema, label_name
from partialab.labels.sentence import Sentence
from partialab.labels.tags import TagSet
from partialab.machines.protocol import MACHINES, Task
from tests.machines.llm_tasks import Messages, answers

BIO = {"the": "O", "ann": "B-PER", "lee": "I-PER", "rome": "B-LOC", "##s": "B-MISC"}
TEXT = "The Ann Lee Anns, the Rome"


@pytest.fixture
def classifier(tmp_path):
    from transformers import BertConfig, BertForTokenClassification, BertTokenizer

    def make(types=(), tags=BIO, progress=None, **options):
        pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *tags]
        names = [*dict.fromkeys(tags.values())]
        sizes = {"hidden_size": 8, "num_attention_heads": 1, "max_position_embeddings": 18}
        config = BertConfig(
            vocab_size=len(pieces), num_hidden_layers=0, id2label=dict(enumerate(names)), **sizes
        )
        torch.manual_seed(0)
        model, numbers = BertForTokenClassification(config), [*map(names.index, tags.values())]
        model.bert.embeddings.word_embeddings.weight.data = torch.eye(8)[[0] * 5 + numbers]
        model.classifier.weight.data = torch.eye(8)[: len(names)]
        model.save_pretrained(tmp_path / "ner")
        vocabulary = {piece: number for number, piece in enumerate(pieces)}
        BertTokenizer(vocab=vocabulary).save_pretrained(tmp_path / "ner")
        schema = Schema.of(types if isinstance(types, dict) else {"label": types})
        task = Task(schema=schema, folder=tmp_path, device="cpu", progress=progress or Messages())
        return MACHINES["hf"]({"model": "ner", **options}, task)

    return make


def marked(answer):
    text = answer.sentence.text
    return [(text[s.start : s.end], label_name(s.label)) for s in answer.annotation.spans]


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        (BIO, ["Ann Lee", "Anns"]),
        ({"the": "O", "ann": "S-PER", "lee": "E-PER", "##s": "O"}, ["Ann", "Lee", "Anns"]),
        ({"the": "O", "ann": "PER", "lee": "PER", "##s": "O"}, ["Ann Lee Anns"]),
    ],
)
def test_each_scheme_gives_spans_of_whole_tokens(classifier, tags, expected):
    (answer,) = answers(classifier(["per"], tags), [TEXT])
    assert marked(answer) == [(words, "per") for words in expected]
    assert (answer.annotation.kind, answer.annotation.unasked) == ("full", ())


def test_long_short_and_blank_sentences_share_a_batch(classifier):
    found = answers(classifier(["PER", "LOC"]), ["the Ann Lee " * 50, "\u200b", " ", "Rome"])
    assert [*map(marked, found)] == [[("Ann Lee", "PER")] * 50, [], [], [("Rome", "LOC")]]


def test_mapped_types_are_kept_and_an_empty_one_is_a_boundary(classifier):
    machine = classifier(["person"], map={"per": "Person", "LOC": ""})
    assert machine.summary.endswith("Ignored, unless you use --map OLD=NEW: 'MISC'.")
    (answer,) = answers(machine, [TEXT])
    assert marked(answer) == [("Ann Lee", "person"), ("Anns", "person"), ("Rome", "span")]


def test_with_nothing_mapped_it_gives_boundaries_and_says_so_once(classifier):
    machine = classifier(["food"], progress=(log := Messages()))
    answer, _ = answers(machine, [TEXT]) + answers(machine)
    assert answer.annotation.kind == "segmentation"
    assert marked(answer) == [("Ann Lee", "span"), ("Anns", "span"), ("Rome", "span")]
    assert ["boundaries only" in message for message in log.said] == [True]


def test_its_silence_denies_only_the_types_that_it_knows(classifier):
    facets = {"kind": ["PER", "dish"], "polarity": ["good", "bad"]}
    (answer,) = answers(classifier(facets), ["the"])
    tags = TagSet(Schema.of(facets))
    allowed = lattice_of(Sentence.of("the", (answer.annotation,)), tags).allowed[0]
    for name, expected in (("PER", False), ("dish", True)):
        assert allowed[tags.tags_of(tags.matching((("kind", name),)))].any() == expected


@pytest.mark.parametrize(
    ("mapping", "message"),
    [({"PERSON": "person"}, "no type 'PERSON'.*'PER', 'LOC'"), ({"PER": "x"}, "PER=x.*'person'")],
)
def test_a_wrong_map_lists_the_right_names(classifier, mapping, message):
    with pytest.raises(UsageError, match=message):
        classifier(["person"], map=mapping)


def test_the_version_follows_the_map(classifier):
    versions = [classifier(["a"], map={old: "a"}).version for old in ("PER", "PER", "LOC")]
    assert versions[0] == versions[1] != versions[2]


def test_other_models_are_refused(tiny_encoder, tmp_path, classifier):
    for model, message in ((tiny_encoder, "does not tag words"), (tmp_path / "x", "be loaded")):
        with pytest.raises(PartialabError, match=message):
            MACHINES["hf"]({"model": str(model)}, Task(schema=Schema()))
    with pytest.raises(PartialabError, match="no tag O"):
        classifier(tags={"a": "NOUN", "b": "VERB"})


@pytest.mark.parametrize("fault", ["pickle", "no head", "own code"])
def test_only_whole_safetensors_weights_are_loaded(classifier, tmp_path, fault):
    machine, file = classifier(), tmp_path / "ner" / "model.safetensors"
    weights = {name: tensor.clone() for name, tensor in load_file(file).items()}
    if fault == "pickle":
        torch.save(weights, file.with_name("pytorch_model.bin"))
        file.unlink()
    elif fault == "no head":
        save_file({name: each for name, each in weights.items() if "bert" in name}, file)
    else:
        code = {"AutoConfig": "own.Config", "AutoModelForTokenClassification": "own.Model"}
        file.with_name("config.json").write_text(json.dumps({"model_type": "x", "auto_map": code}))
        file.with_name("own.py").write_text("raise SystemExit('It ran.')")
    with pytest.raises(PartialabError, match="The model ner cannot be loaded"):
        answers(machine)
