import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from partialab import PartialabError, Tagger
from partialab.labels.annotation import Annotation, Span, weakened
from partialab.labels.belief import Belief
from partialab.labels.metrics import Comparison, score
from partialab.labels.schema import Schema, make_label
from partialab.labels.sentence import Sentence
from partialab.labels.tags import TagSet
from partialab.model.encoding.encoder import Encoder
from partialab.model.encoding.features import features_of
from partialab.model.network.embedding import Projection
from partialab.model.settings import ARCHITECTURES, LOSSES, Settings
from partialab.model.training.examples import likely_tags
from partialab.model.training.stages import fit
from tests.reviews import SCHEMA, reviews, sentences

SENTENCES = sentences(reviews(200))
TRAIN, TEST = SENTENCES[:140], SENTENCES[140:]


@pytest.fixture(scope="module")
def train(tiny_encoder):
    encoder = Encoder(tiny_encoder)

    def run(labelled, **changes):
        settings = Settings(**{"self_training": False, "max_steps": 100, **changes})
        features = features_of(labelled, encoder)
        fitted = fit(SCHEMA, labelled, features, settings=settings, device=torch.device("cpu"))
        return Tagger(encoder, fitted)

    return run


def f1(tagger):
    pairs = zip(TEST, tagger.predict(sentence.text for sentence in TEST), strict=True)
    return score(Comparison(gold.annotations[0].spans, guess.spans) for gold, guess in pairs).f1


def as_kind(labelled, kind):
    return [replace(s, annotations=(weakened(s.annotations[0], kind),)) for s in labelled]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.slow
def test_every_architecture_learns(train, architecture):
    assert f1(train(TRAIN, architecture=architecture)) > 0.9


def test_segmentation_and_type_labels_teach_the_whole_task_without_one_full_label(train):
    assert f1(train(as_kind(TRAIN[:70], "segmentation") + as_kind(TRAIN[70:], "type"))) > 0.85


def test_sentence_labels_teach_types_to_a_model_that_knows_boundaries(train):
    boundaries = as_kind(TRAIN[:40], "segmentation")
    assert f1(train(boundaries + as_kind(TRAIN[40:], "sentence"))) > f1(train(boundaries)) + 0.2


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("architecture", ["crf", "tig"])
def test_any_mix_of_labels_trains_to_finite_weights(train, architecture, loss):
    kinds = ["full", "segmentation", "type", "spans", "sentence"]
    mixed = [s for at, kind in enumerate(kinds) for s in as_kind(TRAIN[at:30:5], kind)]
    mixed += [replace(sentence, annotations=()) for sentence in TRAIN[30:40]]
    steps = {"epochs": 4, "self_steps": 8}
    tagger = train(mixed, architecture=architecture, loss=loss, self_training=True, **steps)
    assert all(weights.isfinite().all() for weights in tagger.network.parameters())


def test_a_seed_decides_the_weights_and_leaves_the_global_generator_alone(train):
    state = torch.get_rng_state()
    first, again, other = (
        train(TRAIN[:20], max_steps=5, seed=seed).network.embedder.linear.weight
        for seed in (1, 1, 2)
    )
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert torch.equal(state, torch.get_rng_state())


def test_a_conflict_is_named_and_left_out(train, caplog):
    spoiled = next(sentence for sentence in TRAIN if sentence.annotations[0].spans)
    spoiled = replace(spoiled, annotations=(*spoiled.annotations, Annotation("full")))
    train([spoiled, *TRAIN[20:25]], max_steps=2)
    assert spoiled.text[:30] in caplog.text
    with pytest.raises(PartialabError, match=spoiled.text[:30]):
        train([spoiled])


def test_a_saved_tagger_is_safetensors_and_json_and_predicts_the_same(train, tmp_path):
    tagger = train(TRAIN, architecture="tig", epochs=5)
    for _ in range(2):
        tagger.save(tmp_path / "model")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    files = sorted(path.name for path in (tmp_path / "model").iterdir())
    assert files == ["README.md", "encoder", "model.json", "model.safetensors"]
    texts = ["", " ", TEST[0].text, " ".join(sentence.text for sentence in TEST)]
    predictions = Tagger.load(tmp_path / "model").predict(texts)
    assert predictions == tagger.predict(texts)
    assert predictions[0].spans == ()
    assert predictions[3].spans[-1].end > 0.9 * len(texts[3])
    assert all(0 < span.score <= 1 for span in predictions[3].spans)


