"""Draw accuracy against BLEU as --strength rises, over the systems in CORPUS/outputs, and print the figures."""

import argparse
from itertools import permutations
from pathlib import Path

from matplotlib.figure import Figure

from fairseq_dlsm import Corpus, evaluate, load


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, metavar="CORPUS")
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("picture", metavar="PICTURE", help="the PNG or SVG file to write")
    parser.add_argument("--strengths", type=float, nargs="+", default=[0, 0.25, 0.5, 1])
    args = parser.parse_args()
    corpus, model = Corpus.open(args.corpus), load(args.model)
    directions = list(permutations(corpus.domains, 2))
    ours = {
        f"strength {strength:g}": {
            (old, new): model.transfer(corpus.lines("test", old), new, strength=strength) for old, new in directions
        }
        for strength in args.strengths
    }
    files = sorted((args.corpus / "outputs").glob("*.{}-{}".format(*directions[0])))
    others = {path.stem: path.with_suffix("") for path in files}
    table = evaluate(corpus, {**ours, **others})
    print(table)

    figure = Figure(figsize=(7.5, 5), layout="constrained")
    axes = figure.subplots()
    points = {name: (table[name]["bleu"], table[name]["accuracy"]) for name in (*ours, *others)}
    axes.plot(*zip(*(points[name] for name in ours), strict=True), "o-", color="tab:red", label="this model")
    axes.scatter(
        [points[name][0] for name in others], [points[name][1] for name in others], color="grey", label="published"
    )
    for name, point in points.items():
        axes.annotate(name, point, xytext=(4, 4), textcoords="offset points", fontsize=7, parse_math=False)
    axes.set(xlabel="BLEU against the references", ylabel="accuracy (%)")
    axes.margins(x=0.15)
    axes.legend(loc="upper left")
    figure.savefig(args.picture, dpi=110)


if __name__ == "__main__":
    main()
