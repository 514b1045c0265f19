"""Spearman's correlation of the judges with people's ratings; see docs/evaluation.md.

    ratings.py CORPUS RATINGS.tsv

The table has the columns source, output, meaning and fluent. Every second distinct source is scored, starting with the
second, since the judges were chosen on the others.
"""

import argparse
import csv

from scipy.stats import spearmanr

from fairseq_dlsm.evaluation.judges import Judges, default_cache
from fairseq_dlsm.evaluation.panel import Panel


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus")
    parser.add_argument("ratings", type=argparse.FileType(encoding="utf-8"))
    parser.add_argument("--fluency", type=int, default=0, metavar="N", help="also judge the fluency of N rows")
    args = parser.parse_args()
    rows = list(csv.DictReader(args.ratings, delimiter="\t", quoting=csv.QUOTE_NONE))
    held_out = set(list(dict.fromkeys(row["source"] for row in rows))[1::2])
    rows = [row for row in rows if row["source"] in held_out]
    panel = Panel(Judges.load(args.corpus).training, default_cache())
    meaning = panel.meaning([row["source"] for row in rows], [row["output"] for row in rows])
    print(f"meaning {spearmanr(meaning, [float(row['meaning']) for row in rows])[0]:.3f} on {len(rows)} rows")
    if args.fluency:
        rows = [rows[index * len(rows) // args.fluency] for index in range(args.fluency)]
        fluency = panel.fluency([row["output"] for row in rows])
        print(f"fluency {spearmanr(fluency, [float(row['fluent']) for row in rows])[0]:.3f} on {len(rows)} rows")


if __name__ == "__main__":
    main()
