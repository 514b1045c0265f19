"""Time updates on a GPU in each precision, and attention's kernels on lengths that keep changing; see docs/gpus.md."""

import argparse
import dataclasses
import json
import logging
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import torch
import workload
from torch.nn.attention import SDPBackend, sdpa_kernel

from fairseq_dlsm.pipeline.prepare import PrepareOptions, prepare
from fairseq_dlsm.pipeline.presets import PRESETS
from fairseq_dlsm.text.corpus import Corpus

DEVICE = torch.device("cuda")
ARCHITECTURES = ("dlsm_light", "dlsm_lstm", "dlsm_transformer")
PRECISIONS = {"fp32": "", "fp16": "--fp16", "amp": "--amp", "bf16": "--bfloat16"}
BATCH = 256


def write_corpus(folder: Path) -> Path:
    """Two domains of sentences of 5 to 20 made-up words, whose frequencies follow Zipf's law."""
    random = np.random.default_rng(1)
    words = np.array(["".join(letters) for letters in random.choice(list("abcdefghijklmnopqrstuvwxyz"), (5000, 6))])
    folder.mkdir()
    for domain in ("one", "two"):
        ranks = (random.zipf(1.1, length) % len(words) for length in random.integers(5, 21, 3000))
        (folder / f"train.{domain}").write_text("".join(f"{' '.join(words[row])} .\n" for row in ranks))
    return folder


def update_rates(data: Path, arch: str, updates: int) -> dict[str, float]:
    """Sentences a second in each precision, with the paper's objective and prior."""
    runners = {}
    for name, flag in PRECISIONS.items():
        flags = f"--arch {arch} --optimizer adam --fp16-init-scale 1 --amp-init-scale 1 {flag}"
        run = workload.Workload(data, dataclasses.replace(PRESETS["paper-yelp"], model=flags), DEVICE)
        run.criterion.objective = workload.PacedObjective(**dataclasses.asdict(run.criterion.objective))
        runners[name] = run.update
    times = workload.race(DEVICE, runners, run.batches(updates, BATCH))
    return {name: round(updates * BATCH / seconds) for name, seconds in times.items()}


def attention_times(lengths: range = range(3, 9)) -> dict[str, float]:
    """Milliseconds for a decoder step's attention in bf16, over a source length that is new, and then over it again."""

    def attend(batch: int) -> None:
        for length in lengths:
            query, keys = (torch.ones(batch, 4, n, 64, device=DEVICE, dtype=torch.bfloat16) for n in (1, length))
            visible = torch.ones(batch, 1, 1, length, device=DEVICE, dtype=torch.bool)
            torch.nn.functional.scaled_dot_product_attention(query, keys, keys, visible)

    times = {}
    for name, kernel in {"cuDNN": SDPBackend.CUDNN_ATTENTION, "efficient": SDPBackend.EFFICIENT_ATTENTION}.items():
        with sdpa_kernel(kernel):
            attend(7)
            for shape in ("new", "known"):
                times[f"{name}, {shape} shape"] = round(1000 * workload.seconds(DEVICE, attend, 9) / len(lengths), 3)
    return times


def main() -> None:
    """The last line is JSON."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--updates", type=int, default=4, metavar="N", help="updates to time (default: 4)")
    args = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("error: torch finds no GPU; speed.py measures the CPU")
    warnings.simplefilter("ignore")  # hydra and torch warn of how fairseq calls them.
    logging.disable(logging.INFO)
    results: dict[str, object] = {"gpu": torch.cuda.get_device_name(), "torch": torch.__version__}
    results["attention"] = attention_times()
    print(f"attention, milliseconds a call: {results['attention']}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "data")
        prepare(Corpus.open(write_corpus(Path(folder, "corpus"))), data, PrepareOptions(min_count=1))
        for arch in ARCHITECTURES:
            results[arch] = update_rates(data, arch, max(1, args.updates))
            print(f"{arch}, sentences a second: {results[arch]}", flush=True)
    print(json.dumps(results))


if __name__ == "__main__":
    main()
