"""What a user would try instead: the llm preset's base under one plain prompt.

    prompted.py SOURCES OUT/neg-pos --from negative --to positive [--base NAME]

It writes a line for each line of SOURCES, by greedy decoding in the preset's own runtime.
"""

import argparse
from pathlib import Path

from fairseq_dlsm.backbones.chat import Chat, Preamble, Question, bases
from fairseq_dlsm.text.reading import read_lines

PROMPT = (
    "The user's text is in this style: {source}. Rewrite it in this style: {target}. "
    "Change only what the style needs, and keep the rest. Answer with the rewritten text alone."
)


def prompted(chat: Chat, lines: list[str], source: str, target: str) -> list[str]:
    """The first line of each answer, without quotation marks that the model put around it."""
    answers = chat.write(Preamble(PROMPT.format(source=source, target=target)), [Question(x, x) for x in lines])
    firsts = (answer.text.strip().partition("\n")[0].strip() for answer in answers)
    return [
        first[1:-1] if first[:1] == first[-1:] == '"' and not line.startswith('"') else first
        for first, line in zip(firsts, lines, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sources", type=Path, metavar="SOURCES", help="one sentence a line")
    parser.add_argument("out", type=Path, metavar="OUTPUTS", help="the file to write")
    for flag, name in (("--from", "source"), ("--to", "target")):
        parser.add_argument(flag, dest=name, required=True, metavar="WORDS", help="a style's plain name")
    parser.add_argument("--base", default=bases.DEFAULT, metavar="NAME")
    args = parser.parse_args()
    chat = bases.chat_of(bases.fetch(args.base), bases.Serving(), None)
    outputs = prompted(chat, list(read_lines(args.sources)), args.source, args.target)
    args.out.parent.mkdir(parents=True, exist_ok=True)
    args.out.write_text("".join(f"{line}\n" for line in outputs), encoding="utf-8")


if __name__ == "__main__":
    main()
