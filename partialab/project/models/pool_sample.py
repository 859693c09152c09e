"""The part of a large pool that one round looks at."""

from collections.abc import Iterable
from itertools import accumulate

from sqlalchemy import Connection

from partialab.store import queues, shuffle

SENTENCES = 3000
# Encoding takes time and memory by the word, so a window on long sentences holds fewer.
_CHARACTERS = 200 * SENTENCES
_SHIFT_PER_QUESTION = 8
VOTED = 10_000
"""The most sentences with votes alone that a tagger is trained on."""

# With no model, questions only have to be representative, and a smaller sample finds those as well.
_FIRST_CHARACTERS = 80_000
# Several times what anyone reads, so that a large budget still has a choice.
_CHARACTERS_PER_SECOND = 60


def unlabelled_sample(connection: Connection) -> list[int]:
    """At most ``SENTENCES`` unlabelled, trainable sentences.

    The sample is a window on a fixed shuffle that slides as questions are asked, so each round
    sees new text while most of what it sees is already encoded.
    """
    return sorted(_sample(connection))


def shuffled_sample(connection: Connection) -> list[int]:
    """The same sample, in random order."""
    return [*_sample(connection)]


def voted_sample(connection: Connection, *, for_questions: bool = False) -> list[int]:
    """Sentences with votes and no labels: a fixed sample to train on, or a window to ask about."""
    shift = _SHIFT_PER_QUESTION * queues.count_asked(connection) * for_questions
    count = SENTENCES if for_questions else VOTED
    window = shuffle.window(connection, shift, count, voted=True)
    return sorted(_first(window.items(), count * _CHARACTERS / SENTENCES))


def first_sample(connection: Connection, seconds: float) -> list[int]:
    """As much of that sample as it takes to choose ``seconds`` of questions without a model.

    It is the part that stays in the window longest, so that little is encoded for one use.
    """
    most = max(_FIRST_CHARACTERS, _CHARACTERS_PER_SECOND * seconds)
    return sorted(_first(reversed(_sample(connection).items()), most))


def _sample(connection: Connection) -> dict[int, int]:
    shift = _SHIFT_PER_QUESTION * queues.count_asked(connection)
    return _first(shuffle.window(connection, shift, SENTENCES).items(), _CHARACTERS)


def _first(lengths: Iterable[tuple[int, int]], characters: float) -> dict[int, int]:
    """The sentences that begin within so many ``characters``."""
    found = dict(lengths)
    starts = zip(found.items(), accumulate(found.values(), initial=0), strict=False)
    return dict(item for item, start in starts if start < characters)
