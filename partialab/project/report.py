"""The data of a project's report: its score, its learning curve and a forecast."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from partialab.atomic import new_file
from partialab.labels.annotation import Annotation
from partialab.labels.metrics import Scores
from partialab.labels.schema import description_of
from partialab.labels.sentence import Record, Sentence
from partialab.labels.settle import gap_in, settle
from partialab.labels.tags import TagSet
from partialab.model.settings import PRESETS
from partialab.model.tagger import Tagger
from partialab.project.data.quality import quality_of
from partialab.project.loop.pricing import Pricing, pricing
from partialab.project.machines.scores import advice, tagger_score
from partialab.project.models import saved, training
from partialab.project.models.evaluation import has_spans, score_gold, stored_gold
from partialab.project.models.learner import Learner
from partialab.project.models.mistakes import find_mistakes, write_page
from partialab.project.status import Status, status
from partialab.project.workspace import Workspace
from partialab.reports.pages import project_page
from partialab.sampling.costs import Costs
from partialab.sampling.forecast import forecast
from partialab.sampling.question_types import question_type, work_done
from partialab.store import queues
from partialab.store.votes import has_votes
from partialab.units import duration, score_text

Json = dict[str, Any]

HOUR = 3600
_EARLIER = (0.125, 0.25, 0.5)
_WORTH_AN_HOUR = 0.005
_FEWEST_GOLD_SPANS = 10
# Beside votes, the first minutes of people's labels are too few to show a trend.
_FEWEST_SECONDS = 600
_UNSAVED = "A model that was trained on today's labels for this report, and not saved,"


@dataclass(frozen=True)
class Report:
    """The page's path, and the facts that it shows as JSON values."""

    report: Path
    facts: dict[str, Any]

    def as_dict(self) -> dict[str, Any]:
        """The path and the facts."""
        return {"report": str(self.report), **self.facts}


def report(space: Workspace, output: Path, device: str) -> Report:
    """Write the page. It trains a few taggers for the curve, and stores none of them."""
    scored_on, gold = stored_gold(space)
    state, prices = status(space), pricing(space)
    learner, errors = Learner(space, device, save=False), errors_page(output)
    if has_spans(gold):
        learner.update()
    points, ahead = [], None
    if learner.tagger:
        data = training.load_data(space)
        scorer = partial(score_gold, space, gold=gold, scored_on=scored_on)
        points = _curve(space, data, learner.tagger, scorer, prices.learned, device)
        ahead = _forecast(points, _cost_left(data, prices.learned))
    facts = {
        **state.as_dict(),
        "name": space.folder.resolve().name,
        **_scores(state.model, scored_on, points[-1][1].as_dict() if points else None),
        "curve": [_point(cost, scores.f1, scores) for cost, scores in points],
        "forecast": ahead,
        "delivered": _delivered(space, state, device),
        "errors_page": errors.name if errors and points else None,
        "costs": prices.learned.as_dict(),
        "timings": {
            kind: _timed(prices, kind) for kind in prices.learned.prices if prices.of_kind(kind)
        },
    }
    facts["advice"] = _advice(facts)
    stale = bool(state.model and state.model["stale"])
    tagger = tagger_score(facts | {"stale": stale and facts["saved"]})
    facts["machine_advice"] = advice(state.machines, tagger)
    if errors and learner.tagger:
        # Only the saved model's mistakes have numbers that a command can find again.
        is_saved = facts["saved"] and not stale
        shown = learner.tagger
        if is_saved and PRESETS[facts["model"]["options"]["preset"]].final:
            shown = Tagger.load(space.latest_model, device=device)  # the learner has its partner
        found = find_mistakes(space, shown, gold, scored_on)
        write_page(space, found, errors, "partialab errors" if is_saved else None)
    with new_file(output) as stream:
        stream.write(project_page(facts))
    return Report(output.absolute(), facts)


def _scores(model: Json | None, scored_on: str | None, current: Json | None) -> Json:
    """The saved ``model``'s scores, or if it has none the ``current`` ones, and what to say.

    Those are of the curve's last model, which knows every label, on today's scoring set.
    """
    today, note, more = score_text(current, scored_on), None, {}
    found = {"scored_on": scored_on, "scores": current, "saved": False}
    headline = f"{_UNSAVED} has {today}." if current else None
    final = bool(model and PRESETS[model["options"]["preset"]].final)
    recorded = score_text(model["scores"], model["scored_on"]) if model else None
    if model and current and not (final or model["stale"]):
        found["saved"], headline = True, f"The tagger has {today}."
        if model["scores"] and today != recorded:
            note = f"`partialab status` shows its score from when it was trained: {recorded}."
    elif model and model["scores"]:
        found = {"scored_on": model["scored_on"], "scores": model["scores"], "saved": True}
        headline = f"The tagger has {recorded}."
        if model["stale"]:
            newer = f" {_UNSAVED} has {today}." * bool(current)
            note = f"The tagger is out of date, so run `partialab train`.{newer}"
        elif current:
            more["model_advice"] = (
                "The tagger is the saved model of `--preset best`. The curve and the forecast are "
                f"those of the faster model that chooses the questions, which has {today}."
            )
    return {**found, **more, "headline": headline, "score_note": note}


def _forecast(points: Sequence[tuple[float, Scores]], left: float) -> Json | None:
    """The next hour, or as much of it as the text that is ``left`` lasts."""
    if len(points) < 2 or points[-1][1].spans.gold < _FEWEST_GOLD_SPANS:
        return None
    fitted = forecast([cost for cost, _ in points], [scores.f1 for _, scores in points])
    # With nothing left, the question is what an hour on new text would buy.
    seconds = min(left, HOUR) or HOUR
    costs = np.linspace(fitted.now, fitted.now + seconds, 13).tolist()
    return {
        "gain": fitted.gain(seconds),
        "f1": fitted.f1(fitted.now + seconds),
        "curve": [_point(cost, fitted.f1(cost), points[-1][1]) for cost in costs],
        "seconds": seconds,
        "needs_text": not left,
    }


