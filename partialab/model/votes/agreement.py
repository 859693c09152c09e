"""How far to trust machines and their runs, judging by their votes alone."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from partialab.labels.annotation import first_labels
from partialab.labels.sentence import Sentence

Voter = tuple[str, str]
"""A machine and one of its runs."""

# Agreement is estimated as if so many spans, or repeated words, had already agreed.
_ASSUMED = 20
# Above this agreement, a run is no better than another for being a closer copy.
_MOST_AGREEMENT = 0.9
_CHANCE, _CONSISTENT = 0.05, 0.25


def run_shares(sentences: Sequence[Sentence]) -> dict[Voter, float]:
    """Each run's share of its machine's vote. A run that the others contradict gets little.

    A run's error is one minus its F1 against the other runs, and its share is inversely
    proportional to the square of that.
    """
    same: Counter[tuple[Voter, Voter]] = Counter()
    total: Counter[tuple[Voter, Voter]] = Counter()
    runs: dict[str, set[Voter]] = defaultdict(set)
    for sentence in sentences:
        spans = {vote[:2]: set(first_labels(vote.annotation.spans)) for vote in sentence.votes}
        for voter in spans:
            runs[voter[0]].add(voter)
        for one, other in combinations(sorted(spans), 2):
            same[one, other] += 2 * len(spans[one] & spans[other])
            total[one, other] += len(spans[one]) + len(spans[other])
    shares: dict[Voter, float] = {}
    for voters in map(sorted, runs.values()):
        pairs = [[(min(a, b), max(a, b)) for b in voters] for a in voters]
        f1 = np.array([[(same[p] + _ASSUMED) / (total[p] + _ASSUMED) for p in r] for r in pairs])
        others, weights = 1 - np.eye(len(voters)), np.ones(len(voters))
        for _ in range(5 if len(voters) > 2 else 0):
            agreement = (f1 * others) @ weights / (others @ weights)
            weights = (1 - np.minimum(agreement, _MOST_AGREEMENT)) ** -2
        shares |= dict(zip(voters, (weights / weights.sum()).tolist(), strict=True))
    return shares


def consistency(sentences: Sequence[Sentence], machine: str) -> float:
    """From 0 to 1: whether a machine tends to mark a word again that it has marked elsewhere.

    This is Cohen's kappa between the occurrences of a word, rescaled. It exposes labels that do
    not belong to their text, even if all the runs agree and nobody has checked any.
    """
    marks: dict[str, list[float]] = defaultdict(list)
    for sentence in sentences:
        votes = [vote.annotation.spans for vote in sentence.votes if vote.machine == machine]
        for start, end in sentence.tokens if votes else ():
            inside = [any(s.start < end and start < s.end for s in spans) for spans in votes]
            marks[sentence.text[start:end].lower()].append(sum(inside) / len(inside))
    repeated = [np.array(each) for each in marks.values() if len(each) > 1]
    marked = sum(each.sum() for each in repeated)
    chance = marked / max(sum(map(len, repeated)), 1)
    again = sum(each @ (each.sum() - each) / (len(each) - 1) for each in repeated)
    kappa = (again - chance * marked + _ASSUMED * _CONSISTENT) / ((1 - chance) * marked + _ASSUMED)
    return float(np.clip((kappa - _CHANCE) / (_CONSISTENT - _CHANCE), 0, 1))
