"""A warm start: going on from the last round's tagger, where training afresh would take long."""

from __future__ import annotations

from pathlib import Path

from partialab.labels.tokenizers import in_force
from partialab.model.features import features_of
from partialab.model.learner import Lesson, label_facts
from partialab.model.settings import Settings
from partialab.model.tagger import Tagger
from partialab.model.training import fit
from partialab.progress import SILENT, Progress

# The largest share of the labelled sentences that a short run is trusted to learn.
_MOST_NEW = 0.25


def resume_tagger(
    earlier: Tagger,
    lesson: Lesson,
    settings: Settings,
    *,
    cache: Path | None = None,
    progress: Progress = SILENT,
) -> Tagger | None:
    """A tagger for ``lesson`` that starts from ``earlier``. None if it should start afresh.

    The caller vouches that ``earlier`` has seen nothing that may no longer be trained on.
    """
    new = len(lesson.labelled) - earlier.facts.get("sentences", 0)
    if (
        new > _MOST_NEW * len(lesson.labelled)
        or lesson.transfer
        or earlier.facts.get("transfer_sentences")
        or lesson.schema != earlier.schema
        or not settings.can_resume(earlier.teacher.settings)
    ):
        return None
    sentences = [*lesson.labelled, *(lesson.unlabelled if settings.self_training else ())]
    fitted = fit(
        lesson.schema,
        sentences,
        features_of(sentences, earlier.encoder, cache=cache, progress=progress),
        settings=settings,
        device=earlier.network.device,
        embedder=earlier.encoder.embedder,
        # The self-trained network would pass its own guesses on from round to round.
        start=earlier.teacher,
        progress=progress,
    )
    facts = earlier.facts | {
        **label_facts(lesson.labelled),
        "warm_starts": earlier.facts.get("warm_starts", 0) + 1 if fitted.resumed else 0,
    }
    return Tagger(earlier.encoder, fitted, facts, in_force())