def test_a_failed_save_leaves_the_old_model(train, tmp_path):
    tagger = train(TRAIN[:5], max_steps=2)
    tagger.save(tmp_path / "model")
    tagger.facts["unwritable"] = object()
    with pytest.raises(TypeError):
        tagger.save(tmp_path / "model")
    assert Tagger.load(tmp_path / "model").facts == {}
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_damaged_newer_and_missing_models_are_explained(train, tmp_path):
    folder = tmp_path / "model"
    with pytest.raises(PartialabError, match="no model"):
        Tagger.load(folder)
    train(TRAIN[:5], max_steps=2).save(folder)
    description = json.loads((folder / "model.json").read_text())
    description["encoder"]["revision"] = "other weights"
    (folder / "model.json").write_text(json.dumps(description))
    shutil.rmtree(folder / "encoder")
    with pytest.raises(PartialabError, match="has changed"):
        Tagger.load(folder)
    (folder / "model.safetensors").write_bytes(b"junk")
    with pytest.raises(PartialabError, match="damaged"):
        Tagger.load(folder)
    (folder / "model.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(PartialabError, match="newer release"):
        Tagger.load(folder)


def test_self_training_rules_out_the_unlikely_and_keeps_a_span_of_unknown_type():
    tags = TagSet(Schema.of({"label": list("abcdefghij")}))
    marginals = np.zeros((3, tags.size), np.float32)
    marginals[:, 0] = [0.99, 0.5, 0.02]
    marginals[:, 4::4] = [[0.001] * 10, [0.05] * 10, [0.89] + [0.01] * 9]
    allowed = likely_tags(Belief([0, 0, 4], 0, 0, marginals, marginals), tags).allowed
    assert [np.flatnonzero(row).tolist() for row in allowed] == [[0], [0, *range(4, 41, 4)], [4]]


def test_the_teacher_is_the_network_before_self_training_and_is_saved_too(train, tmp_path):
    mixed = TRAIN[:10] + [replace(sentence, annotations=()) for sentence in TRAIN[10:40]]
    plain = train(mixed, epochs=5)
    train(mixed, epochs=5, self_training=True, self_steps=5).save(tmp_path / "model")
    loaded = Tagger.load(tmp_path / "model", device="cpu")
    assert torch.equal(loaded.teacher.embedder.linear.weight, plain.network.embedder.linear.weight)
    assert not torch.equal(
        loaded.network.embedder.linear.weight, plain.network.embedder.linear.weight
    )


def test_completing_agrees_with_every_kind_of_label(train):
    tagger = train(TRAIN, epochs=12)
    text = "the soup was great."
    bad = make_label("negative")
    labels = [
        (),
        (Annotation("segmentation", (Span(0, 8),)),),
        (Annotation("sentence", labels=(bad,)),),
        (Annotation("full"), Annotation("segmentation", (Span(0, 8),))),
    ]
    free, marked, named, torn = tagger.complete([Sentence.of(text, each) for each in labels])
    assert free.spans == torn.spans == (Span(4, 8, make_label("positive")),)
    assert [(span.start, span.end) for span in marked.spans] == [(0, 8)]
    assert named.labels == (bad,)


@pytest.mark.parametrize("labelled", [False, True])
def test_the_work_of_training_follows_the_amount_of_text(labelled):
    long = Sentence.of("汤" * 5000, [Annotation("full", ())] * labelled)
    given = [*TRAIN[:30], *(replace(each, annotations=()) for each in TRAIN[30:35]), long]
    rng, fed = np.random.default_rng(0), []
    features = [rng.normal(size=(len(each.tokens), 20)).astype(np.float16) for each in given]
    assert len(features[-1]) == 5000

    def embedder(size, settings):
        front = Projection(size, settings)
        front.register_forward_pre_hook(lambda _, inputs: fed.append(inputs[0].shape[:2].numel()))
        return front

    settings = Settings(epochs=1, self_steps=4)
    fit(SCHEMA, given, features, settings=settings, device=torch.device("cpu"), embedder=embedder)
    assert max(fed) <= 5000


def test_a_long_unlabelled_sentence_does_not_set_the_features_scale():
    given = [*TRAIN, Sentence.of("汤" * 20_000)]
    features = [np.full((len(s.tokens), 20), not s.annotations, np.float16) for s in given]
    settings = Settings(epochs=1, self_training=False)
    fitted = fit(SCHEMA, given, features, settings=settings, device=torch.device("cpu"))
    assert fitted.network.embedder.mean.max() < 0.5
