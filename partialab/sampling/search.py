"""Looking for spans in a pool that has few.

Nearly all of the model's uncertainty is then spread over words that are plainly in no span, so
covering it would ask about those.
"""

from collections.abc import Iterator

from partialab.labels.questions import Question
from partialab.sampling.pool import Pool

_RARE = 0.03
# A smaller pool holds too few rare spans to be worth a search.
_SMALLEST_POOL = 500


def spans_are_rare(pool: Pool) -> bool:
    """Whether the model sees a span in few of the sentences, and they can be asked in full."""
    beliefs = [c.belief for c in pool.candidates if c.belief and not c.sentence.annotations]
    rare = sum(any(each.path) for each in beliefs) < _RARE * len(beliefs)
    return rare and len(beliefs) >= _SMALLEST_POOL and "full" in pool.kinds


def search(pool: Pool) -> Iterator[Question]:
    """Full questions, first about the sentences with the word that is likeliest to be in a span."""
    likeliest = [
        (float(each.belief.marginals[:, 1:].sum(axis=1).max()), each)
        for each in pool.candidates
        if each.belief and each.available and pool.can_ask(each, "full")
    ]
    for chance, candidate in sorted(likeliest, key=lambda pair: -pair[0]):
        reason = f"spans are rare, and this has one with probability {chance:.2f}"
        yield pool.question(candidate, "full", value=chance, reason=reason)
