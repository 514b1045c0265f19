"""Time a student with `--escalate` against its teacher alone, on one thread of a CPU; see docs/speed.md.

    escalation_speed.py MODEL SENTENCES --from neg --to pos

Both are timed in CPU seconds, once the teacher has read its examples.
"""

import argparse
import json
import time
from pathlib import Path

import torch

from fairseq_dlsm import Model, load
from fairseq_dlsm.text.reading import read_lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("model", "sentences"):
        parser.add_argument(name, type=Path, metavar=name.upper())
    for flag, name in (("--from", "source"), ("--to", "target")):
        parser.add_argument(flag, dest=name, required=True, metavar="DOMAIN")
    args = parser.parse_args()
    torch.set_num_threads(1)
    (first, *lines), both = read_lines(args.sentences), load(args.model, "cpu", escalate=True)
    teacher, rates = Model(both.rewriter.review.teacher), {}
    teacher.rewrite([first], args.target, source=args.source)
    for name, model in (("both", both), ("teacher", teacher)):
        start = time.process_time()
        model.rewrite(lines, args.target, source=args.source)
        rates[name] = len(lines) / (time.process_time() - start)
    print(json.dumps({name: round(x, 2) for name, x in {**rates, "ratio": rates["both"] / rates["teacher"]}.items()}))


if __name__ == "__main__":
    main()
