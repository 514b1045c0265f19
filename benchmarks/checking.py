"""What `dlsm check` finds, and how much faster it is than rewriting; see docs/check.md.

checking.py MODEL CORPUS FROM TO [--split test] [--rewrite 50]

`found` is the share of the lines of FROM with a finding, and `flagged` that of the lines of TO. With --needing-change,
only those lines of FROM count that differ from their first reference. The speeds are CPU time for the same lines of
FROM: `faster` without loading, and `faster_with_loading` with it. --rewrite 0 loads no network and times nothing.
"""

import argparse
import json
import time
from pathlib import Path

import torch

import fairseq_dlsm


def read(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").splitlines()


def timed(args: argparse.Namespace, lines: list[str], rewriting: bool) -> tuple[float, float]:
    """The seconds for loading, with one line to warm up, and for the other lines."""
    start = time.process_time()
    model = fairseq_dlsm.load(args.model, "cpu", network=rewriting)
    work = model.rewrite if rewriting else model.check
    work(lines[:1], args.to, source=args.source)
    loaded = time.process_time()
    work(lines[1:], args.to, source=args.source)
    return loaded - start, time.process_time() - loaded


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("source", metavar="FROM")
    parser.add_argument("to", metavar="TO")
    parser.add_argument("--split", default="test")
    parser.add_argument("--needing-change", action="store_true")
    parser.add_argument("--rewrite", type=int, default=50, metavar="LINES")
    args = parser.parse_args()
    torch.set_num_threads(1)
    lines, wanted = (read(args.corpus / f"{args.split}.{domain}") for domain in (args.source, args.to))
    wrong = lines
    if args.needing_change:
        references = read(args.corpus / f"{args.split}.{args.source}-{args.to}.ref0")
        wrong = [line for line, reference in zip(lines, references, strict=True) if line != reference]
    finder, figures = fairseq_dlsm.load(args.model, network=False), {}
    for name, own in (("found", wrong), ("flagged", wanted)):
        findings = finder.check(own, args.to, source=args.source)
        figures |= {name: round(sum(map(bool, findings)) / len(own), 3), f"{name}_of": len(own)}
    if args.rewrite:
        # A line with a finding comes first, so that a network which loads on demand is counted as loading.
        first = next(line for line in wrong if finder.check(line, args.to, source=args.source)[0])
        sample = [first, *lines[:: max(1, len(lines) // args.rewrite)][: args.rewrite]]
        checking, rewriting = timed(args, sample, False), timed(args, sample, True)
        figures["faster"] = round(rewriting[1] / checking[1], 1)
        figures["faster_with_loading"] = round(sum(rewriting) / sum(checking), 1)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
