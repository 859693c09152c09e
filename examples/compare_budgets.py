"""See what each budget buys before hiring annotators, on a labelled corpus like your text.

python examples/compare_budgets.py FOLDER
"""

import sys
from pathlib import Path

from partialab import simulate

REVIEWS = Path(__file__).parent / "reviews"
HOURLY_RATE = 25

# Runs go to other processes, which import this file again on Windows and macOS.
if __name__ == "__main__":
    result = simulate(
        REVIEWS / "train.jsonl",
        REVIEWS / "test.jsonl",
        sys.argv[1],
        policies=["coverage", "random"],
        budget="10%",
        seeds=2,
    )
    rounds = result.to_frame()
    rounds["price"] = (rounds["budget"] / 3600 * HOURLY_RATE).round(2)
    print(rounds.pivot_table("f1", index="price", columns="policy").round(2))
    saving = result.fitted_saving["default"]["coverage"]["value"]
    print(f"The fitted saving is {saving:.2f}. To see if that is noise, open {result.report}")
