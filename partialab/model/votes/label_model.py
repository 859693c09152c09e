"""The label model, which turns the votes on a sentence into probabilities of its tags.

It is a small linear CRF. Its inputs are the votes and the encoder's token vectors, and it is fitted
to people's labels alone. Its prior trusts the machines as far as they agree. So it starts as a
weighted vote, then learns how reliable each run is, and which words the machines get wrong.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from partialab.crf import CRF
from partialab.labels.belief import Belief
from partialab.labels.lattice import Lattice, lattice_of
from partialab.labels.schema import Schema
from partialab.labels.sentence import Sentence
from partialab.labels.tags import BEGIN, SINGLE, TagSet
from partialab.model.batches import Features, padded, sorted_batches
from partialab.model.network.inference import conditioned
from partialab.model.votes.inputs import Inputs, Panel
from partialab.model.votes.tally import STARTS

_CPU = torch.device("cpu")
# [3, 5]: the boundary tags (O, B, I, E, S) at which a span starts, ends and continues
_EDGES = torch.tensor([[0.0, 1, 0, 0, 1], [0, 0, 0, 1, 1], [0, 0, 1, 1, 0]])

# The prior's scores, in nats, for what a trusted machine says: that a span has an edge here, that
# it continues, that the machine has read this token at all, and that the span has this type.
_EDGE, _CONTINUES, _READ, _TYPE = 3.1, 2.0, -2.3, 4.2
# The scores of starting and of continuing a span where no machine says anything.
_UNVOTED = (-2.7, -2.0)
# A machine whose marks are worth less than this share of that is ignored.
_LEAST_STRENGTH = 0.3

# The tagger has learned from these same votes, so the two opinions are not simply multiplied.
_OWN_WEIGHT, _TAGGER_WEIGHT = 0.8, 0.3
_TAGGER_DOUBT = 0.13
# A term list that misses more spans than this for each one that it finds would hold a tagger back.
# A tagger of people's labels then takes over, halfway at so many further misses. That is for
# training only: questions that seek out mistakes make a good list look poor.
_MISSES_PER_HIT, _MISSES_AT_HALF = 2, 8
_LIST_WEIGHT_AT_LAST, _LIST_TAGGER_DOUBT = 0.3, 0.02
# F1 gains more from a right span than it loses by a wrong one.
_SPAN_BONUS = 0.5
# People are asked about the doubtful spans first, so the fit underrates those that remain, and the
# tagger drops a span whenever it may. Its training data gets this many nats for each voted span.
_TRAINING_BONUS = 1.0

_MOST_FITTED = 2000
_ITERATIONS = 30
_TOKENS_AT_ONCE = 16_384


class _Weights(NamedTuple):
    edges: Tensor
    types: Tensor
    """These two go with the :class:`Inputs` of the same names."""

    inside_vector: Tensor
    edge_vectors: Tensor
    type_vectors: Tensor
    confusions: Tensor
    """From each machine's vote for each type, to the score of each type."""

    type_biases: Tensor


def _excess_misses(sentence: Sentence) -> int:
    """People's spans that no machine has with the same type, less a credit for the others.

    Misses count only in complete labels, without which a tagger would mark every word.
    """
    said = {span for each in sentence.annotations for span in each.spans}
    cast = {span for vote in sentence.votes for span in vote.annotation.spans}
    complete = any(each.complete for each in sentence.annotations)
    return complete * len(said - cast) - _MISSES_PER_HIT * len(said & cast)


