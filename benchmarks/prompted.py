"""Compare with what a user would try instead: a small instruction-tuned model and one prompt.

    prompted.py convert SMOL
    prompted.py rewrite SMOL SOURCES OUT/neg-pos --from neg=negative --to pos=positive [--model MODEL]

`convert` downloads SmolLM2-1.7B-Instruct (3.4 GB, Apache-2.0) and stores it in SMOL, in int8. `rewrite` writes a line
for each line of SOURCES and prints sentences a CPU second, on one thread and without loading. With --model it times
that model folder on the same lines, with all checks on. Needs `pip install ctranslate2`.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import ctranslate2
import numpy as np
import torch
from transformers import AutoTokenizer

from fairseq_dlsm import load
from fairseq_dlsm.backbones.integers import WEIGHT_LEVELS
from fairseq_dlsm.text.reading import read_lines

BASE = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
PROMPT = (
    "The next sentence is in this style: {source}. Rewrite it in this style: {target}. "
    "Change only what the style needs, and keep the rest. Answer with the rewritten sentence alone.\n\n{sentence}"
)
BATCH_SIZE = 16

Rewrite = Callable[[list[str]], list[str]]


class Domain(NamedTuple):
    """A domain's name in the model folder, and the words for it in the prompt."""

    name: str
    description: str


def domain(argument: str) -> Domain:
    """Read NAME or NAME=DESCRIPTION."""
    name, _, description = argument.partition("=")
    return Domain(name, description or name)


def convert(base: str, folder: Path) -> None:
    """Store the network in int8, with its tokeniser.

    On a processor with AVX2 alone, weights of the full 8 bits overflow and every answer is one repeated word.
    """
    spec = ctranslate2.converters.TransformersConverter(base, load_as_float16=True)._load()
    spec.validate()
    spec.optimize("int8")
    variables, share = spec.variables(), np.float32(WEIGHT_LEVELS / 127)
    for name, weight in variables.items() if torch.backends.cpu.get_cpu_capability() == "AVX2" else ():
        if f"{name}_scale" in variables and not isinstance(weight, str):  # A string names a tied weight.
            weight.array = np.rint(weight.array * share).astype(np.int8)
            variables[f"{name}_scale"].array *= share
    folder.mkdir(parents=True)
    spec.save(str(folder))
    AutoTokenizer.from_pretrained(base).save_pretrained(folder)


def prompted(folder: Path, source: Domain, target: Domain) -> Rewrite:
    """Greedy decoding in batches. The instruction, which all lines share, is computed once."""
    tokenizer = AutoTokenizer.from_pretrained(folder)
    generator = ctranslate2.Generator(str(folder), compute_type="int8", intra_threads=1)
    request = PROMPT.format(source=source.description, target=target.description, sentence="\0")
    chat = tokenizer.apply_chat_template(
        [{"role": "user", "content": request}], tokenize=False, add_generation_prompt=True
    )
    before, after = chat.split("\0")

    def rewrite(lines: list[str]) -> list[str]:
        prompts = [tokenizer.tokenize(line + after) for line in lines]
        order = sorted(range(len(lines)), key=lambda index: len(prompts[index]))
        outputs = [""] * len(lines)
        for start in range(0, len(order), BATCH_SIZE):
            batch = order[start : start + BATCH_SIZE]
            results = generator.generate_batch(
                [prompts[index] for index in batch],
                static_prompt=tokenizer.tokenize(before),
                include_prompt_in_result=False,
                max_length=2 * len(prompts[batch[-1]]) + 10,
                end_token=tokenizer.eos_token,
            )
            for index, result in zip(batch, results, strict=True):
                outputs[index] = first_line(tokenizer.decode(result.sequences_ids[0]), lines[index])
        return outputs

    return rewrite


def first_line(answer: str, source: str) -> str:
    """The answer's first line, without quotation marks that the model put around it."""
    line = answer.strip().partition("\n")[0].strip()
    return line[1:-1] if line[:1] == line[-1:] == '"' and not source.startswith('"') else line


def timed(name: str, rewrite: Rewrite, lines: list[str]) -> tuple[list[str], float]:
    """The outputs and the speed, after one line to warm up."""
    rewrite(lines[:1])
    start = time.process_time()
    outputs = rewrite(lines)
    speed = len(lines) / (time.process_time() - start)
    print(f"{name}: {speed:.2f} sentences a CPU second", flush=True)
    return outputs, speed


def compare(args: argparse.Namespace) -> None:
    """Write the prompted model's outputs, and time both systems."""
    torch.set_num_threads(1)
    lines = list(read_lines(args.sources))
    model = load(args.model, "cpu") if args.model else None
    args.out.parent.mkdir(parents=True, exist_ok=True)
    outputs, theirs = timed(str(args.folder), prompted(args.folder, args.source, args.target), lines)
    args.out.write_text("".join(f"{line}\n" for line in outputs), encoding="utf-8")
    if model:
        _, ours = timed(args.model, lambda text: model.transfer(text, args.target.name, source=args.source.name), lines)
        print(f"ratio: {ours / theirs:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    converting, rewriting = commands.add_parser("convert"), commands.add_parser("rewrite")
    for command in (converting, rewriting):
        command.add_argument("folder", type=Path, metavar="SMOL")
    converting.add_argument("--base", default=BASE, help="another chat model, by name or folder")
    rewriting.add_argument("sources", type=Path, metavar="SOURCES", help="one sentence a line")
    rewriting.add_argument("out", type=Path, metavar="OUTPUTS", help="the file to write")
    for flag, name in (("--from", "source"), ("--to", "target")):
        rewriting.add_argument(flag, dest=name, type=domain, required=True, metavar="NAME[=DESCRIPTION]")
    rewriting.add_argument("--model", metavar="MODEL", help="a folder from dlsm fit, to time beside it")
    args = parser.parse_args()
    if args.command == "convert":
        convert(args.base, args.folder)
    else:
        compare(args)


if __name__ == "__main__":
    main()
