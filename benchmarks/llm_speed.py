"""Time an llm model with all checks on, against `llama-server` with the same base, examples and lines and no checks.

    llm_speed.py MODEL SOURCES WEIGHTS.gguf --from neg --to pos

Both run on one thread, in 8 bits, and are timed in CPU seconds once they have read the examples. WEIGHTS.gguf is made
if it is not there. Needs `pip install gguf`, and llama.cpp's `llama-server` on the PATH.
"""

import argparse
import resource
import time
from pathlib import Path

import llama_server
import torch

from fairseq_dlsm import load
from fairseq_dlsm.backbones.chat import Question, bases
from fairseq_dlsm.backbones.chat.endpoint import CONCURRENT, EndpointChat
from fairseq_dlsm.backbones.integers import Int8Linear
from fairseq_dlsm.rewriting.llm import prompts
from fairseq_dlsm.rewriting.llm.edits import Text
from fairseq_dlsm.text.reading import read_lines


def matrix_rate() -> float:
    """Operations a second of one large int8 product."""
    inputs = torch.randn(512, 2048)
    layer = Int8Linear(torch.randn(11008, 2048), None, inputs)
    seconds = []
    for _ in range(10):
        start = time.process_time()
        layer(inputs)
        seconds.append(time.process_time() - start)
    return 2 * 512 * 2048 * 11008 / min(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("model", "sources", "weights"):
        parser.add_argument(name, type=Path, metavar=name.upper())
    for flag, name in (("--from", "source"), ("--to", "target")):
        parser.add_argument(flag, dest=name, required=True, metavar="DOMAIN")
    args = parser.parse_args()
    torch.set_num_threads(1)
    lines, model = list(read_lines(args.sources)), load(args.model, "cpu")
    proposer, base = model.rewriter.chooser.proposer, bases.Base(**model.description["base"])

    start = time.process_time()
    model.rewriter.prepare()
    local, ready = proposer.chat.chat, time.process_time()
    before = local.tokens_read
    model.rewrite(lines, args.target, source=args.source)
    seconds, tokens = time.process_time() - ready, local.tokens_read - before
    config, ours = local.network.config, len(lines) / seconds
    width, shared = config.hidden_size, config.num_key_value_heads / config.num_attention_heads
    weights = config.num_hidden_layers * width * (2 * width * (1 + shared) + 3 * config.intermediate_size)
    share = 2 * weights * tokens / seconds / matrix_rate()
    print(f"ours: ready in {ready - start:.0f} s, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")
    print(f"ours: {ours:.2f} lines and {tokens / seconds:.0f} tokens a CPU second, {share:.0%} of the int8 matrix rate")

    if not args.weights.exists():
        llama_server.convert(bases.locate(base), args.weights)
    direction = proposer.judge(model.domains.index(args.source), model.domains.index(args.target)).direction
    questions = [Question(prompts.question(t.prose, direction.contrast.hints(t)), t.prose) for t in map(Text, lines)]
    with llama_server.serving(args.weights) as server:
        chat = EndpointChat(server.url, base.name)
        for count in (1, CONCURRENT):  # The slots may copy what the first has read.
            chat.write(direction.preamble, [Question("Hello.", "Hello.")] * count)
        start = server.cpu_seconds()
        chat.write(direction.preamble, questions)
        theirs = len(lines) / (server.cpu_seconds() - start)
    print(f"llama-server: {theirs:.2f} lines a CPU second\nratio: {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
