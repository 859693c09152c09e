"""Scoring a tagger on a file, or on the sentences that the project keeps out of training."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from partialab.errors import PartialabError, UsageError
from partialab.formats.labelled import read_relabelled
from partialab.labels.gold import Gold, gold_of, score_against
from partialab.labels.metrics import Scores
from partialab.labels.relabelling import Relabelling
from partialab.labels.schema import UNNAMED
from partialab.project.workspace import Workspace
from partialab.store import corpus

if TYPE_CHECKING:
    from partialab.model.tagger import Tagger


def stored_gold(space: Workspace) -> tuple[str | None, list[Gold]]:
    """The test split, else the dev split, else the held-out sample, with its name."""
    with space.database.transaction() as connection:
        schema = space.schema(connection)
        for name, records in (
            ("test", corpus.records(connection, schema, "test")),
            ("dev", corpus.records(connection, schema, "dev")),
            ("holdout", corpus.holdout_records(connection, schema)),
        ):
            labelled = [record for record in records if record.annotations]
            if gold := gold_of(labelled, schema):
                if len(gold) < len(labelled):
                    space.progress.warn(
                        f"{len(labelled) - len(gold)} {name} sentences are not scored: their "
                        "labels are partial, or contradict each other."
                    )
                return name, gold
    return None, []


def score_on_best(space: Workspace, tagger: Tagger) -> tuple[str | None, Scores | None]:
    """Scores on :func:`stored_gold`, with its name. None twice if there is none."""
    name, gold = stored_gold(space)
    return name, score_gold(space, tagger, gold) if gold else None


def evaluate(
    space: Workspace,
    tagger: Tagger,
    file: str | Path | None,
    facets: Sequence[str] | None,
    format: str | None,
) -> Scores:
    """Scores on ``file`` as it is, with every repeat counted, or else on :func:`stored_gold`."""
    names = tagger.schema.names
    if names != (UNNAMED,) and (unknown := [name for name in facets or () if name not in names]):
        raise UsageError(f"The model has no facet {unknown[0]!r}. It has: {', '.join(names)}.")
    if file is None:
        name, gold = stored_gold(space)
        if not gold:
            raise PartialabError(
                "There is nothing to score on. Name a labelled file, import one with --split "
                "test, or answer the full questions of `partialab annotate`."
            )
        if name != "test":
            space.progress.note(f"There is no labelled test split, so the {name} set is scored.")
    else:
        relabelling = Relabelling(tagger.schema, facets)
        records = list(read_relabelled(file, relabelling.apply, format=format))
        relabelling.check_facets()
        gold = gold_of(records, tagger.schema)
        if not gold:
            raise PartialabError(f"{file} has no sentence with all its spans marked, to score on.")
        if len(gold) < len(records):
            space.progress.warn(f"{len(records) - len(gold)} sentences lack full labels to score.")
    if any(item.annotation.kind == "type" for item in gold):
        space.progress.warn("Type-only labels have no boundaries, so the scores are approximate.")
    scores = score_gold(space, tagger, gold, None if names == (UNNAMED,) else facets)
    if scores.untyped:
        space.progress.warn(
            f"{scores.untyped} sentences lack types, and count for boundaries only."
        )
    return scores


def score_gold(
    space: Workspace, tagger: Tagger, gold: Sequence[Gold], facets: Sequence[str] | None = None
) -> Scores:
    """Score on ``facets``: by default those that both the model and the gold labels have."""
    if facets is None:
        held = {facet for item in gold for facet, _ in item.annotation.pairs()}
        learned = tagger.labelled_facets or tagger.schema.names
        facets = [name for name in learned if name in held]
        if held and learned and not facets:
            space.progress.warn(
                f"The gold labels have the facets {', '.join(sorted(held))}, and the model "
                f"{', '.join(learned)}. With none in common, only the boundaries can be scored."
            )
        # Spans without types must not pass for spans with the right ones.
        facets = facets or learned
    cache = space.cache if space.cache.is_dir() else None
    predictions = tagger.tag([item.sentence for item in gold], cache=cache, progress=space.progress)
    return score_against(gold, (prediction.spans for prediction in predictions), facets)
