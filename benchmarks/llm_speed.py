"""Time an llm model with all checks on, against `llama-server` with the same base, examples and lines and no checks.

    llm_speed.py MODEL SOURCES WEIGHTS.gguf --from neg --to pos

Both run on one thread, in 8 bits, and are timed in CPU seconds once they have read the examples. WEIGHTS.gguf is made
if it is not there. llama.cpp's `llama-server` must be on the PATH, and be built for this processor: conda-forge's build
for x86 does not use AVX. Each side's rewrites are printed before its figures.
"""

import argparse
import resource
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import llama_server
import torch
import urllib3
from int8_rate import matrix_rate

from fairseq_dlsm import load
from fairseq_dlsm.backbones.chat import Preamble, Question, bases, endpoint
from fairseq_dlsm.rewriting.llm.direction import Request
from fairseq_dlsm.rewriting.llm.edits import Text
from fairseq_dlsm.text.reading import read_lines


def served(weights: Path, preamble: Preamble, questions: list[Question]) -> tuple[list[str], float, str]:
    """The server's answers, its CPU seconds for them, and an account of its tokens."""
    endpoint.TIMEOUT = urllib3.Timeout(read=None)  # A request that is sent again would count twice.
    with TemporaryDirectory() as folder, llama_server.serving(weights, "--slot-save-path", folder) as server:
        # Each slot would read the examples anew, so one does, and the others get a copy.
        body = {"messages": preamble.messages("Hello."), "chat_template_kwargs": {"enable_thinking": False}}
        server.post("/v1/chat/completions", body | {"id_slot": 0, "max_tokens": 1})
        for slot in range(endpoint.CONCURRENT):
            server.post(f"/slots/{slot}?action={'restore' if slot else 'save'}", {"filename": "examples"})
        start, before = server.cpu_seconds(), server.tokens()
        answers = endpoint.EndpointChat(server.url, weights.stem).write(preamble, questions)
        seconds = server.cpu_seconds() - start
        read, written = (now - then for now, then in zip(server.tokens(), before, strict=True))
    account = f"ready in {start:.0f} s and {before[0]} tokens, then {read} read and {written} written"
    return [answer.text for answer in answers], seconds, account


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
    rewrites = model.rewrite(lines, args.target, source=args.source)
    seconds, tokens = time.process_time() - ready, local.tokens_read - before
    config, ours = local.network.config, len(lines) / seconds
    width, shared = config.hidden_size, config.num_key_value_heads / config.num_attention_heads
    weights = config.num_hidden_layers * width * (2 * width * (1 + shared) + 3 * config.intermediate_size)
    share = 2 * weights * tokens / seconds / matrix_rate()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(*rewrites, sep="\n")
    print(f"ours: ready in {ready - start:.0f} s and {before} tokens, then {tokens} read, in {peak:.1f} GB")
    print(f"ours: {ours:.3f} lines and {tokens / seconds:.1f} tokens a CPU second, {share:.0%} of the int8 matrix rate")

    if not args.weights.exists():
        llama_server.convert(bases.locate(base), args.weights)
    direction = proposer.judge(model.domains.index(args.source), model.domains.index(args.target)).direction
    questions = [direction.question(Request(text), text) for text in map(Text, lines)]
    answers, seconds, account = served(args.weights, direction.preamble, questions)
    theirs = len(lines) / seconds
    print(*map(repr, answers), sep="\n")
    print(f"llama-server: {account}\nllama-server: {theirs:.3f} lines a CPU second\nratio: {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
