"""Time a pretrained model with all checks on, on one thread of a CPU; see docs/speed.md.

    pretrained_speed.py MODEL SENTENCES --to DOMAIN [--against CHECKOUT OTHER_MODEL]

`--against` then times another checkout of this project on the same lines, with a model that it can open.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from pathlib import Path

import torch
from int8_rate import matrix_rate

from fairseq_dlsm import load
from fairseq_dlsm.backbones.integers import Int8Linear
from fairseq_dlsm.text.reading import read_lines

LINES = 200
OTHER = """
import sys, time, torch, fairseq_dlsm
torch.set_num_threads(1)
model, lines = fairseq_dlsm.load(sys.argv[1], "cpu"), sys.stdin.read().splitlines()
model.rewrite(lines[:1], sys.argv[2])
start = time.process_time()
model.rewrite(lines, sys.argv[2])
print(time.process_time() - start)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("sentences", type=Path)
    parser.add_argument("--to", required=True)
    parser.add_argument("--against", nargs=2, type=Path, metavar=("CHECKOUT", "OTHER_MODEL"))
    args = parser.parse_args()
    torch.set_num_threads(1)
    lines, model, operations = list(read_lines(args.sentences))[:LINES], load(args.model, "cpu"), list[int]()
    model.rewrite(lines[:1], args.to)
    for layer in model.rewriter.chooser.proposer.searcher.network.modules():
        if isinstance(layer, Int8Linear):
            layer.register_forward_hook(lambda _, inputs, out: operations.append(2 * inputs[0].size(-1) * out.numel()))
    start = time.process_time()
    model.rewrite(lines, args.to)
    seconds = time.process_time() - start
    figures = {
        "lines_a_second": len(lines) / seconds,
        "peak_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
        "matrix_share": sum(operations) / seconds / matrix_rate(),
    }
    if args.against:
        checkout, other = args.against
        command = [sys.executable, "-c", OTHER, other.resolve(), args.to]
        said = subprocess.check_output(command, cwd=checkout, input="\n".join(lines), text=True)
        figures["times_as_fast"] = float(said) / seconds
    print(json.dumps({name: round(value, 2) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
