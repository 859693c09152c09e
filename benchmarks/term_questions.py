"""What term questions do for `--goal labels`: the F1 of the pool's own labels after 30 minutes.

python -m benchmarks.term_questions --data DIR [--seeds 3] [CORPUS...]
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from benchmarks import corpora
from benchmarks.savings import first_rounds
from benchmarks.trials import arguments, mean_and_margin, print_header, print_row
from partialab.labels.questions import QUESTION_KINDS
from partialab.model.device import one_thread
from partialab.simulation.replay import Replay
from partialab.simulation.task import Task

if __name__ == "__main__":
    parser = arguments(__doc__, seeds=3)
    parser.add_argument("names", nargs="*", metavar="CORPUS", default=["bc5cdr", "memd"])
    options = parser.parse_args()
    print_header("Corpus", "Without term questions", "With them", "Change")
    for name in options.names:
        task = Task.of(corpora.load(name, options.data, tuning=True).train, None)
        text, run = first_rounds(name, task, 3)
        scores = np.zeros((2, options.seeds))
        for row, kinds in enumerate((None, QUESTION_KINDS)):
            for seed in range(options.seeds):
                own = replace(run, seed=seed, questions=kinds, goal="labels")
                with one_thread():
                    scores[row, seed] = list(Replay(task, text, own, "auto").rounds())[-1].f1
        print_row(name, *map(mean_and_margin, (*scores, scores[1] - scores[0])))
