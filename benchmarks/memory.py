"""Measure peak memory, and what ten times the corpus costs. The last line is JSON; see docs/speed.md.

Each job has a process of its own. This one imports no torch, because a child's peak starts from its parent's.
"""

import argparse
import json
import logging
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.pipeline.presets import PRESETS
from fairseq_dlsm.text.corpus import Corpus

GROWTH = 10
MIN_COUNT = 5
TRANSFERRED_LINES = 1000
GIGABYTE = 1e9 if sys.platform == "darwin" else 1e9 / 1024
"""In the unit of `ru_maxrss`."""


def in_new_process(job: Any, *arguments: Any) -> float:
    """What `job` returns."""
    with ProcessPoolExecutor(1, get_context("spawn"), logging.disable, (logging.INFO,)) as pool:
        return pool.submit(job, *arguments).result()


def peak_of(*command: object) -> float:
    """The peak memory in GB of `python -m COMMAND`."""
    with tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen([sys.executable, "-m", *map(str, command)], stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            errors.seek(0)
            raise UserError(f"{command[0]} failed:\n{errors.read()[-2000:]}")
    return usage.ru_maxrss / GIGABYTE


def seconds_to_prepare(corpus: Path, data: Path, min_count: int) -> float:
    """CPU time, without that of the imports."""
    import fairseq  # noqa: F401

    from fairseq_dlsm.pipeline.prepare import PrepareOptions, prepare

    start = time.process_time()
    prepare(Corpus.open(corpus), data, PrepareOptions(min_count=min_count))
    return time.process_time() - start


def peak_of_paper(data: Path, words: int) -> float:
    """The worst case: the corpus's longest sentences, with latents that run to their limit."""
    import torch
    import workload

    paper = workload.Workload(data, PRESETS["paper-yelp"], torch.device("cpu"), words)
    batch = paper.batch(paper.by_length[-paper.batch_size :])
    for _ in range(2):  # Adam's moments exist only after the first.
        paper.update(batch)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / GIGABYTE


def costs_of_copies(corpus: Corpus, copies: int, folder: Path) -> dict[str, float]:
    """Prepare and train on `copies` of the corpus. The least count grows with them, so the vocabulary does not."""
    (folder / "corpus").mkdir(parents=True)
    for domain in corpus.domains:
        with (folder / "corpus" / f"train.{domain}").open("w", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for _ in range(copies) for line in corpus.lines("train", domain))
    data, light = folder / "data", PRESETS["light"]
    costs = {"prepare_seconds": in_new_process(seconds_to_prepare, folder / "corpus", data, MIN_COUNT * copies)}
    train = "fairseq_cli.train --user-dir fairseq_dlsm --cpu --optimizer dlsm_adam --required-batch-size-multiple 1"
    train += " --max-update 12 --num-workers 0 --disable-validation --no-epoch-checkpoints"
    prior = f"{train} --task language_modeling --sample-break-mode eos {light.prior} --max-tokens 1000 --lr 0.001"
    costs["prior_gb"] = peak_of(*prior.split(), data / "all.domains", "--save-dir", folder / "prior")
    model = f"{train} --task latent_style_transfer --criterion elbo {light.model} --batch-size {light.batch}"
    priors = ",".join(f"{domain}={folder / 'prior' / 'checkpoint_last.pt'}" for domain in corpus.domains)
    costs["training_gb"] = peak_of(*model.split(), data, "--priors", priors, "--save-dir", folder / "model")
    return costs


def peak_of_transfer(corpus: Corpus, lines: int, model: str, text: Path) -> float:
    """`dlsm transfer` by greedy search."""
    source, target, *_ = json.loads(Path(model, "model.json").read_text(encoding="utf-8"))["domains"]
    sentences = islice(cycle(corpus.lines("train", corpus.domains[0])), lines)
    text.write_text("".join(f"{line}\n" for line in sentences), encoding="utf-8")
    flags = ("--from", source, "--to", target, "--cpu", "--beam", 1, "--strength", 0)
    return peak_of("fairseq_dlsm", "transfer", model, text, *flags)


def main() -> None:
    """Print each figure as it comes, then all as JSON."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", metavar="CORPUS", help="a folder of train.<domain> files")
    parser.add_argument("--model", metavar="MODEL", help="a folder from dlsm fit, to measure dlsm transfer too")
    args = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", PYTHONWARNINGS="ignore")
    corpus, costs, figures = Corpus.open(args.corpus), [], {}
    with tempfile.TemporaryDirectory() as name:
        for copies in (1, GROWTH):
            folder = Path(name, str(copies))
            costs.append(costs_of_copies(corpus, copies, folder))
            if args.model:
                lines = copies * TRANSFERRED_LINES
                costs[-1]["transfer_gb"] = peak_of_transfer(corpus, lines, args.model, folder / "input")
            print(f"{copies} times the corpus:", ", ".join(f"{k} {v:.2f}" for k, v in costs[-1].items()), flush=True)
        for key, words in (("paper_gb", 9653), ("paper_32000_words_gb", 32000)):
            figures[key] = in_new_process(peak_of_paper, Path(name, "1", "data"), words)
    figures |= {f"{key.split('_')[0]}_growth": costs[1][key] / costs[0][key] for key in costs[0]}
    print(json.dumps({key: round(value, 3) for key, value in figures.items()}))


if __name__ == "__main__":
    try:
        main()
    except UserError as error:
        sys.exit(f"error: {error}")
