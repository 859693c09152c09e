"""Take a CSV file of documents to a table of spans that merges with it.

python examples/documents_to_table.py FOLDER
"""

import sys
from pathlib import Path

import pandas

from partialab import Project

REVIEWS = Path(__file__).parent / "reviews"

project = Project.create(sys.argv[1])
print(project.import_files(REVIEWS / "documents.csv").splitting)

# These labels have only an id and offsets. Answers from `annotate` would do as well.
project.import_files(REVIEWS / "labels.csv")
project.train()
project.export(project.folder / "spans.csv", output_format="spans", complete=True)

documents = pandas.read_csv(REVIEWS / "documents.csv", dtype={"id": str})
spans = pandas.read_csv(project.folder / "spans.csv", dtype={"id": str})
table = spans.merge(documents, on=["id", "branch"], validate="many_to_one")

right = sum(row.review[row.start : row.end] == row.text for row in table.itertuples())
print(f"The offsets are right in {right} of {len(spans)} rows.")
print(pandas.crosstab(table["branch"], [table["source"], table["label"]]))
