"""Two models on the same gold labels: which is better, and where they differ."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from partialab.errors import PartialabError
from partialab.formats.inputs import Input
from partialab.labels.annotation import Span
from partialab.labels.metrics import Comparison, Gold, Scores, score
from partialab.labels.mistakes import mismatches
from partialab.labels.tokenizers import tokenizing
from partialab.project.models import evaluation, kept
from partialab.project.models.mistakes import span_json
from partialab.project.results import Result
from partialab.project.workspace import Workspace
from partialab.store import corpus
from partialab.store.history import Training

if TYPE_CHECKING:
    from pandas import DataFrame

    from partialab.model.tagger import Tagger


@dataclass(frozen=True)
class ChangedSentence:
    """A sentence in which the second model is ``better``, ``worse`` or only ``different``."""

    id: str | int | None
    text: str
    change: str
    gold: list[dict[str, Any]]
    first: list[dict[str, Any]]
    second: list[dict[str, Any]]


@dataclass(frozen=True)
class ModelComparison(Result):
    """The ``difference`` is the second model's F1 less the first's, with a paired 95% interval."""

    models: list[dict[str, Any]]
    """The ``name`` and ``f1`` of each."""

    difference: dict[str, float]
    better: str | None
    """The name of the better one, unless the difference is within the noise."""

    scored_on: str | None
    sentences: int
    changed: list[ChangedSentence]

    def to_frame(self) -> DataFrame:
        """A row for each sentence that changed."""
        import pandas

        columns = [each.name for each in fields(ChangedSentence)]
        return pandas.DataFrame(self.as_dict()["changed"], columns=columns)


def compare(
    space: Workspace, names: Sequence[str], file: Input | None, device: str, **reading: Any
) -> ModelComparison:
    """Score two kept models or folders afresh, on ``file`` or the project's scoring set."""
    from partialab.model.tagger import Tagger

    found = [_located(space, name, scored_here=file is None) for name in names]
    taggers = [Tagger.load(folder, device=device) for _, folder in found]
    with tokenizing(taggers[1].tokenizer):
        scored_on, gold = evaluation.gold_for(space, taggers[1], file, **reading)
    marked, (first, second) = _both(space, taggers, gold)
    before, after = score(first), score(second)
    low, high = after.gain_interval(before)
    changed = [
        _changed(item, old, new)
        for item, old, new in zip(marked, first, second, strict=True)
        if set(old.predicted) != set(new.predicted)
    ]
    return ModelComparison(
        [{"name": name, "f1": s.f1} for (name, _), s in zip(found, (before, after), strict=True)],
        {"value": after.f1 - before.f1, "low": low, "high": high},
        found[1][0] if low > 0 else found[0][0] if high < 0 else None,
        scored_on,
        len(marked),
        sorted(changed, key=lambda each: ("worse", "better", "different").index(each.change)),
    )


def warn_if_worse(
    space: Workspace, tagger: Tagger, scores: Scores | None, earlier: Training, device: str
) -> str | None:
    """Warn, and return the kept ``earlier`` model's name, if a new tagger is clearly worse.

    That model is scored again only if its recorded score was higher, which keeps most rounds quick.
    """
    from partialab.model.tagger import Tagger

    if not scores or scores.f1 >= (earlier.summary["scores"] or {"f1": 0})["f1"]:
        return None
    with space.database.transaction() as connection:
        if _may_know_scored_text(earlier, corpus.shared_with_scoring(connection)):
            return None
    with suppress(PartialabError):  # its encoder may be gone, and the new model is saved anyway
        old = Tagger.load(space.kept_models / earlier.name, device=device)
        _, gold = evaluation.stored_gold(space, rule=tagger.sentences, quiet=True)
        before, after = map(score, _both(space, [old, tagger], gold)[1])
        low, high = after.gain_interval(before)
        if high < 0:
            space.progress.warn(
                f"The new model is clearly worse than model {earlier.name}: F1 {after.f1:.3f} "
                f"against {before.f1:.3f} (95% interval of the change {low:+.3f} to {high:+.3f}). "
                f"Run `partialab models compare {earlier.name} latest` to see where, `partialab "
                f"review` to look for bad labels, or `partialab models use {earlier.name}`."
            )
            return earlier.name
    return None


def _located(space: Workspace, name: str, *, scored_here: bool) -> tuple[str, Path]:
    if Path(name).name != name and Path(name).is_dir():
        return name, Path(name)
    training, folder = kept.named(space, name)
    with space.database.transaction() as connection:
        if scored_here and _may_know_scored_text(training, corpus.shared_with_scoring(connection)):
            space.progress.warn(
                f"Model {training.name} may have been trained on text that is now scored."
            )
    return training.name, folder


def _may_know_scored_text(training: Training, left_out: int) -> bool:
    return bool(training.summary.get("left_out", left_out) < left_out)


def _both(
    space: Workspace, taggers: Sequence[Tagger], gold: Sequence[Gold]
) -> tuple[list[Gold], list[list[Comparison]]]:
    facets = evaluation.scored_facets(space, taggers[1], gold)
    pairs = [evaluation.span_comparisons(space, each, gold, facets) for each in taggers]
    return [item for item, _ in pairs[0]], [[item for _, item in each] for each in pairs]


def _changed(item: Gold, old: Comparison, new: Comparison) -> ChangedSentence:
    text, gain = item.sentence.text, len(mismatches(old)) - len(mismatches(new))

    def listed(spans: Iterable[Span]) -> list[dict[str, Any]]:
        return [span_json(span, text) for span in spans]

    change = "better" if gain > 0 else "worse" if gain < 0 else "different"
    return ChangedSentence(
        item.id, text, change, *map(listed, (old.gold, old.predicted, new.predicted))
    )
