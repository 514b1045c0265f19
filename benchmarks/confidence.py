"""Refit the weights of an llm model's confidence to blind readings; see docs/llm.md.

    confidence.py measure MODEL SOURCES OUT --from neg --to pos
    confidence.py fit OUT [OUT ...]

`measure` rewrites each line of SOURCES, which must not be test text, and writes the judge's measures and a sheet into
OUT. Give OUT/sheet.txt alone to a reader, who writes OUT/verdicts.txt. `fit` prints the AUC of each regression on
models that it was not fitted to, and writes the weights into the package. Measure several corpora.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from reading import RULES
from scipy.stats import mannwhitneyu

from fairseq_dlsm import load
from fairseq_dlsm.pipeline.llm.counting import logistic_regression
from fairseq_dlsm.rewriting.llm.direction import Request
from fairseq_dlsm.rewriting.llm.edits import Text
from fairseq_dlsm.rewriting.llm.judge import WEIGHTS_FILE
from fairseq_dlsm.text.reading import read_lines

REGRESSIONS = {
    "reading": ("restored", "prior", "doubt", "come"),
    "asking": ("verdict", "come"),
}
"""The measures of each. The second serves behind an endpoint, which cannot score a given text."""
PENALTY = 3.0


def measure(args: argparse.Namespace) -> None:
    model = load(args.model)
    judge = model.rewriter.chooser.proposer.judge(*map(model.domains.index, (args.source, args.target)))
    texts = [Text(line.strip()) for line in read_lines(args.sources) if line.strip()]
    proposed = zip(texts, judge.direction.propose(list(map(Request, texts))), strict=True)
    sources, proposals = zip(*((t, p) for t, p in proposed if p and p.text != t.written), strict=True)
    verdicts = judge.ask([(source, Text(p.text)) for source, p in zip(sources, proposals, strict=True)])
    rows = [{**row, "verdict": v} for row, v in zip(judge.measure(sources, proposals), verdicts, strict=True)]
    blocks = (
        f"\n{args.source} -> {args.target}: {source.written}\n  {number}. {proposal.text}\n"
        for number, (source, proposal) in enumerate(zip(sources, proposals, strict=True), 1)
    )
    args.out.mkdir(parents=True, exist_ok=True)
    (args.out / "sheet.txt").write_text(RULES + "".join(blocks), encoding="utf-8")
    (args.out / "measures.json").write_text(json.dumps({"domains": model.domains, "rows": rows}))


def regress(features: np.ndarray, sound: np.ndarray) -> np.ndarray:
    """The bias and the weights, with each measure penalised in units of its own spread."""
    mean, spread = features.mean(0), features.std(0) + 1e-6
    bias, *weights = logistic_regression(np.c_[np.ones(len(sound)), (features - mean) / spread], sound, PENALTY)
    return np.r_[bias - mean @ (weights / spread), weights / spread]


def fit(args: argparse.Namespace) -> None:
    rows = []
    for out in args.outs:
        verdicts = dict(map(str.split, filter(str.strip, (out / "verdicts.txt").read_text().splitlines())))
        stored = json.loads((out / "measures.json").read_text())
        group = " ".join(stored["domains"])
        rows += [(row, verdicts[str(at)][1:] == "11", group) for at, row in enumerate(stored["rows"], 1)]
    fitted = {}
    for name, measures in REGRESSIONS.items():
        usable = [([row[m] for m in measures], *rest) for row, *rest in rows if row.keys() >= set(measures)]
        features, sound, groups = map(np.array, zip(*usable, strict=True))
        scores = np.zeros(len(sound))
        for group in set(groups):
            bias, *weights = regress(features[groups != group], sound[groups != group])
            scores[groups == group] = bias + features[groups == group] @ weights
        area = mannwhitneyu(scores[sound], scores[~sound]).statistic / (sound.sum() * (~sound).sum())
        print(f"{name}: AUC {area:.2f} on {len(sound)} rewrites, {(~sound).sum()} of them broken")
        fitted[name] = dict(zip(("bias", *measures), regress(features, sound).round(3).tolist(), strict=True))
    WEIGHTS_FILE.write_text(json.dumps(fitted, indent=1) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    measuring, fitting = commands.add_parser("measure"), commands.add_parser("fit")
    for name in ("model", "sources", "out"):
        measuring.add_argument(name, type=Path, metavar=name.upper())
    for flag, name in (("--from", "source"), ("--to", "target")):
        measuring.add_argument(flag, dest=name, required=True, metavar="DOMAIN")
    fitting.add_argument("outs", nargs="+", type=Path, metavar="OUT")
    measuring.set_defaults(run=measure)
    fitting.set_defaults(run=fit)
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()
