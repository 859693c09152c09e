"""Targeted sentiment, from raw text to a tagger.

    python examples/sentiment_from_text.py FOLDER

The example's own labels stand in for people. With people, each round is one call of
``project.annotate("8m")``, which asks in Label Studio.
"""

import sys
from pathlib import Path

import pandas
import rich

from partialab import Project, Tagger

REVIEWS = Path(__file__).parent / "reviews"

project = Project.create(sys.argv[1], types=["positive", "negative", "neutral"])
project.import_files(REVIEWS / "unlabelled.txt")
project.import_files(REVIEWS / "test.jsonl", split="test")
answers = pandas.read_json(REVIEWS / "train.jsonl", lines=True)[["text", "spans"]]

for _ in range(3):
    asked = project.select("8m", questions=["full"]).to_frame()
    project.import_frame(answers[answers["text"].isin(asked["text"])])
    trained = project.train()
    print(f"{trained.sentences} sentences labelled: F1 {project.evaluate().f1:.2f}")

found = Tagger.load(trained.model).predict(["The soup was great, but the waiter was rude."])
rich.print(found)
print(found.to_frame().drop(columns="text"))
