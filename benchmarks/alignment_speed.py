"""Time `dlsm align` as a user runs it: against eflomal, on one and two threads, and on ten times the pairs.

    python benchmarks/alignment_speed.py SOURCE TARGET [--gold GOLD] [--eflomal PATH] [--only threads]

The gold links are those of the first pairs. Wall-clock figures need an otherwise idle machine.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from anyascii import anyascii

from fairseq_dlsm.alignment.links import read_links
from fairseq_dlsm.alignment.reading import tokens
from fairseq_dlsm.alignment.scoring import score
from fairseq_dlsm.text.reading import read_lines

CYRILLIC = str.maketrans("abcdefghijklmnopqrstuvwxyz", "абцдефгхижклмнопқрстувўҳыз")


class Cost(NamedTuple):
    """What a command took, start-up included."""

    wall: float
    cpu: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.wall:6.2f} s wall {self.cpu:7.2f} s CPU {self.megabytes:5.0f} MB"


def measure(command: list[str], output: Path) -> Cost:
    """Run a command with its standard output in a file."""
    with output.open("w") as file:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=file)
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"failed: {' '.join(command)}")
    unit = 1 if sys.platform == "darwin" else 1024
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e6)


def in_cyrillic(word: str) -> str:
    """Letter for letter, without accents."""
    return "".join(anyascii(word).lower().split()).translate(CYRILLIC) or word


class Bench:
    """A bitext and a scratch folder."""

    def __init__(self, args: argparse.Namespace, folder: Path) -> None:
        self.args, self.folder, self.links = args, folder, folder / "links"
        self.sides = [list(read_lines(path)) for path in (args.source, args.target)]
        self.size = args.first or len(self.sides[0])
        if args.cyrillic:
            side = self.sides[args.cyrillic == "target"]
            side[:] = [" ".join(map(in_cyrillic, tokens(line))) for line in side]

    def files(self, pairs: int) -> list[str]:
        """Write this many pairs, repeating the text if it has fewer."""
        paths = [self.folder / name for name in ("source", "target")]
        for path, lines in zip(paths, self.sides, strict=True):
            with path.open("w", encoding="utf-8") as file:
                file.writelines(lines[number % self.size] + "\n" for number in range(pairs))
        return list(map(str, paths))

    def align(self, pairs: int, threads: int = 1) -> Cost:
        """Run `dlsm align` with its defaults."""
        command = [sys.executable, "-m", "fairseq_dlsm", "align", *self.files(pairs), "--quiet", f"--threads={threads}"]
        return measure(command, self.links)

    def peer(self) -> None:
        """CPU time and AER beside eflomal's, both in both directions. Ours is timed before and after eflomal."""
        ours = self.align(self.size)
        print(f"dlsm align, {self.size} pairs: {ours}")
        gold = read_links(self.args.gold, None) if self.args.gold else []
        if gold:
            print(" ", score((links.sure for links in read_links(self.links, first=len(gold))), gold))
        if not self.args.eflomal:
            return
        (source, target), forward, reverse = self.files(self.size), self.folder / "forward", self.folder / "reverse"
        flags = ["-s", source, "-t", target, "-f", str(forward), "-r", str(reverse)]
        theirs = measure([self.args.eflomal, *flags], self.links)
        again = self.align(self.size)
        print(f"dlsm align, again: {again}")
        print(f"eflomal: {theirs}\n  share of eflomal's CPU time: {(ours.cpu + again.cpu) / 2 / theirs.cpu:.3f}")
        if gold:
            ahead, back = ([links.sure for links in read_links(path, first=len(gold))] for path in (forward, reverse))
            for name, found in (("forward", ahead), ("reverse", back), ("intersection", map(set.__and__, ahead, back))):
                print(f"  {name}: {score(found, gold)}")

    def threads(self) -> None:
        """The best wall-clock time of a few runs, taken in turns."""
        runs = [[self.align(self.size, threads) for threads in (1, 2)] for _ in range(self.args.repeats)]
        one, two = map(min, zip(*runs, strict=True))
        print(f"{self.size} pairs, 1 thread:  {one}\n{self.size} pairs, 2 threads: {two}")
        print(f"  speed-up: {one.wall / two.wall:.2f}")

    def growth(self) -> None:
        """A tenth of the text, all of it, and ten copies: the last step grows the corpus but not the model."""
        before = None
        for pairs in (self.size // 10, self.size, self.size * 10):
            cost = self.align(pairs)
            print(f"{pairs:8} pairs: {cost}" + (f"  {cost.cpu / before.cpu:.1f} times the CPU time" if before else ""))
            before = cost


def main() -> None:
    """Run the chosen comparisons."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source")
    parser.add_argument("target")
    parser.add_argument("--gold")
    parser.add_argument("--eflomal", help="the path of eflomal-align")
    parser.add_argument("--first", type=int, metavar="N", help="use only the first N pairs")
    parser.add_argument("--cyrillic", choices=("source", "target"), help="respell this side")
    parser.add_argument("--only", choices=("peer", "threads", "growth"))
    parser.add_argument("--repeats", type=int, default=3, help="of the comparison of threads")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(args, Path(folder))
        bench.align(10)  # The first run after installing compiles the kernels.
        for name in [args.only] if args.only else ["peer", "threads", "growth"]:
            getattr(bench, name)()


if __name__ == "__main__":
    main()
