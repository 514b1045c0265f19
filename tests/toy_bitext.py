"""A made-up language pair whose true links are known."""

import random
from pathlib import Path
from typing import NamedTuple

from fairseq_dlsm.alignment.links import Links, format_links
from fairseq_dlsm.alignment.scoring import score


class ToyBitext(NamedTuple):
    pairs: list[tuple[str, str]]
    links: list[list[tuple[int, int]]]

    def aer(self, found) -> float:
        """Of lists of links, or of lines of `i-j`."""
        found = [parse(links) if isinstance(links, str) else links for links in found]
        return score(found, [Links(set(links), set(links)) for links in self.links]).aer

    def with_particles(self) -> "ToyBitext":
        """Under another scheme of annotation, `zu` shares the link of the word after it."""
        links = []
        for (_, target), own in zip(self.pairs, self.links, strict=True):
            words = target.split()
            links.append(sorted([*own, *((i, j - 1) for i, j in own if j and words[j - 1] == "zu")]))
        return self._replace(links=links)

    def write(self, prefix: Path) -> tuple[Path, Path]:
        """PREFIX.src and PREFIX.tgt, and the links as PREFIX.gold."""
        columns = (*zip(*self.pairs, strict=True), map(format_links, self.links))
        for ending, lines in zip((".src", ".tgt", ".gold"), columns, strict=True):
            prefix.with_suffix(ending).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return prefix.with_suffix(".src"), prefix.with_suffix(".tgt")


def parse(line: str) -> list[tuple[int, int]]:
    return [tuple(map(int, link.split("-"))) for link in line.partition("|||")[0].split()]


def spell(number: int, letters: str) -> str:
    return "".join(letters[int(digit)] for digit in f"{number:02}")


def toy_bitext(size: int, seed: int = 0, lengths: tuple[int, int] = (3, 9)) -> ToyBitext:
    """No word looks like its translation. Every third word swaps with the next, and `zu` translates nothing."""
    draw, pairs, links = random.Random(seed), [], []
    for _ in range(size):
        words = draw.choices(range(40), k=draw.randint(*lengths))
        order: list[int | None] = []
        for i, word in enumerate(words):
            swapped = i and words[i - 1] % 3 == 0 and word % 3
            order.insert(len(order) - bool(swapped), i)
        if draw.random() < 0.3:
            order.insert(draw.randrange(len(order)), None)
        target = ["zu" if i is None else spell(words[i], "klmnopqrst") for i in order]
        pairs.append((" ".join(spell(word, "abcdefghij") for word in words), " ".join(target)))
        links.append(sorted((i, j) for j, i in enumerate(order) if i is not None))
    return ToyBitext(pairs, links)
