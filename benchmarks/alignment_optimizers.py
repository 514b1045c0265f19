"""Plot likelihood and AER against time for every optimiser of the CRF autoencoder.

    python benchmarks/alignment_optimizers.py SOURCE TARGET GOLD --plot optimizers.png

The gold links are those of the first pairs. The model is the plain one, without agreement, so that every optimiser has
the same objective. Each block is optimised from the same start while the other is held fixed. Time is CPU seconds
per thread, which other work on the machine does not disturb, and it leaves out the scoring. Each SGD schedule is shown
at the best of a few first rates.
"""

import argparse
import itertools
import time
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from fairseq_dlsm.alignment import Decoding, Settings
from fairseq_dlsm.alignment.aligner import unpack
from fairseq_dlsm.alignment.bitext import Batch, Bitext
from fairseq_dlsm.alignment.links import Links, read_links
from fairseq_dlsm.alignment.optimizers import run_lbfgs
from fairseq_dlsm.alignment.reading import read_pairs
from fairseq_dlsm.alignment.scoring import score
from fairseq_dlsm.alignment.training import Trainer
from fairseq_dlsm.alignment.workers import Workers

SCHEDULES = {"fixed": "sgd-fixed", "epoch-fixed": "sgd-epoch", "Bottou": "sgd-decay", "geometric": "sgd-geometric"}
RATES = (3.0, 10.0, 30.0)
SCORED_PAIRS = 1000


class Point(NamedTuple):
    """The state of a run. The likelihood is per word, on pairs from all over the corpus."""

    seconds: float
    likelihood: float
    aer: float


