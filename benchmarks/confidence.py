"""Refit the weights of an llm or a pretrained model's confidence to blind readings; see docs/rewriting.md.

    confidence.py measure MODEL SOURCES OUT --from neg --to pos
    confidence.py fit OUT [OUT ...]

`measure` rewrites each line of SOURCES, which must not be test text, and writes the measures and a sheet into OUT. Give
OUT/sheet.txt alone to a reader, who writes OUT/verdicts.txt. `fit` prints the AUC of each regression on corpora that it
was not fitted to, and writes the weights into the package. Measure several corpora, all with models of one kind.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from reading import RULES
from scipy.stats import mannwhitneyu

from fairseq_dlsm import Model, load
from fairseq_dlsm.rewriting.confidence import Logistic
from fairseq_dlsm.rewriting.llm.direction import Request
from fairseq_dlsm.rewriting.llm.edits import Text
from fairseq_dlsm.rewriting.llm.judge import WEIGHTS_FILE
from fairseq_dlsm.rewriting.proposing import Source
from fairseq_dlsm.rewriting.seq2seq import judging
from fairseq_dlsm.text.reading import read_lines

REGRESSIONS = {
    "llm": {"reading": ("restored", "lost", "prior", "jarring", "doubt", "come"), "asking": ("verdict", "come")},
    **{name: {name: tuple(sound.weights)} for name, sound in judging.SOUND.items()},
}
"""The measures of each. `asking` serves behind an endpoint, which cannot score a given text."""

Measured = list[tuple[str, str, dict[str, float]]]
"""Each source, its rewrite and their measures."""


def measure_llm(model: Model, lines: list[str], ends: list[int], asking: bool) -> Measured:
    judge, texts = model.rewriter.chooser.proposer.judge(*ends), list(map(Text, lines))
    proposed = zip(texts, judge.direction.propose(list(map(Request, texts))), strict=True)
    sources, proposals = zip(*((t, p) for t, p in proposed if p and p.text != t.written), strict=True)
    rows = judge.measure(sources, proposals)
    if asking:
        verdicts = judge.ask([(source, Text(p.text)) for source, p in zip(sources, proposals, strict=True)])
        rows = [row | {"verdict": verdict} for row, verdict in zip(rows, verdicts, strict=True)]
    return [(source.written, p.text, row) for source, p, row in zip(sources, proposals, rows, strict=True)]


def measure_pretrained(model: Model, lines: list[str], ends: list[int]) -> Measured:
    sentences = (sentence for line in lines for sentence in model.rewriter.codec.split(line))
    sources = [Source(tuple(word.token for word in sentence.words), *ends) for sentence in sentences]
    rewrites = judging.first_rewrites(model.rewriter.chooser, sources)
    return [(" ".join(source.words), " ".join(words), dict(row)) for source, words, row in rewrites]


def measure(args: argparse.Namespace) -> None:
    model, lines = load(args.model), [line.strip() for line in read_lines(args.sources) if line.strip()]
    kind, ends = model.description["kind"], list(map(model.domains.index, (args.source, args.target)))
    found = measure_llm(model, lines, ends, args.asking) if kind == "llm" else measure_pretrained(model, lines, ends)
    direction = f"{args.source} -> {args.target}"
    blocks = (f"\n{direction}: {old}\n  {number}. {new}\n" for number, (old, new, _) in enumerate(found, 1))
    args.out.mkdir(parents=True, exist_ok=True)
    (args.out / "sheet.txt").write_text(RULES + "".join(blocks), encoding="utf-8")
    if kind != "llm":
        kind = "student" if model.rewriter.chooser.proposer.parts.paired else "steered"
    stored = {"kind": kind, "domains": model.domains, "rows": [row for _, _, row in found]}
    (args.out / "measures.json").write_text(json.dumps(stored))


def fit(args: argparse.Namespace) -> None:
    rows, verdicts, corpora = [], [], []
    for out in args.outs:
        read = dict(map(str.split, filter(str.strip, (out / "verdicts.txt").read_text().splitlines())))
        stored = json.loads((out / "measures.json").read_text())
        rows += stored["rows"]
        verdicts += [read[str(number + 1)][1:] == "11" for number in range(len(stored["rows"]))]
        corpora += [" ".join(stored["domains"])] * len(stored["rows"])
    table, sound, groups, fitted = np.array(rows), np.array(verdicts), np.array(corpora), {}
    for name, measures in REGRESSIONS[stored["kind"]].items():
        if not all(row.keys() >= {*measures} for row in rows):
            continue
        start, scores = Logistic(0, dict.fromkeys(measures, 0.0)), np.zeros(len(rows))
        for own in (groups == group for group in set(corpora)):
            others = start.refitted(list(table[~own]), sound[~own])
            scores[own] = [others(row, {}) for row in table[own]]
        area = mannwhitneyu(scores[sound], scores[~sound]).statistic / (sound.sum() * (~sound).sum())
        print(f"{name}: AUC {area:.2f} on {len(sound)} rewrites, {(~sound).sum()} of them broken")
        fitted[name] = start.refitted(rows, sound).to_state()
    file = WEIGHTS_FILE if stored["kind"] == "llm" else judging.SOUND_FILE
    file.write_text(json.dumps(json.loads(file.read_text()) | fitted, indent=1) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    measuring, fitting = commands.add_parser("measure"), commands.add_parser("fit")
    for name in ("model", "sources", "out"):
        measuring.add_argument(name, type=Path, metavar=name.upper())
    for flag, name in (("--from", "source"), ("--to", "target")):
        measuring.add_argument(flag, dest=name, required=True, metavar="DOMAIN")
    measuring.add_argument("--asking", action="store_true", help="also measure what serves behind an endpoint")
    fitting.add_argument("outs", nargs="+", type=Path, metavar="OUT")
    measuring.set_defaults(run=measure)
    fitting.set_defaults(run=fit)
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()
