"""Test AER without and with the encoder and the valid gold, and its fall with the number of gold pairs.

    python benchmarks/alignment_gold.py FOLDER... [--encoder-pairs N] [--plot FILE]

A folder is named after its languages, such as en-fr, and holds test.en, test.fr and test.gold, and if it has them
valid.* and train.*. The aligner sees the text of all three, and the links of valid at most. The encoder reads the test
pairs, the pairs with gold links, and of a corpus over 2,000 pairs a sample of --encoder-pairs.
"""

import argparse
from pathlib import Path

import numpy as np

from fairseq_dlsm.alignment import Aligner, Settings
from fairseq_dlsm.alignment.bitext import Bitext
from fairseq_dlsm.alignment.evidence import FLOOR, Evidence
from fairseq_dlsm.alignment.links import read_links
from fairseq_dlsm.alignment.reading import read_pairs
from fairseq_dlsm.alignment.scoring import score
from fairseq_dlsm.alignment.settings import ENCODER
from fairseq_dlsm.alignment.training import Trainer
from fairseq_dlsm.alignment.workers import Workers

SMALL = 2000
AMOUNTS = 8, 16, 32, 64


class Languages:
    """One folder's pairs. The encoder reads each once for all runs."""

    def __init__(self, folder: Path, encoder_pairs: int, evidence: Evidence) -> None:
        def text(split: str) -> list[tuple[str, str]]:
            source, target = (folder / f"{split}.{language}" for language in folder.name.split("-"))
            return list(read_pairs(source, target)) if source.exists() else []

        self.bitext, self.test = Bitext([*text("valid"), *text("test"), *text("train")]), Bitext(text("test"))
        self.valid_gold = read_links(folder / "valid.gold") if text("valid") else []
        self.test_gold, self.evidence = read_links(folder / "test.gold"), evidence
        self.encoder_pairs = encoder_pairs if self.bitext.size > SMALL else SMALL

    def error(self, encoder: bool, gold_pairs: int) -> float:
        settings = Settings(encoder=ENCODER if encoder else None, encoder_pairs=self.encoder_pairs)
        trainer = Trainer(self.bitext, settings, Workers(1), self.valid_gold[:gold_pairs] or None)
        trainer.model.evidence = self.evidence if encoder else None
        return score((found.links for found in Aligner(trainer.run(), 1).align_all(self.test)), self.test_gold).aer

    def error_of_encoder(self) -> float:
        """Of the links whose two softmaxes have a mean of over a half."""
        found = []
        for chunk in self.test.chunks():
            self.evidence.read(chunk, self.test.words)
            batch = self.evidence.attach(chunk, self.test.words)
            chosen = np.split(np.exp(batch.evidence[:, :2]).mean(1) > 0.5 + FLOOR, batch.evidence_starts[1:-1])
            found += [np.argwhere(own.reshape(shape)) for own, shape in zip(chosen, batch.lengths, strict=True)]
        return score((map(tuple, links.tolist()) for links in found), self.test_gold).aer


def plot(curves: dict[str, dict[bool, dict[int, float]]], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3.4), layout="constrained")
    for axes, encoder in zip(figure.subplots(1, 2), (False, True), strict=True):
        for name, errors in curves.items():
            amounts = sorted(errors[encoder])[1:]
            (line,) = axes.semilogx(amounts, [errors[encoder][n] for n in amounts], "o-", label=name)
            axes.axhline(errors[encoder][0], color=line.get_color(), linestyle=":")
            axes.set_xticks(amounts, map(str, amounts))
        axes.minorticks_off()
        axes.set(title="--gold --encoder" if encoder else "--gold", ylabel="test AER", ylim=(0, None))
        axes.set_xlabel("gold pairs (dotted: none)")
    axes.legend(loc="lower left", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--encoder-pairs", type=int, default=500)
    parser.add_argument("--plot", metavar="FILE", help="draw the curves of the corpora of up to 2,000 pairs")
    args, evidence, curves = parser.parse_args(), Evidence(ENCODER), {}
    for folder in args.folders:
        languages = Languages(folder, args.encoder_pairs, evidence)
        print(f"{folder.name}, the encoder alone: {languages.error_of_encoder():.2f}")
        most = len(languages.valid_gold)
        drawn = args.plot and most and languages.bitext.size <= SMALL
        amounts = sorted({0, most, *(n for n in AMOUNTS if drawn and n < most)})
        errors = {encoder: {n: languages.error(encoder, n) for n in amounts} for encoder in (False, True)}
        for encoder, own in errors.items():
            print("  --encoder" if encoder else "  plain    ", *(f" {n} gold: {aer:.2f}" for n, aer in own.items()))
        if drawn:
            curves[folder.name] = errors
    if curves:
        plot(curves, args.plot)


if __name__ == "__main__":
    main()
