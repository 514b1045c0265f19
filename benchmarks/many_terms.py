"""Time rewriting with lists of 10,000 terms, against none; see docs/speed.md.

many_terms.py MODEL SENTENCES --to DOMAIN [--lines 1000]

The terms are phrases of one to three words that the sentences lack, so every run has the same rewriting to do. Each
phrase of several words starts with a word of the sentences. Indexing a list counts, as does loading what it needs.
"""

import argparse
import json
import random
import string
import time
from pathlib import Path

import torch

import fairseq_dlsm

TERMS, BATCH = 10_000, 100


def make_terms(words: list[str], chance: random.Random) -> list[str]:
    def unknown() -> str:
        return "".join(chance.choices(string.ascii_lowercase, k=9))

    return [" ".join([*chance.choices(words, k=number % 3), unknown()]) for number in range(TERMS)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("sentences", type=Path)
    parser.add_argument("--to", required=True)
    parser.add_argument("--lines", type=int, default=1000)
    args = parser.parse_args()
    torch.set_num_threads(1)
    lines = args.sentences.read_text(encoding="utf-8").splitlines()[: args.lines]
    words, chance = [word for line in lines for word in line.split() if word.isalpha()], random.Random(1)
    terms, others = make_terms(words, chance), make_terms(words, chance)
    lists = {"none": {}, "keep": {"keep": terms}, "avoid": {"avoid": terms}}
    lists["replace"] = {"replace": dict(zip(terms, others, strict=True))}
    model, totals = fairseq_dlsm.load(args.model, "cpu"), dict.fromkeys(lists, 0.0)
    model.rewrite(lines[:BATCH], args.to)
    for start in range(0, len(lines), BATCH):  # The lists take turns, so that drift hits all alike.
        outputs = set()
        for name, options in lists.items():
            began = time.process_time()
            outputs.add(
                tuple(result.text for result in model.rewrite(lines[start : start + BATCH], args.to, **options))
            )
            totals[name] += time.process_time() - began
        assert len(outputs) == 1, "a list changed the rewrites"
    seconds = totals.pop("none")
    print(json.dumps({"seconds": round(seconds, 1)} | {name: round(own / seconds, 2) for name, own in totals.items()}))


if __name__ == "__main__":
    main()