class LabelModel:
    """Fitted to those of the ``sentences`` that have both votes and labels by people.

    The ``features`` are used only if they are ``vectors`` of a frozen encoder.

    It is ``exhaustive`` if a trusted machine claims to mark every span, as a term list does not.
    If none does, its ``deference`` to a tagger rises from 0 to 1 as people find most spans missed.
    """

    def __init__(
        self,
        sentences: Sequence[Sentence],
        features: Sequence[Features],
        tags: TagSet,
        *,
        vectors: bool = True,
    ) -> None:
        self._tags, self._columns = tags, slice(None if vectors else 0)
        voted = {s: rows for s, rows in zip(sentences, features, strict=True) if s.votes}
        self._panel = Panel([*voted], self._vectors([*voted.values()]), tags.schema)
        self._crf = CRF(tags.size, *tags.legal()).requires_grad_(False)
        self._weights, spreads = self._prior()
        labelled = [each for each in voted if each.annotations][-_MOST_FITTED:]
        known = {s: held for s in labelled if not (held := lattice_of(s, tags)).conflict}
        if known:
            self._fit(self._inputs([*known], [voted[s] for s in known]), [*known.values()], spreads)
        strengths = zip(self._panel.machines, self._weights.edges / _EDGE, strict=False)
        self.trusted = {name for name, strength in strengths if strength >= _LEAST_STRENGTH}
        heard = (v for s in voted for v in s.votes if v.machine in self.trusted and v.stands_alone)
        self.exhaustive = any(vote.annotation.complete for vote in heard)
        listed = self.trusted and not self.exhaustive
        misses = max(0, sum(map(_excess_misses, known))) if listed else 0
        self.deference = misses / (misses + _MISSES_AT_HALF)

    def reliability(self) -> list[dict[str, Any]]:
        """Each run's ``weight``, from 0 (ignored) to 1 (as trusted as a machine is at first)."""
        panel, edges = self._panel, self._weights.edges.numpy()
        own = edges[3 * len(panel.machines) : -2]
        weights = own + panel.shares * (
            panel.member @ (edges[: len(panel.machines)] - own @ panel.member)
        )
        best = panel.member @ (panel.shares[:, None] * panel.member).max(axis=0)
        scaled = (weights / best / _EDGE).clip(0, 1).tolist()
        return [
            {"machine": machine, "run": run, "weight": round(weight, 2) * (machine in self.trusted)}
            for (machine, run), weight in zip(panel.voters, scaled, strict=True)
        ]

    def hears(self, sentence: Sentence) -> bool:
        """Whether a trusted machine has said where the sentence's spans are."""
        return any(vote.machine in self.trusted and vote.stands_alone for vote in sentence.votes)

    def beliefs(
        self,
        sentences: Sequence[Sentence],
        features: Sequence[Features],
        lattices: Sequence[Lattice],
        tagged: Sequence[Belief] | None = None,
        *,
        for_training: bool = True,
    ) -> Iterator[tuple[int, Belief]]:
        """The index and belief of each sentence that it hears, within that sentence's lattice.

        A tagger's beliefs about the same sentences, if they are given, count as further evidence.
        """
        tags = self._tags
        heard = [
            at for at, s in enumerate(sentences) if self.hears(s) and not lattices[at].conflict
        ]
        opens = _EDGES[STARTS][tags.parts[0]]
        for places in sorted_batches([len(features[at]) for at in heard]):
            batch = [heard[place] for place in places]
            sizes = [len(features[at]) for at in batch]
            inputs = self._inputs([sentences[at] for at in batch], [features[at] for at in batch])
            scores = self._boundary_scores(inputs, self._weights)[:, tags.parts[0]]
            facets = self._type_scores(inputs, self._weights)
            for facet, types in zip(facets, tags.parts[1:], strict=True):
                scores += facet[:, types - 1] * opens
            if tagged:
                marginals = torch.from_numpy(np.concatenate([tagged[at].marginals for at in batch]))
                scores = self._with_tagger(scores, marginals, for_training * self.deference)
            if for_training:
                marked = inputs.edges[:, STARTS, : len(self._panel.machines)].sum(dim=1) > 0
                scores[marked] += _TRAINING_BONUS * opens
            lengths = torch.tensor(sizes)
            scores = torch.nn.utils.rnn.pad_sequence(
                [*torch.split(scores, sizes)], batch_first=True
            )
            scores = conditioned(self._crf, scores, lengths, [lattices[at] for at in batch])
            found = self._crf.posterior(scores, lengths)
            paths = self._crf.decode(scores + _SPAN_BONUS * opens, lengths)
            for row, (at, size) in enumerate(zip(batch, sizes, strict=True)):
                yield (
                    at,
                    Belief(
                        paths[row, :size].tolist(),
                        float(found.log_probabilities[row]),
                        float(found.entropies[row]),
                        found.marginals[row, :size].numpy(),
                        tagged[at].states if tagged else np.empty((size, 0), np.float32),
                    ),
                )

    def combined(
        self,
        sentences: Sequence[Sentence],
        features: Sequence[Features],
        lattices: Sequence[Lattice],
        tagged: Sequence[Belief],
    ) -> list[Belief]:
        """A tagger's beliefs, joined with the votes where there are any."""
        found = list(tagged)
        for at, belief in self.beliefs(sentences, features, lattices, tagged, for_training=False):
            if all(mask[belief.path].any() for mask in lattices[at].required):
                found[at] = belief
        return found

    def _with_tagger(self, scores: Tensor, marginals: Tensor, deference: float) -> Tensor:
        own, other, doubt = _OWN_WEIGHT, _TAGGER_WEIGHT, _TAGGER_DOUBT
        if deference:
            own = 1 - (1 - _LIST_WEIGHT_AT_LAST) * deference
            other, doubt = deference, _LIST_TAGGER_DOUBT
        return own * scores + other * (marginals + doubt / self._tags.size).log()

    def _vectors(self, features: Sequence[Features]) -> list[Features]:
        return [rows[:, self._columns] for rows in features]

    def _inputs(self, sentences: Sequence[Sentence], features: Sequence[Features]) -> Inputs:
        return self._panel.inputs(sentences, self._vectors(features))

    def _prior(self) -> tuple[_Weights, _Weights]:
        """The mean and the standard deviation of each weight."""
        panel, types = self._panel, len(self._tags.schema.pairs())
        trust, machines = panel.trust, np.ones(len(panel.machines))
        siblings = panel.member @ panel.member.sum(axis=0)
        runs = (siblings > 1) / np.sqrt(siblings)

        def joined(*parts: Any) -> Tensor:
            return torch.tensor(np.concatenate(parts), dtype=torch.float32)

        spreads = _Weights(
            # These are narrow, or one corrected sentence would discredit a whole machine.
            edges=joined(np.tile(0.4 * machines, 3), runs / 2, [0.28, 0.28]),
            types=joined(1.5 * machines, runs),
            inside_vector=torch.full((panel.width,), 2.0),
            edge_vectors=torch.full((panel.width, 3), 1.0),
            type_vectors=torch.full((panel.width, types), 2.0),
            confusions=torch.full((types * len(machines), types), 0.7),
            type_biases=torch.full((types,), 0.7),
        )
        means = _Weights(*map(torch.zeros_like, spreads))._replace(
            edges=joined(_EDGE * trust, _CONTINUES * trust, _READ * trust, 0 * runs, _UNVOTED),
            types=joined(_TYPE * trust, 0 * runs),
        )
        return means, spreads

    def _boundary_scores(self, inputs: Inputs, weights: _Weights) -> Tensor:
        """``[tokens, 5]``"""
        lexical = weights.edge_vectors + weights.inside_vector[:, None] * torch.tensor(
            [0.5, 0.5, 0]
        )
        return (inputs.edges @ weights.edges + inputs.vectors @ lexical) @ _EDGES

    def _type_scores(self, inputs: Inputs, weights: _Weights) -> list[Tensor]:
        """For each facet, the ``[tokens, types]`` log probabilities of a span that starts there."""
        votes = inputs.types[:, :, : len(self._panel.machines)].flatten(1)
        scores = inputs.types @ weights.types + votes @ weights.confusions
        scores = scores + inputs.vectors @ weights.type_vectors + weights.type_biases
        sizes = [len(facet.types) for facet in self._tags.schema.facets]
        return [each.log_softmax(dim=1) for each in torch.split(scores, sizes, dim=1)]

    def _fit(self, inputs: Inputs, lattices: Sequence[Lattice], spreads: _Weights) -> None:
        """Find the most probable weights, given that the tags lie within the ``lattices``."""
        tags, means = self._tags, self._weights
        allowed = np.concatenate([each.allowed for each in lattices]).astype(np.float32)
        boundaries, *facets = (
            torch.from_numpy(allowed @ tags.membership(part).astype(np.float32) > 0)
            for part in range(len(tags.parts))
        )
        opening = ~boundaries[:, 0] & boundaries[:, [1 + BEGIN, 1 + SINGLE]].any(dim=1)
        typed = Inputs(*(each[opening] for each in inputs))
        sizes = [len(each.allowed) for each in lattices]
        rows = np.split(np.arange(len(allowed))[:, None], np.cumsum(sizes)[:-1])
        batches = [
            (padded([rows[at] for at in b], _CPU)[:, :, 0], torch.tensor([sizes[at] for at in b]))
            for b in sorted_batches(sizes, _TOKENS_AT_ONCE)
        ]
        crf = CRF(5, *TagSet(Schema()).legal()).requires_grad_(False)
        # In units of the prior's standard deviations, which keeps the problem well conditioned.
        shifts = [torch.zeros_like(each, requires_grad=True) for each in means]
        optimiser = torch.optim.LBFGS(
            shifts, max_iter=_ITERATIONS, tolerance_change=1e-3, line_search_fn="strong_wolfe"
        )

        def shifted() -> _Weights:
            return _Weights(*(m + s * by for m, s, by in zip(means, spreads, shifts, strict=True)))

        def loss() -> Tensor:
            optimiser.zero_grad()
            weights = shifted()
            scores = self._boundary_scores(inputs, weights)
            terms = [-shift.square().sum() / 2 for shift in shifts]
            terms += [crf(scores[at], boundaries[at], lengths).sum() for at, lengths in batches]
            for facet, right in zip(self._type_scores(typed, weights), facets, strict=True):
                terms.append(facet.masked_fill(~right[opening, 1:], -1e4).logsumexp(dim=1).sum())
            torch.autograd.backward(total := -torch.stack(terms).sum())
            return total

        optimiser.step(loss)  # type: ignore[no-untyped-call]
        self._weights = _Weights(*(each.detach() for each in shifted()))
