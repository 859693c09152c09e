"""The data of a project's report: its score, its learning curve and a forecast."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from partialab.atomic import new_file
from partialab.labels.annotation import Annotation
from partialab.labels.metrics import Gold, Scores
from partialab.labels.schema import description_of
from partialab.labels.sentence import Sentence
from partialab.model.tagger import Tagger
from partialab.project.data.quality import quality_of
from partialab.project.loop.pricing import Pricing, pricing
from partialab.project.machines.scores import advice, tagger_score
from partialab.project.models import saved, training
from partialab.project.models.evaluation import score_gold, stored_gold
from partialab.project.models.learner import Learner
from partialab.project.models.mistakes import find_mistakes, write_page
from partialab.project.status import Status, status
from partialab.project.workspace import Workspace
from partialab.reports.pages import project_page
from partialab.sampling.costs import Costs
from partialab.sampling.forecast import forecast
from partialab.sampling.question_types import work_done
from partialab.store import queues
from partialab.store.votes import has_votes

HOUR = 3600
_EARLIER = (0.125, 0.25, 0.5)
_WORTH_AN_HOUR = 0.005
_FEWEST_GOLD_SPANS = 10
# Beside votes, the first minutes of people's labels are too few to show a trend.
_FEWEST_SECONDS = 600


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
    state, prices = status(space, (scored_on, gold)), pricing(space)
    learner, errors = Learner(space, device, save=False), errors_page(output)
    if gold:
        learner.update()
    points = _curve(space, learner.tagger, gold, prices.learned, device) if learner.tagger else []
    curve = [_point(cost, scores.f1, scores) for cost, scores in points]
    ahead = None
    if len(points) > 1 and points[-1][1].spans.gold >= _FEWEST_GOLD_SPANS:
        fitted = forecast([cost for cost, _ in points], [scores.f1 for _, scores in points])
        costs = np.linspace(fitted.now, fitted.now + HOUR, 13).tolist()
        future = [_point(cost, fitted.f1(cost), points[-1][1]) for cost in costs]
        ahead = {"gain": fitted.gain(HOUR), "f1": fitted.f1(fitted.now + HOUR), "curve": future}
    facts = {
        **state.as_dict(),
        "name": space.folder.resolve().name,
        "scored_on": scored_on,
        "scores": points[-1][1].as_dict() if points else None,
        "curve": curve,
        "forecast": ahead,
        "delivered": _delivered(space, state, device),
        "errors_page": errors.name if errors and points else None,
        "costs": prices.learned.as_dict(),
        "timings": {
            kind: _timed(prices, kind) for kind in prices.learned.prices if prices.of_kind(kind)
        },
    }
    facts["advice"] = _advice(facts)
    last, fresh = saved.last_training(space)
    if last and fresh and saved.is_final(last) and (best := last.summary["scores"]):
        facts["model_advice"] = (
            f"The saved model of `--preset best` has F1 {best['f1']:.3f}. The other scores are "
            "those of the faster model that chooses the questions."
        )
    # The tagger that was scored here is up to date, even if the saved one is not.
    tagger = tagger_score({"scores": facts["scores"], "scored_on": scored_on, "stale": False})
    facts["machine_advice"] = advice(state.machines, tagger)
    if errors and learner.tagger:
        # Only the saved model's mistakes have numbers that a command can find again.
        is_saved = last and fresh and not saved.is_final(last)
        found = find_mistakes(space, learner.tagger, gold, scored_on)
        write_page(space, found, errors, "partialab errors" if is_saved else None)
    with new_file(output) as stream:
        stream.write(project_page(facts))
    return Report(output.absolute(), facts)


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
    space: Workspace, tagger: Tagger, gold: list[Gold], costs: Costs, device: str
) -> list[tuple[float, Scores]]:
    """The cost and scores of the current tagger, and of taggers trained on earlier labels."""
    data, options = training.load_data(space), saved.last_options(space)
    facets = len(data.schema.facets)
    spent = np.cumsum([_cost(sentence, facets, costs) for sentence in data.labelled])
    with space.database.transaction() as connection:
        if has_votes(connection) and (total := float(spent.max(initial=0))) < _FEWEST_SECONDS:
            return [(total, score_gold(space, tagger, gold))]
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
        points.append((float(spent[count - 1]), score_gold(space, past, gold)))
    return [*points, (float(spent[-1]), score_gold(space, tagger, gold))]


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


def _advice(facts: dict[str, Any]) -> str:
    if facts["scores"] is None:
        return (
            "There is no score yet. It needs labels to train on, and either a test split or "
            "answers to the random full questions that `partialab annotate` includes."
        )
    if not facts["curve"][-1]["cost"]:
        return (
            "The tagger has learned from machines alone. To have people fix their mistakes, run "
            "`partialab annotate`."
        )
    if facts["forecast"] is None:
        return "Keep labelling: there are too few labels yet to forecast what more would buy."
    gain = facts["forecast"]["gain"]
    text = (
        f"Another hour of labels should add about {100 * gain:.1f} points, "
        f"to F1 {facts['forecast']['f1']:.2f}."
    )
    if facts["kinds"]["full"] == facts["sentences"]:
        return f"{text} Every sentence is labelled in full, so that needs more text."
    if gain < _WORTH_AN_HOUR:
        return f"{text} That is under half a point: stop, unless a small gain is worth an hour."
    return f"{text} Keep labelling, and stop when an hour buys under half a point."
