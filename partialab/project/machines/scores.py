"""Each machine's answers, cost and score against people, beside the tagger's."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection

from partialab.labels.annotation import Span, Stretch, first_labels
from partialab.labels.metrics import Gold, score_against
from partialab.labels.schema import Label
from partialab.labels.sentence import Vote
from partialab.project.loop.pricing import pricing
from partialab.project.machines.catalogue import full_labels
from partialab.project.machines.money import money
from partialab.project.models.evaluation import AS_STORED, stored_gold
from partialab.project.models.saved import last_training
from partialab.project.results import Result
from partialab.project.workspace import Workspace
from partialab.store import corpus, votes
from partialab.store.label_types import LateTypes
from partialab.units import counted, split_name

Json = Mapping[str, Any]

LABELS = "labels"
"""The name of the scoring set when there is none, and people's trainable labels stand in."""

_MOST_LABELS = 2000
_FEWEST_SPANS = 20


@dataclass(frozen=True)
class MachineSummary:
    """A machine, and the score of the majority vote of its runs, if it has one."""

    name: str
    kind: str
    options: dict[str, Any]
    runs: int = 0
    answered: int = 0
    """The sentences for which at least one run gave a usable answer."""

    failed: int = 0
    """The answers that could not be used in full, as ``failures`` lists."""

    failures: dict[str, int] = field(default_factory=dict)
    spent: float = 0.0
    price_per_thousand: float | None = None
    """What 1,000 sentences have cost, if a price is known."""

    f1: float | None = None
    f1_interval: list[float] | None = None
    scored_on: str | None = None
    scored: int = 0
    """How many sentences were scored."""

    unscored: int = 0
    """The rest of the scoring set, for which it has no usable answer."""

    gold_spans: int = 0
    facets: list[str] = field(default_factory=list)
    """The facets that were scored."""

    all_facets: bool = True
    """Whether those are all that the gold labels have."""

    boundaries_only: bool = False
    reliability: dict[str, float] = field(default_factory=dict)
    """Each run's weight at the last training, from about 0 (ignored) to 1 (trusted)."""


@dataclass(frozen=True)
class MachineList(Result):
    """The machines, the ``tagger``'s score, people's time, and ``advice`` on which to use."""

    machines: list[MachineSummary]
    scored_on: str | None
    tagger: dict[str, Any] | None
    people_seconds: float
    advice: list[str]


def machine_list(space: Workspace) -> MachineList:
    """Compare the machines with each other and with the tagger, without loading a model."""
    last, fresh = last_training(space)
    model = {**last.summary, "stale": not fresh} if last else None
    found, tagger = summaries(space, model, or_labels=True), tagger_score(model)
    scored_on = next((each.scored_on for each in found if each.scored_on), None)
    return MachineList(found, scored_on, tagger, pricing(space).seconds, advice(found, tagger))


def tagger_score(model: Json | None) -> dict[str, Any] | None:
    """What a comparison needs of a training's summary. None if its spans were not scored."""
    if not (model and (scores := model["scores"]) and scores["support"]):
        return None
    shown = {key: scores[key] for key in ("f1", "f1_interval", "sentences")}
    return shown | {"scored_on": model["scored_on"], "stale": model["stale"]}


def summaries(
    space: Workspace, model: Json | None, *, or_labels: bool = False
) -> list[MachineSummary]:
    """Every machine. With ``or_labels``, people's full labels stand in for a scoring set."""
    with space.database.transaction() as connection:
        if not (machines := votes.stored_machines(connection)):
            return []
    scored_on, gold = stored_gold(space, rule=AS_STORED)
    with space.database.transaction() as connection:
        if or_labels and not gold:
            labelled = full_labels(connection, space.schema(connection), _MOST_LABELS)
            scored_on, gold = LABELS, [Gold(each, each.annotations[0]) for each in labelled]
        totals, cast = votes.totals(connection), _votes_on(connection, gold)
    weights = (model or {}).get("reliability") or ()
    return [
        MachineSummary(
            name,
            stored.kind,
            stored.options,
            **totals.get(stored.id, {}),
            **_scores(name, scored_on, gold, cast),
            reliability={w["run"]: w["weight"] for w in weights if w["machine"] == name},
        )
        for name, stored in machines.items()
    ]


