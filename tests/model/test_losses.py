"""The network's equations, and which labels reach which module."""

import itertools

import pytest
import torch

from partialab.labels.annotation import Annotation, Span, weakened
from partialab.labels.lattice import lattice_of
from partialab.labels.schema import Schema, make_label
from partialab.labels.sentence import Sentence
from partialab.model.inference import infer
from partialab.model.losses import sentence_losses
from partialab.model.network import Network
from partialab.model.settings import ARCHITECTURES, Settings

SCHEMA = Schema.of({"category": ["food", "staff"], "polarity": ["+", "-"]})
FULL = Annotation("full", (Span(2, 3, make_label({"category": "food", "polarity": "+"})),))
FEATURES = torch.randn(1, 3, 20, generator=torch.Generator().manual_seed(0))
LENGTHS = torch.tensor([3])


def build(schema=SCHEMA, **settings):
    torch.manual_seed(0)
    network = Network(schema, 20, Settings(width=8, **settings)).eval()
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.4)
    return network


def loss_of(network, annotation):
    lattice = lattice_of(Sentence.of("a b c", (annotation,)), network.tags)
    return sentence_losses(network, network(FEATURES, LENGTHS), [lattice], LENGTHS).sum()


def modules_reached(network, annotation):
    loss_of(network, annotation).backward()
    modules = zip(["segmentation", "category", "polarity"], network.parts, strict=True)
    return {
        name
        for name, module in [*modules, ("decision", network.context)]
        if any(p.grad is not None and p.grad.abs().max() > 1e-7 for p in module.parameters())
    }


@pytest.mark.parametrize(
    ("annotation", "expected"),
    [
        (FULL, {"segmentation", "category", "polarity", "decision"}),
        (weakened(FULL, "segmentation"), {"segmentation"}),
        (weakened(FULL, "type"), {"category", "polarity"}),
        (weakened(FULL, "type").with_facets(["polarity"]), {"polarity"}),
        (FULL.with_facets(["category"]), {"segmentation", "category"}),
    ],
)
def test_under_masked_a_partial_label_trains_only_its_own_modules(annotation, expected):
    assert modules_reached(build(architecture="tig", loss="masked"), annotation) == expected


@pytest.mark.parametrize("kind", ["segmentation", "type", "sentence"])
def test_under_lattice_a_partial_label_trains_the_decision_module_too(kind):
    assert "decision" in modules_reached(build(architecture="t"), weakened(FULL, kind))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_decision_emissions_follow_the_paper(architecture):
    network = build(architecture=architecture, by_parts=False)
    scores = network(FEATURES, LENGTHS)
    inputs = [scores.states]
    if architecture in ("ti", "tig"):
        gate = torch.sigmoid(network.gate(scores.states)) if architecture == "tig" else 1
        inputs.append(gate * torch.cat(scores.parts, dim=2))
    torch.testing.assert_close(scores.emissions, network.output(torch.cat(inputs, dim=2)))
    assert [part.shape[2] for part in scores.parts] == ([] if architecture == "crf" else [5, 3, 3])


def test_padding_does_not_reach_the_emissions():
    network = build(architecture="tig")
    padded = torch.cat([FEATURES, torch.full((1, 2, 20), 9.0)], dim=1)
    found = network(padded, LENGTHS).emissions[:, :3]
    torch.testing.assert_close(found, network(FEATURES, LENGTHS).emissions)


def test_a_sentence_label_with_one_type_has_its_exact_likelihood():
    network = build(Schema.of({"label": ["a", "b"]}))
    emissions, crf = network(FEATURES, LENGTHS).emissions, network.crf
    steps, starts, ends = network.tags.legal()
    total = 0
    for path in itertools.product(range(5), repeat=3):  # O and the four tags of type a
        legal = starts[path[0]] and ends[path[2]] and steps[path[:2]] and steps[path[1:]]
        if legal and any(path):
            only = torch.nn.functional.one_hot(torch.tensor([path]), 9).bool()
            total += crf.log_likelihood(emissions, only, LENGTHS).exp().item()
    loss = loss_of(network, Annotation("sentence", labels=(make_label("a"),)))
    assert (-loss).exp().item() == pytest.approx(total, abs=2e-4)


def test_a_type_that_must_occur_is_believed_to():
    network = build(Schema.of({"label": ["a", "b"]}))
    network.output.bias.data[0] += 8
    label = Annotation("sentence", labels=(make_label("b"),))
    lattice = lattice_of(Sentence.of("a b c", (label,)), network.tags)
    features = [FEATURES[0].half().numpy()]
    (before,), (after,) = infer(network, features), infer(network, features, [lattice])
    assert before.marginals[:, 5:].sum() < 0.05
    assert 0.8 < after.marginals[:, 5:].sum() < 1.5
    assert not after.marginals[:, 1:5].any()
