"""Compare with what a user would try instead: a small instruction-tuned model and one prompt.

    prompted.py convert SMOL
    prompted.py rewrite SMOL SOURCES OUT/neg-pos --from neg=negative --to pos=positive [--model MODEL]

`convert` downloads SmolLM2-1.7B-Instruct (3.4 GB, Apache-2.0) and stores it in SMOL, in int8. `rewrite` writes a line
for each line of SOURCES and prints sentences a CPU second, on one thread and without loading. With --model it times
that model folder on the same lines, with all checks on. Needs `pip install gguf`, and llama.cpp's `llama-server`
on the PATH, built for the processor: a generic build takes over twice as long. CTranslate2's int8 is no fair stand-in,
since it garbles words that this model gets right in fp32.
"""

import argparse
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import llama_server
import torch
from transformers import AutoTokenizer

from fairseq_dlsm import load
from fairseq_dlsm.text.reading import read_lines

BASE = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
PROMPT = (
    "The next sentence is in this style: {source}. Rewrite it in this style: {target}. "
    "Change only what the style needs, and keep the rest. Answer with the rewritten sentence alone.\n\n{sentence}"
)

Rewrite = Callable[[list[str]], list[str]]


class Domain(NamedTuple):
    """A domain's name in the model folder, and the words for it in the prompt."""

    name: str
    description: str


def domain(argument: str) -> Domain:
    """Read NAME or NAME=DESCRIPTION."""
    name, _, description = argument.partition("=")
    return Domain(name, description or name)


def prompted(server: llama_server.Server, folder: Path, source: Domain, target: Domain) -> Rewrite:
    """Greedy decoding, several lines at a time. Each slot has read the instruction before the first."""
    tokenizer = AutoTokenizer.from_pretrained(folder)

    def answer(line: str) -> str:
        request = PROMPT.format(source=source.description, target=target.description, sentence=line)
        chat = tokenizer.apply_chat_template([{"role": "user", "content": request}], add_generation_prompt=True)
        written = server.complete(chat["input_ids"], 2 * len(tokenizer.tokenize(line)) + 20)
        return first_line(tokenizer.decode(written, skip_special_tokens=True), line)

    def rewrite(lines: list[str]) -> list[str]:
        with ThreadPoolExecutor(llama_server.SLOTS) as pool:
            return list(pool.map(answer, lines))

    rewrite(["Hello."] * llama_server.SLOTS)
    return rewrite


def first_line(answer: str, source: str) -> str:
    """The answer's first line, without quotation marks that the model put around it."""
    line = answer.strip().partition("\n")[0].strip()
    return line[1:-1] if line[:1] == line[-1:] == '"' and not source.startswith('"') else line


def timed(name: str, rewrite: Rewrite, lines: list[str], clock: Callable[[], float]) -> tuple[list[str], float]:
    """The outputs and the speed, after one line to warm up."""
    rewrite(lines[:1])
    start = clock()
    outputs = rewrite(lines)
    speed = len(lines) / (clock() - start)
    print(f"{name}: {speed:.2f} sentences a CPU second", flush=True)
    return outputs, speed


def compare(args: argparse.Namespace) -> None:
    """Write the prompted model's outputs, and time both systems."""
    torch.set_num_threads(1)
    lines = list(read_lines(args.sources))
    model = load(args.model, "cpu") if args.model else None
    args.out.parent.mkdir(parents=True, exist_ok=True)
    with llama_server.serving(args.folder) as server:
        rewrite = prompted(server, args.folder, args.source, args.target)
        outputs, theirs = timed(str(args.folder), rewrite, lines, server.cpu_seconds)
    args.out.write_text("".join(f"{line}\n" for line in outputs), encoding="utf-8")
    if model:
        transfer = partial(model.transfer, to=args.target.name, source=args.source.name)
        _, ours = timed(args.model, transfer, lines, time.process_time)
        print(f"ratio: {ours / theirs:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    converting, rewriting = commands.add_parser("convert"), commands.add_parser("rewrite")
    for command in (converting, rewriting):
        command.add_argument("folder", type=Path, metavar="SMOL")
    rewriting.add_argument("sources", type=Path, metavar="SOURCES", help="one sentence a line")
    rewriting.add_argument("out", type=Path, metavar="OUTPUTS", help="the file to write")
    for flag, name in (("--from", "source"), ("--to", "target")):
        rewriting.add_argument(flag, dest=name, type=domain, required=True, metavar="NAME[=DESCRIPTION]")
    rewriting.add_argument("--model", metavar="MODEL", help="a folder from dlsm fit, to time beside it")
    args = parser.parse_args()
    if args.command == "convert":
        llama_server.convert(BASE, args.folder)
    else:
        compare(args)


if __name__ == "__main__":
    main()
