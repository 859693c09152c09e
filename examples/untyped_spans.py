"""Merge a corpus of spans without types with a few full labels.

python examples/untyped_spans.py FOLDER
"""

import sys
from pathlib import Path

import pandas

from partialab import Project

REVIEWS = Path(__file__).parent / "reviews"

reviews = pandas.read_json(REVIEWS / "train.jsonl", lines=True)
project = Project.create(sys.argv[1])
project.import_files(REVIEWS / "test.jsonl", split="test")

# The second part stands for an older corpus that marks targets and says nothing of opinions.
for name, part, kind in (
    ("30 full labels", reviews[:30], "full"),
    ("and the rest untyped", reviews[30:], "segmentation"),
):
    project.import_frame(part, kind=kind)
    project.train()
    scores = project.evaluate()
    print(f"{name}: F1 {scores.f1:.2f}, boundaries alone {scores.segmentation_f1:.2f}")

# The model supplies the missing types, and keeps every boundary that was given.
print(project.spans_frame(complete=True).drop(columns="text").tail())
