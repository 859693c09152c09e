"""What an audit says about the guesses in an export, and which of them are good enough to keep."""

from __future__ import annotations

import math
from dataclasses import asdict
from statistics import fmean
from typing import TYPE_CHECKING, Any

from partialab.errors import PartialabError, UsageError
from partialab.labels.tokenizers import tokenizing
from partialab.project.loop.audit import measured
from partialab.project.loop.pricing import pricing, timing_of
from partialab.project.workspace import Workspace

if TYPE_CHECKING:
    from partialab.model.tagger import Tagger

AUDITED_SPLITS = (None, "pool", "train")


def check_precision(min_precision: float | None, split: str | None, *, complete: bool) -> None:
    """Refuse a bound that is no share, or that has no guesses to apply to."""
    if min_precision is not None and not 0 < min_precision < 1:
        raise UsageError(f"Invalid precision {min_precision:g}. Give a fraction such as 0.95.")
    if min_precision is not None and not complete:
        raise UsageError("--min-precision chooses among guesses, so it needs --complete.")
    if min_precision is not None and split not in AUDITED_SPLITS:
        raise UsageError(f"An audit measures the pool, so --min-precision cannot apply to {split}.")


def quality_of(
    space: Workspace, tagger: Tagger | None, min_precision: float | None
) -> tuple[float | None, dict[str, Any]]:
    """The score that a guess needs, if any, and the quality of those that have it, for JSON."""
    if tagger is None:
        return None, {}
    with tokenizing(tagger.tokenizer):
        audit = measured(space, tagger)
    if audit is None and min_precision is not None:
        raise PartialabError(
            "--min-precision needs people's answers about a random sample of the guesses. Run "
            "`partialab audit`, answer its questions, and fetch them with `partialab pull`."
        )
    if audit is None:
        return None, {}
    threshold = None if min_precision is None else audit.threshold(min_precision)
    shares = {"precision": audit.precision(threshold or 0), "recall": audit.recall(threshold or 0)}
    values: dict[str, Any] = {name: each and asdict(each) for name, each in shares.items()}
    values["audited"] = audit.sentences
    if min_precision is None or threshold is None:
        return None, values
    values["threshold"] = threshold if threshold < math.inf else None
    ahead = audit.outlook(min_precision, threshold)
    minutes = ahead and math.ceil(ahead.sentences * _seconds_each(space) / 60)
    return threshold, values | {"more_minutes": minutes, "more_share": ahead and ahead.share}


def _seconds_each(space: Workspace) -> float:
    prices, facets = pricing(space), len(space.schema().facets)
    timings = (timing_of(each, facets) for each in prices.answers if each.asked.purpose == "audit")
    return fmean(each.working_seconds(prices.learned) for each in timings if each)