def _cost_left(data: training.StoredData, costs: Costs) -> float:
    """The cost of finishing the pool's labels. Its sample is all of it, or more than an hour."""
    full, tags, total = question_type("full"), TagSet(data.schema), 0.0
    for each in (*data.labelled, *data.unlabelled):
        settled = settle(each.text, each.annotations, data.schema, each.tokens)
        if gap_in(settled, Record(each.text, each.annotations), data.schema):
            total += costs.cost("full", full.expected_work(len(each.tokens), tags, None, 0))
    return total


def errors_page(report: Path) -> Path | None:
    """Where the page of mistakes goes. A pipe or a device has no place beside it."""
    is_file = report.is_file() or not report.exists()
    return report.with_name(f"{report.stem}-errors.html") if is_file else None


def _delivered(space: Workspace, state: Status, device: str) -> dict[str, Any]:
    """Who labels the sentences of ``export --complete``, how well, and by what guidelines."""
    config, schema, tagger = space.config, space.schema(), None
    people = state.kinds["full"] + state.kinds["segmentation"] * (not schema.facets)
    with space.database.transaction() as connection:
        audited = bool(queues.audits(connection))
    if audited and state.model:
        saved.warn_if_stale(space, scoring=False)
        tagger = training.with_votes(space, Tagger.load(space.latest_model, device=device))
    return {
        "people": people,
        "both": state.sentences - people - state.kinds["none"],
        "guessed": state.kinds["none"],
        "audited": 0,
        **quality_of(space, tagger, None)[1],
        "guidelines": config.guidelines,
        "types": [(pair[1], description_of(pair, config.descriptions)) for pair in schema.pairs()],
    }


def _curve(
    space: Workspace,
    data: training.StoredData,
    tagger: Tagger,
    score: Callable[[Tagger], Scores],
    costs: Costs,
    device: str,
) -> list[tuple[float, Scores]]:
    """The cost and scores of the current tagger, and of taggers trained on earlier labels."""
    options, facets = saved.last_options(space), len(data.schema.facets)
    spent = np.cumsum([_cost(sentence, facets, costs) for sentence in data.labelled])
    with space.database.transaction() as connection:
        if has_votes(connection) and (total := float(spent.max(initial=0))) < _FEWEST_SECONDS:
            return [(total, score(tagger))]
    points = []
    for count in sorted(
        {int(np.searchsorted(spent, share * spent[-1])) for share in _EARLIER} - {0}
    ):
        later = [replace(sentence, annotations=()) for sentence in data.labelled[count:]]
        earlier = replace(
            data, labelled=data.labelled[:count], unlabelled=[*later, *data.unlabelled]
        )
        try:
            past = training.learn(space, earlier, options, device)
        except training.NothingToLearnError:
            continue
        points.append((float(spent[count - 1]), score(past)))
    return [*points, (float(spent[-1]), score(tagger))]


def _cost(sentence: Sentence, facets: int, costs: Costs) -> float:
    total = 0.0
    for annotation in sentence.annotations:
        kind = _question_behind(annotation)
        total += costs.cost(kind, work_done(kind, len(sentence.tokens), facets, annotation))
    return total


def _question_behind(annotation: Annotation) -> str:
    """The usual question that would have given a label, which may well have been imported."""
    if annotation.kind == "spans":
        return "focus"
    return "full" if annotation.kind == "type" and annotation.complete else annotation.kind


def _point(cost: float, f1: float, scores: Scores) -> dict[str, float]:
    """A point of a curve, with an interval as wide as that of ``scores``."""
    low, high = (edge - scores.f1 + f1 for edge in scores.interval())
    return {"cost": cost, "f1": f1, "low": max(low, 0), "high": min(high, 1)}


def _timed(prices: Pricing, kind: str) -> dict[str, Any]:
    timings = prices.of_kind(kind)
    usable = [timing.seconds or 0 for timing in timings if timing.usable(prices.learned)]
    return {
        "answers": len(timings),
        "timed": len(usable),
        "seconds": sum(timing.working_seconds(prices.learned) for timing in timings),
        "measured": sum(usable) / len(usable) if usable else None,
        "assumed": float(np.mean([prices.assumed.prices[kind].seconds(t.work) for t in timings])),
    }


def _advice(facts: Json) -> str:
    if not facts["curve"]:
        return (
            f"There is no {'forecast' if facts['scores'] else 'score yet'}. It needs labels to "
            "train on, and gold spans in a test split or in answers to the random full questions "
            "that `partialab annotate` includes."
        )
    if not facts["curve"][-1]["cost"]:
        return (
            "The tagger has learned from machines alone. To have people fix their mistakes, run "
            "`partialab annotate`."
        )
    if (ahead := facts["forecast"]) is None:
        return "Keep labelling: there are too few labels yet to forecast what more would buy."
    buys = f"should add about {100 * ahead['gain']:.1f} points, to F1 {ahead['f1']:.2f}."
    if ahead["needs_text"]:
        return f"No sentence is left to label. With more text, another hour of labels {buys}"
    if ahead["seconds"] < HOUR:
        return (
            f"The rest of the text takes about {duration(ahead['seconds'])} to label, which {buys} "
            "To gain more, import more text."
        )
    text = f"Another hour of labels {buys}"
    if ahead["gain"] < _WORTH_AN_HOUR:
        return f"{text} That is under half a point: stop, unless a small gain is worth an hour."
    return f"{text} Keep labelling, and stop when an hour buys under half a point."