class Run:
    """A model after Model 1, with a stopwatch."""

    def __init__(self, bitext: Bitext, gold: list[Links], threads: int = 1, **settings: Any) -> None:
        self.trainer = Trainer(bitext, Settings(agreement=False, **settings), Workers(threads))
        self.trainer.start_emissions()
        self.gold, self.points = gold, list[Point]()
        whole = Batch.join(list(bitext.chunks()))
        self._golden = whole.select(np.arange(len(gold)))
        self._scored = whole.select(np.arange(0, whole.size, max(whole.size // SCORED_PAIRS, 1)))
        self._resumed = 0.0

    def record(self, *_: Any) -> None:
        """Add a point. The first one starts the clock."""
        elapsed = (time.process_time() - self._resumed) / self.trainer.workers.threads
        seconds = self.points[-1].seconds + elapsed if self.points else 0.0
        model, words, batch, decoding = self.trainer.model, self.trainer.words, self._golden, Decoding(threshold=0.35)
        model.network.weights[:] = 0  # The links are the chains' own.
        likelihood = self.trainer.log_likelihood([self._scored]) / len(self._scored.words)
        found = unpack(batch, model.decode(batch, words, decoding, with_gains=False), decoding, scores=False)
        self.points.append(Point(seconds, likelihood, score((pair.links for pair in found), self.gold).aer))
        self._resumed = time.process_time()


def climb_weights(
    bitext: Bitext, gold: list[Links], epochs: int, threads: int = 1, plotted: bool = True, **settings: Any
) -> list[Point]:
    """Optimise the feature weights. L-BFGS gets five iterations for each epoch of the others."""
    run = Run(bitext, gold, threads, weight_pairs=0, **settings)
    trainer, steps = run.trainer, itertools.count(1)
    trainer.update_emissions()
    if trainer.settings.optimizer == "lbfgs":
        import scipy.optimize  # noqa: F401  # Before the clock starts.

        run.record()
        run_lbfgs(trainer.model, trainer.words, bitext.chunks, 5 * epochs, trainer.workers, run.record)
        return run.points
    run.record()
    if plotted:
        trainer.advance = lambda pairs: next(steps) in (8, 24, 64, 160) and run.record()
    for epoch in range(epochs):
        trainer.update_weights()
        if plotted or epoch == epochs - 1:
            run.record()
    return run.points


def climb_emissions(bitext: Bitext, gold: list[Links], passes: int, **settings: Any) -> list[Point]:
    """Optimise the emissions, from one pass of Model 1."""
    run = Run(bitext, gold, model1_passes=1, **settings)
    run.record()
    for _ in range(passes):
        run.trainer.update_emissions()
        run.record()
    return run.points


def compare_weights(bitext: Bitext, gold: list[Links], epochs: int) -> dict[str, list[Point]]:
    """The curves of L-BFGS, each SGD schedule, asynchronous SGD and AdaGrad."""
    curves, best = {"L-BFGS": climb_weights(bitext, gold, epochs, optimizer="lbfgs")}, {}
    for name, optimizer in SCHEDULES.items():
        trials = {
            rate: climb_weights(bitext, gold, epochs, plotted=False, optimizer=optimizer, learning_rate=rate)
            for rate in RATES
        }
        best[optimizer] = rate = max((points[-1].likelihood, rate) for rate, points in trials.items())[1]
        curves[f"SGD, {name}, g={rate:g}"] = climb_weights(
            bitext, gold, epochs, optimizer=optimizer, learning_rate=rate
        )
    curves["SGD, epoch-fixed, asynchronous, 2 threads"] = climb_weights(
        bitext, gold, epochs, 2, optimizer="sgd-epoch", learning_rate=best["sgd-epoch"], asynchronous=True
    )
    curves["AdaGrad"] = climb_weights(bitext, gold, epochs)
    return curves


def compare_emissions(bitext: Bitext, gold: list[Links], passes: int) -> dict[str, list[Point]]:
    """The curves of batch EM, and of online EM with the authors' step and with a slower decay."""
    return {
        "batch EM": climb_emissions(bitext, gold, passes),
        "online EM, step 1/k": climb_emissions(bitext, gold, passes, em="online", online_power=1.0),
        "online EM, step 1/k^0.7": climb_emissions(bitext, gold, passes, em="online"),
    }


def plot(blocks: dict[str, dict[str, list[Point]]], path: str) -> None:
    """A row for each block: likelihood on the left, AER on the right."""
    figure = Figure(figsize=(13, 7.5), layout="constrained")
    for row, (title, curves) in zip(figure.subplots(2, 2), blocks.items(), strict=True):
        for axes, column, label in zip(row, (1, 2), ("log-likelihood per word", "AER"), strict=True):
            for name, points in curves.items():
                axes.plot([point.seconds for point in points], [point[column] for point in points], ".-", label=name)
            axes.set(title=title, xlabel="CPU seconds per thread", ylabel=label)
            axes.grid(alpha=0.3)
        row[1].legend(fontsize=9, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for axes in figure.axes[:2]:
        axes.set_xscale("symlog", linthresh=0.01, linscale=0.3)
        axes.set_xlim(left=0)
    figure.savefig(path, dpi=90)


def main() -> None:
    """Run both comparisons, draw them, and print each curve."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source")
    parser.add_argument("target")
    parser.add_argument("gold")
    parser.add_argument("--plot", default="optimizers.png")
    parser.add_argument("--weight-pairs", type=int, default=4000, help="the weights are optimised on the first N pairs")
    parser.add_argument("--epochs", type=int, default=6, help="epochs of SGD, and passes of EM")
    args = parser.parse_args()
    gold = read_links(args.gold, None)
    whole = Bitext(read_pairs(args.source, args.target))
    part = Bitext(itertools.islice(read_pairs(args.source, args.target), max(args.weight_pairs, len(gold))))
    climb_weights(Bitext([("a", "b")]), gold[:1], 1)  # Loads the kernels before any clock starts.
    blocks = {
        f"Feature weights, {part.size:,} pairs": compare_weights(part, gold, args.epochs),
        f"Emissions, {whole.size:,} pairs": compare_emissions(whole, gold, args.epochs),
    }
    plot(blocks, args.plot)
    for name, points in itertools.chain.from_iterable(curves.items() for curves in blocks.values()):
        print(f"{name}\n ", "  ".join(f"{seconds:.2f}s {value:.4f} {aer:.1f}" for seconds, value, aer in points))


if __name__ == "__main__":
    main()