def majority(runs: Sequence[Sequence[Span]]) -> list[Span]:
    """The spans that most runs mark, each with its commonest label. The first run breaks ties."""
    labels: dict[Stretch, Counter[Label]] = defaultdict(Counter)
    for spans in runs:
        for span in first_labels(spans):
            labels[span.start, span.end][span.label] += 1
    first = {(span.start, span.end) for span in runs[0]}
    return [
        Span(*place, given.most_common(1)[0][0])
        for place, given in labels.items()
        if 2 * given.total() + (place in first) > len(runs)
    ]


def _votes_on(connection: Connection, gold: Sequence[Gold]) -> list[tuple[int, Sequence[Vote]]]:
    """The usable votes on each gold text, and how far into that text their offsets start."""
    texts = [each.sentence.text for each in gold]
    ids = votes.sentence_ids(connection, {*texts, *map(str.strip, texts)})
    cast = corpus.votes_of(connection, ids.values(), LateTypes(connection), failed=False)
    stored = (text if text in ids else text.strip() for text in texts)
    pairs = zip(texts, stored, strict=True)
    return [(text.index(own), cast.get(ids.get(own, 0), ())) for text, own in pairs]


def _scores(
    name: str, scored_on: str | None, gold: Sequence[Gold], cast: list[tuple[int, Sequence[Vote]]]
) -> dict[str, Any]:
    answered, predicted = [], []
    for item, (shift, every) in zip(gold, cast, strict=True):
        own = (vote.annotation for vote in every if vote.machine == name)
        if runs := [each.spans for each in own if each.kind != "sentence"]:
            answered.append(item)
            predicted.append(
                [Span(s.start + shift, s.end + shift, s.label) for s in majority(runs)]
            )
    wanted = sorted({facet for item in answered for facet, _ in item.annotation.pairs()})
    marked = [span for spans in predicted for span in spans]
    given = {facet for span in marked for facet, _ in span.label}
    facets = [facet for facet in wanted if facet in given or not marked]
    scores = score_against(answered, predicted, facets)
    found: dict[str, Any] = {"unscored": len(gold) - len(answered)}
    if not scores.spans.gold:
        return found
    return found | {
        "f1": scores.f1,
        "f1_interval": list(scores.interval()),
        "scored_on": scored_on,
        "scored": scores.sentences - scores.untyped,
        "gold_spans": scores.spans.gold,
        "facets": facets,
        "all_facets": facets == wanted,
        "boundaries_only": bool(wanted) and not facets,
    }


def advice(machines: Sequence[MachineSummary], tagger: Json | None) -> list[str]:
    """Whether the best machine alone beats the tagger, if they were scored on the same set."""
    if tagger is None:
        return []
    rivals = [
        each
        for each in machines
        if each.scored_on == tagger["scored_on"]
        and each.all_facets
        and each.gold_spans >= _FEWEST_SPANS
    ]
    if not rivals:
        return []
    best = max(rivals, key=lambda each: each.f1 or 0)
    f1, name = best.f1 or 0, best.name
    intervals = best.f1_interval or (0, 1), tagger["f1_interval"]
    noise = math.hypot(*((high - low) / 2 for low, high in intervals))
    gap = f1 - tagger["f1"]
    figures = (
        f"F1 is {f1:.3f} for {name} and {tagger['f1']:.3f} for the tagger on the "
        f"{split_name(best.scored_on)} set"
    )
    if gap > noise:
        lines = [f"{name} alone is the better choice for now: {figures}."]
    elif gap > 0:
        lines = [
            f"{name} alone is ahead of the tagger, but the gap is within the noise: {figures}."
        ]
    elif gap >= -noise:
        lines = [f"The tagger is as good as {name}, with a gap within the noise: {figures}."]
    else:
        lines = [f"The tagger is the better choice: {figures}."]
    if best.unscored:
        lines.append(
            f"The score of {name} leaves out {counted(best.unscored, 'sentence')} for which it "
            "has no usable answer."
        )
    if best.price_per_thousand:
        price = money(best.price_per_thousand)
        lines.append(f"{name} costs about {price} for 1,000 sentences, and the tagger nothing.")
    if tagger["stale"]:
        lines.append("The tagger is out of date. Run `partialab train` for a fair comparison.")
    return lines
