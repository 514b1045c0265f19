"""Fit the default weights of the link network to the valid gold of several language pairs.

    python benchmarks/alignment_defaults.py FOLDER... [--write]

A folder is named after its languages, such as en-fr, and holds valid.en, valid.fr, valid.gold, train.en and train.fr.
Each corpus is aligned at several sizes, with and without the encoder. For each language pair, the table gives the AER
of a network that was fitted to the other pairs alone. With --write, the one fitted to all becomes the default.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from fairseq_dlsm.alignment.bitext import POSSIBLE, Bitext
from fairseq_dlsm.alignment.clues import CLUES
from fairseq_dlsm.alignment.gold import annotated
from fairseq_dlsm.alignment.links import read_links
from fairseq_dlsm.alignment.network import BIAS, DEFAULTS, HIDDEN, OUTPUT, OUTPUT_BIAS, PASSES, SHAPE
from fairseq_dlsm.alignment.reading import read_pairs
from fairseq_dlsm.alignment.settings import ENCODER, THRESHOLD, Settings
from fairseq_dlsm.alignment.training import Trainer
from fairseq_dlsm.alignment.tuning import POSSIBLE_WEIGHT, Examples
from fairseq_dlsm.alignment.workers import Workers

SIZES = {False: {None: 1.0, 1300: 0.4, 100: 0.3, 8: 0.1}, True: {700: 1.0, 100: 0.5, 8: 0.2}}
"""Without and with the encoder: the numbers of pairs that the corpus is cut to, and their weights in the loss."""
DECAYS = {False: 5e-4, True: 3e-3}
"""Of the weights. These gave the least error on the language pair that was held out."""
STEPS, STEP_LINKS, RATE = 3000, 512, 0.02

VIEWS = [
    np.array([CLUES.index((name, side if side is None else side ^ swap, way * turn)) for name, side, way in CLUES])
    for swap in (0, 1)
    for turn in (1, -1)
]
"""The clues with the sides swapped, the sentences reversed, both or neither. Each hidden unit exists once for each."""


class Sample(NamedTuple):
    languages: str
    size: int | None
    weight: float
    encoder: bool
    examples: Examples


def samples(folder: Path, encoder: bool) -> list[Sample]:
    """What the chains make of a folder's valid pairs, at each size. They do not see the gold."""
    gold, found = read_links(folder / "valid.gold"), []
    files = ([folder / f"{split}.{language}" for language in folder.name.split("-")] for split in ("valid", "train"))
    pairs = [pair for source, target in files for pair in read_pairs(source, target)]
    for size, weight in SIZES[encoder].items():
        if size is None or size <= len(pairs):
            bitext = Bitext(pairs[:size])
            trainer = Trainer(bitext, Settings(encoder=ENCODER if encoder else None), Workers(1))
            model, batch = trainer.run(), trainer.informed(annotated(bitext, gold))
            weight *= min(len(gold) / 100, 1) ** 0.5
            found.append(Sample(folder.name, size, weight, encoder, Examples(model, batch, gold, trainer.words)))
    return found


def fit(chosen: list[Sample], clues: list[np.ndarray]) -> np.ndarray:
    """One pass's weights, by Adam."""
    random, units = np.random.default_rng(0), HIDDEN // len(VIEWS)
    decay = DECAYS[chosen[0].encoder] / len(VIEWS)
    inputs, marks = np.concatenate(clues), np.concatenate([sample.examples.marks for sample in chosen])
    shares = np.concatenate([np.full(len(s.examples.marks), s.weight / s.examples.sure) for s in chosen])
    shares[marks == POSSIBLE] *= POSSIBLE_WEIGHT
    mean = np.mean([inputs.mean(0)[view] for view in VIEWS], 0)
    inputs -= mean
    tied = random.normal(0, 0.15, (OUTPUT_BIAS + 1, units)).astype(np.float32)
    tied[:BIAS][inputs.std(0) < 1e-6] = tied[BIAS] = tied[OUTPUT_BIAS] = 0
    rows = [np.r_[view, BIAS, OUTPUT, OUTPUT_BIAS] for view in VIEWS]
    first, second = np.zeros_like(tied), np.zeros_like(tied)
    for step, drawn in enumerate(random.choice(len(marks), (STEPS, STEP_LINKS), p=shares / shares.sum())):
        weights, gradient, batch = np.hstack([tied[view] for view in rows]), np.zeros(SHAPE[2:]), inputs[drawn]
        hidden = np.maximum(batch @ weights[:BIAS] + weights[BIAS], 0)
        errors = (expit(hidden @ weights[OUTPUT] + weights[OUTPUT_BIAS, 0]) - (marks[drawn] > 0)) / STEP_LINKS
        inner = (hidden > 0) * errors[:, None] * weights[OUTPUT]
        gradient[:BIAS], gradient[BIAS], gradient[OUTPUT] = batch.T @ inner, inner.sum(0), errors @ hidden
        gradient[[*range(BIAS), OUTPUT]] += decay * weights[[*range(BIAS), OUTPUT]]
        gradient[OUTPUT_BIAS, 0] = errors.sum()
        summed = sum(part[view] for part, view in zip(np.hsplit(gradient, len(VIEWS)), rows, strict=True))
        first += 0.1 * (summed - first)
        second += 0.01 * (summed**2 - second)
        tied -= RATE * (1 - step / STEPS) * first / (np.sqrt(second) + 1e-8)
    weights = np.hstack([tied[view] for view in rows])
    weights[BIAS] -= mean @ weights[:BIAS]
    weights[abs(weights) < 1e-12] = 0  # Subnormal numbers are slow.
    return weights


def predict(weights: np.ndarray, clues: np.ndarray) -> np.ndarray:
    return expit(np.maximum(clues @ weights[:BIAS] + weights[BIAS], 0) @ weights[OUTPUT] + weights[OUTPUT_BIAS, 0])


def fit_passes(every: list[Sample], left_out: str | None) -> tuple[np.ndarray, list[np.ndarray]]:
    """The weights, fitted without one language pair, and their probabilities for every sample."""
    passes, probabilities = [], [None] * len(every)
    kept = [k for k, sample in enumerate(every) if sample.languages != left_out]
    for _ in range(PASSES):
        clues = [sample.examples.clues(before) for sample, before in zip(every, probabilities, strict=True)]
        passes.append(fit([every[k] for k in kept], [clues[k] for k in kept]))
        probabilities = [predict(passes[-1], own) for own in clues]
    return np.stack(passes), probabilities


def report(every: list[Sample]) -> np.ndarray:
    """Print the errors, and return the weights fitted to all samples."""
    weights, fitted = fit_passes(every, None)
    for languages in dict.fromkeys(sample.languages for sample in every):
        for sample, *both in zip(every, fit_passes(every, languages)[1], fitted, strict=True):
            if sample.languages == languages:
                held_out, seen = (100 * sample.examples.error(own, THRESHOLD) for own in both)
                print(f"{languages} {sample.size or 'all':>5} pairs: AER {held_out:5.1f} held out, {seen:5.1f} fitted")
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--write", action="store_true")
    args, weights = parser.parse_args(), []
    for encoder in (False, True):
        print("with the encoder" if encoder else "without an encoder")
        weights.append(report([sample for folder in args.folders for sample in samples(folder, encoder)]))
    if args.write:
        np.save(DEFAULTS, np.stack(weights))


if __name__ == "__main__":
    main()
