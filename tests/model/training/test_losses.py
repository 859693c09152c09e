"""The network's equations, and which labels reach which module."""

import itertools

import pytest
import torch

from partialab.labels.annotation import Annotation, Span, weakened
from partialab.labels.lattice import lattice_of
from partialab.labels.levels import Levels
from partialab.labels.schema import Schema, make_label
from partialab.labels.sentence import Sentence
from partialab.model.network.embedding import Projection
from partialab.model.network.inference import infer
from partialab.model.network.modular_crf import Network
from partialab.model.settings import ARCHITECTURES, Settings
from partialab.model.training.examples import Example, transfer_examples
from partialab.model.training.optimiser import batch_loss

SCHEMA = Schema.of({"category": ["food", "staff"], "polarity": ["+", "-"]})
FULL = Annotation("full", (Span(2, 3, make_label({"category": "food", "polarity": "+"})),))
FEATURES = torch.randn(1, 3, 20, generator=torch.Generator().manual_seed(0))
LENGTHS = torch.tensor([3])


def build(schema=SCHEMA, **settings):
    torch.manual_seed(0)
    settings = Settings(width=8, **settings)
    network = Network(schema, Projection(20, settings), settings).eval()
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.4)
    return network


def example_of(network, annotation, text="a b c"):
    sentence = Sentence.of(text, (annotation,))
    features, tags = FEATURES[0, : len(sentence.tokens)].numpy(), network.tags
    return Example(features, lattice_of(sentence, tags), Levels.of(sentence, tags))


def loss_of(network, annotation):
    return batch_loss(network, [example_of(network, annotation)])


def modules_reached(network, annotation):
    return reached_by(network, loss_of(network, annotation))


def reached_by(network, loss):
    loss.backward()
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


@pytest.mark.parametrize("loss", ["lattice", "masked"])
@pytest.mark.parametrize(
    ("annotation", "expected"),
    [
        (FULL.with_facets(["polarity"]), "polarity"),
        (weakened(FULL, "segmentation"), "segmentation"),
    ],
)
def test_another_task_trains_one_module_and_the_shared_embeddings(loss, annotation, expected):
    network = build(architecture="tig", loss=loss)
    sentences = [Sentence.of("a b c", (each,)) for each in (annotation, Annotation("full"))]
    examples = transfer_examples([(each, FEATURES[0].numpy()) for each in sentences], network.tags)
    assert reached_by(network, batch_loss(network, examples)) == {expected}
    assert network.embedder.linear.weight.grad.abs().max() > 0


def test_the_loss_is_the_sum_of_the_modules_losses():
    network = build(architecture="tig")
    scores = network(FEATURES, LENGTHS)
    crfs = [network.crf, *(part.crf for part in network.parts)]
    # The middle token is S with the first type of each facet.
    expected = sum(
        -crf(emissions, torch.eye(crf.num_tags).bool()[None, [0, tag, 0]], LENGTHS)
        for crf, emissions, tag in zip(
            crfs, [scores.emissions, *scores.parts], [4, 4, 1, 1], strict=True
        )
    )
    torch.testing.assert_close(loss_of(network, FULL), expected[0])


def test_without_a_crf_the_loss_is_cross_entropy_and_only_whole_spans_are_predicted():
    network = build(crf=False)
    emissions = network(FEATURES, LENGTHS).emissions[0]
    expected = torch.nn.functional.cross_entropy(
        emissions, torch.tensor([0, 4, 0]), reduction="sum"
    )
    torch.testing.assert_close(loss_of(network, FULL), expected)

    # B-E, a lone I, B then E of another label, S, and B-I-E
    tags = [1, 3, 2, 1, 7, 4, 5, 6, 7]
    network.output.register_forward_hook(lambda *_: 99.0 * torch.eye(17)[None, tags])
    (belief,) = infer(network, [torch.zeros(9, 20).numpy()])
    assert belief.path == [1, 3, 0, 0, 0, 4, 5, 6, 7]


def test_the_adversarial_loss_is_that_of_embeddings_moved_along_their_gradient():
    plain, network = build(), build(adversarial=0.05)
    shared = plain.embedder(FEATURES, LENGTHS).detach().requires_grad_()
    hook = plain.embedder.register_forward_hook(lambda *_: shared)
    first = loss_of(plain, FULL)
    (slope,) = torch.autograd.grad(first, shared)
    hook.remove()
    moved = shared + 0.05 * shared.norm() * slope / slope.norm()
    plain.embedder.register_forward_hook(lambda *_: moved)
    assert loss_of(plain, FULL) > first
    torch.testing.assert_close(loss_of(network, FULL), first + loss_of(plain, FULL))


def test_token_scores_are_the_attention_weights():
    network = build(attention=True)
    scores = network(FEATURES, LENGTHS)
    for index, column in enumerate(scores.attended.tokens[0].T):
        summary = (column / column.sum()) @ scores.states[0]
        expected = torch.sigmoid(network.attention.sentence(summary)[index])
        torch.testing.assert_close(scores.attended.sentence[0, index], expected)


@pytest.mark.parametrize("kind", ["full", "sentence"])
@pytest.mark.parametrize("weight", ["sentence", "token", "range"])
def test_the_sentence_token_and_range_losses_follow_the_paper(kind, weight):
    nothing = {"attention": True, "sentence_weight": 0, "token_weight": 0, "range_weight": 0}
    network, annotation = build(**{**nothing, f"{weight}_weight": 2}), weakened(FULL, kind)
    attended = network(FEATURES, LENGTHS).attended
    tokens, label = attended.tokens[0], torch.tensor([1.0, 0, 1, 0])
    expected = {
        "sentence": (attended.sentence[0] - label) ** 2,
        "token": (tokens - torch.outer(torch.tensor([0.0, 1, 0]), label)) ** 2 * (kind == "full"),
        "range": tokens.amin(dim=0) ** 2 + (tokens.amax(dim=0) - label) ** 2,
    }[weight]
    added = loss_of(network, annotation) - loss_of(build(**nothing), annotation)
    torch.testing.assert_close(added, 2 * expected.sum())


def test_a_batch_of_unequal_sentences_has_the_mean_of_their_losses():
    network = build(architecture="tig", attention=True)
    batch = [example_of(network, FULL), example_of(network, weakened(FULL, "sentence"), "a")]
    alone = torch.stack([batch_loss(network, [each]) for each in batch])
    torch.testing.assert_close(batch_loss(network, batch), alone.mean())
