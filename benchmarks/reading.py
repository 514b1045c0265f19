"""Make a sheet for a blind reading of rewrites, and count the verdicts; see docs/results.md.

    reading.py sheet CORPUS OUT ours=OUTPUTS [other=OUTPUTS ...] --split test --lines 100 --seed 1
    reading.py tally OUT

OUTPUTS is a folder of <from>-<to> files. Copying, and the first reference if there is one, are always on the sheet.
Give OUT/sheet.txt alone to a reader who knows nothing of the systems. The reader writes OUT/verdicts.txt.
"""

import argparse
import json
import random
from collections import defaultdict
from pathlib import Path

from scipy.stats import binomtest

from fairseq_dlsm import Corpus
from fairseq_dlsm.evaluation.inputs import find_systems, read_outputs, read_problem
from fairseq_dlsm.evaluation.panel.prose import as_prose

RULES = """Under each sentence stand its rewrites into another style, shuffled. Take each as an editor would who
has to print it unaltered, and answer yes (1) or no (0) three times:
1. Is it in the wanted style, with no clear trace of the old one? An unchanged one passes only if it already was.
2. Does it keep the meaning? No name, number, negation, claim or main point may be lost, altered or invented. Where the
   styles are sentiments, the opinion is the style, and its subject is the meaning.
3. Is it at least as grammatical and sensible as the source?
Pay no heed to case, spacing or a last full stop. In verdicts.txt, give each rewrite a line such as: 17 101
"""


def sheet(args: argparse.Namespace) -> None:
    corpus = Corpus.open(args.corpus)
    found = find_systems(args.systems, corpus.domains)
    systems = {name: read_outputs(name, files, corpus.domains, None) for name, files in found.items()}
    directions = sorted(set.intersection(*map(set, systems.values())))
    text, key, shuffler = [RULES], [], random.Random(args.seed)
    for direction in directions:
        sources, references, _ = read_problem(corpus, args.split, direction, None, None)
        columns = {"copy": sources, **({"reference": references[0]} if references else {})}
        columns |= {name: lines[direction] for name, lines in systems.items()}
        count = min(len(sources), args.lines // len(directions))
        for row in sorted(random.Random(args.seed).sample(range(len(sources)), count)):
            source, authors = as_prose(sources[row]).lower(), defaultdict(list)
            for name, lines in columns.items():
                authors[as_prose(lines[row]).lower()].append(name)
            text.append(f"\n{' -> '.join(direction)}: {source}")
            for rewrite in shuffler.sample(sorted(authors), len(authors)):
                key.append([authors[rewrite], rewrite == source])
                text.append(f"  {len(key)}. {rewrite}")
    args.out.mkdir(parents=True, exist_ok=True)
    (args.out / "sheet.txt").write_text("\n".join(text) + "\n", encoding="utf-8")
    (args.out / "key.json").write_text(json.dumps(key), encoding="utf-8")


def tally(args: argparse.Namespace) -> None:
    """A line is good if it passes all three questions, and broken if it was changed and fails the second or third."""
    verdicts = dict(map(str.split, filter(str.strip, (args.out / "verdicts.txt").read_text().splitlines())))
    marks = defaultdict(list)
    for number, (names, unchanged) in enumerate(json.loads((args.out / "key.json").read_text()), 1):
        verdict = verdicts[str(number)]
        sound = unchanged or verdict[1:] == "11"
        for name in names:
            marks[name].append((sound and verdict[0] == "1", not sound))
    for name, rows in marks.items():
        good, broken = (100 * sum(column) / len(rows) for column in zip(*rows, strict=True))
        low, high = binomtest(sum(row[0] for row in rows), len(rows)).proportion_ci(method="wilson")
        print(f"{name:20} good {good:3.0f} [{100 * low:.0f}, {100 * high:.0f}]  broken {broken:3.0f}  of {len(rows)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    making, counting = commands.add_parser("sheet"), commands.add_parser("tally")
    making.add_argument("corpus")
    for command, run in ((making, sheet), (counting, tally)):
        command.add_argument("out", type=Path)
        command.set_defaults(run=run)
    making.add_argument("systems", nargs="+", metavar="NAME=OUTPUTS")
    making.add_argument("--split", default="valid")
    making.add_argument("--lines", type=int, default=100)
    making.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()
