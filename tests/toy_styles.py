"""A small world of restaurant talk in three styles, where the right transfer of each sentence is known."""

import random
from pathlib import Path

STYLES = ("formal", "casual", "pirate")
_STYLED = {
    "good": ("excellent", "awesome", "grand"),
    "bought": ("purchased", "grabbed", "plundered"),
    "very": ("rather", "super", "mighty"),
    "friend": ("colleague", "buddy", "matey"),
    "thanks": ("Regards", "Cheers", "Ahoy"),
}
_FOODS = ("soup", "bread", "fish", "rice", "cake", "tea", "salad", "pie")
_TEMPLATES = (
    "The {food} was {good}.",
    "The {food} at {name} was {good} today.",
    "We {bought} some {food} for {price}.",
    "{name} {bought} some {food} and {other}.",
    "It is {very} cold in {name}.",
    "My {friend} likes the {food}.",
    "My {friend} {name} is {very} late.",
    "{thanks}, and enjoy the {food}!",
    "{name}'s {rare} cost {price} {emoji} and was {good}.",
)


def _word(generator: random.Random) -> str:
    return "".join(generator.choice("bdfgklmnprstvz") + generator.choice("aeiou") for _ in range(3))


def sentences(style: str, count: int, seed: int = 0, tokenized: bool = False) -> list[str]:
    """Sentences in a style. With the same seed, those of two styles correspond."""
    generator, lines = random.Random(seed), []
    styled = {slot: forms[STYLES.index(style)] for slot, forms in _STYLED.items()}
    for _ in range(count):
        food, other = generator.sample(_FOODS, 2)
        rare = {
            "name": _word(generator).title(),
            "rare": _word(generator),
            "emoji": chr(generator.randrange(64) + 0x1F600),
        }
        price = f"${generator.randrange(2, 99)}.{generator.randrange(10, 99)}"
        lines.append(generator.choice(_TEMPLATES).format(food=food, other=other, price=price, **rare, **styled))
    if tokenized:
        lines = [f"{line[:-1]} {line[-1]}".lower().replace(",", " ,").replace("'s", " 's") for line in lines]
    return lines


def write_lines(path: Path, lines: list[str]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def write_corpus(folder: Path, styles: tuple[str, ...] = STYLES[:2], size: int = 400, tokenized: bool = False) -> Path:
    """Text that is not parallel to train on, and 12 sentences a style to validate and test on."""
    for number, style in enumerate(styles):
        for split, count, seed in (("train", size, 10), ("valid", 12, 20), ("test", 12, 30)):
            write_lines(folder / f"{split}.{style}", sentences(style, count, seed + number, tokenized))
    return folder
