"""Time training and decoding against their baselines, in one run. The last line is JSON; see docs/speed.md."""

import argparse
import json
import logging
import sys
import tempfile
import warnings
from pathlib import Path

import decoding_speed
import torch
import update_speed
import workload

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.pipeline.prepare import PrepareOptions, prepare
from fairseq_dlsm.text.corpus import Corpus


def measure(data: Path, device: torch.device, updates: int) -> dict[str, float]:
    """Print the rates on one device, and return the ratios."""
    paper, light = workload.paper(data, device), workload.light(data, device)
    name = "one CPU thread, in CPU time" if device.type == "cpu" else torch.cuda.get_device_name(device)
    print(f"Sentences a second on {name}", flush=True)
    train = update_speed.measure(paper, light, updates)
    print(f"  update, plain baseline          {train['plain']:8.1f}  sources of {train['source_words']:.1f} words")
    print(f"  update, paper's configuration   {train['paper']:8.1f}  latents of {train['paper_latent_words']:.1f}")
    print(f"  update, light configuration     {train['light']:8.1f}  latents of {train['light_latent_words']:.1f}")
    print(f"  GFLOP/s: {train['needed_rate']:.1f} needed by the paper's, {train['peak_rate']:.1f} on large matrices")
    lstm = decoding_speed.measure(paper, max(1, updates // 2), paced=True)
    default = decoding_speed.measure(light, 4 * updates)
    for arch, rates in (("dlsm_lstm", lstm), ("dlsm_light", default)):
        print(f"  {arch}: outputs of {rates['output_words']:.1f} words, {rates['same']:.1%} the same as stock's")
        for search in ("stock", "greedy", "beam 5", "guided greedy", "guided beam 5"):
            if search in rates:
                print(f"    {search:30}{rates[search]:8.1f}  {rates['greedy'] / rates[search]:.2f} times greedy's cost")
    ratios = {
        "paper_speedup": train["paper"] / train["plain"],
        "matmul_share": train["needed_rate"] / train["peak_rate"],
        "light_speedup": train["light"] / train["plain"],
        "greedy_speedup": default["greedy"] / default["stock"],
        "beam_cost": default["greedy"] / default["beam 5"],
        "lstm_greedy_speedup": lstm["greedy"] / lstm["stock"],
        "lstm_beam_cost": lstm["greedy"] / lstm["beam 5"],
    }
    if "paper_bf16" in train:
        ratios["paper_bf16_speedup"] = train["paper_bf16"] / train["plain"]
    return {name: round(ratio, 3) for name, ratio in ratios.items()}


def main() -> None:
    """Measure on the CPU, and on a GPU if there is one."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", metavar="CORPUS", help="a folder of train.<domain> files")
    parser.add_argument("--updates", type=int, default=6, metavar="N", help="baseline updates to time (default: 6)")
    args = parser.parse_args()
    if args.updates < 1:
        parser.error(f"--updates must be at least 1, not {args.updates}")
    warnings.simplefilter("ignore")  # hydra and torch warn of how fairseq calls them.
    logging.disable(logging.INFO)
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "data")
        prepare(Corpus.open(args.corpus), data, PrepareOptions(min_count=workload.LIGHT_MIN_COUNT))
        ratios: dict[str, object] = {**measure(data, torch.device("cpu"), args.updates)}
        if torch.cuda.is_available():
            ratios["gpu"] = measure(data, torch.device("cuda"), 5 * args.updates)
    print(json.dumps(ratios))


if __name__ == "__main__":
    try:
        main()
    except UserError as error:
        sys.exit(f"error: {error}")
