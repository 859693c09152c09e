"""Find a tagger's mistakes, fix a term everywhere, and export labels of known quality.

python examples/fix_and_ship.py FOLDER
"""

import json
import sys
from pathlib import Path

from partialab import Project

REVIEWS = Path(__file__).parent / "reviews"
TERM = "staff"

# Start from labels with a habit in them: whoever made them never marked the word "staff".
records = [json.loads(line) for line in (REVIEWS / "train.jsonl").read_bytes().splitlines()]
for record in records:
    text = record["text"]
    record["spans"] = [s for s in record["spans"] if text[s["start"] : s["end"]].lower() != TERM]
project = Project.create(sys.argv[1])
(labels := project.folder / "labels.jsonl").write_text("\n".join(map(json.dumps, records[:200])))
project.import_files(labels)
project.import_files(REVIEWS / "train.jsonl", kind="none")
project.import_files(REVIEWS / "test.jsonl", split="test")
project.train()

errors = project.errors(output=project.folder / "errors.html")
print("Mistakes:", errors.counts)
print(errors.to_frame().groupby(["words", "kind"]).size().nlargest(3))

# Find how the term is labelled, and label it everywhere. `project.undo()` would take this back.
print(f"Labels of {TERM!r}:", project.find(TERM).labels)
print("Relabelled:", project.relabel(TERM, "negative").changed)
project.train()

change = project.compare_models("previous", "latest")
print("Change in F1: {value:+.3f} ({low:+.3f} to {high:+.3f})".format(**change.difference))

# That fix was too blunt, because staff can be praised too. Go back, and ask about each place.
project.undo()
print("Back to model", project.use_model("previous").name)
people = f"gold:{REVIEWS / 'train.jsonl'}"  # without `annotator`, they answer in Label Studio
print("Asked again:", project.reask(term=TERM, annotator=people).sent)
project.pull(annotator=people)
project.train()
print(project.models().to_frame()[["name", "f1", "current"]])

project.audit("20m", annotator=people)
project.pull(annotator=people)
for name, bound in ("all.csv", None), ("precise.csv", 0.5):
    path = project.folder / name
    done = project.export(path, output_format="spans", complete=True, min_precision=bound)
    print(f"{name}: {done['spans']} spans, precision of the guesses {done['precision']}")
