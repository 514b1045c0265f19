"""Time a light model as users meet it: the command, one long line, and the server; see docs/speed.md.

    rewriting_speed.py MODEL SENTENCES --to DOMAIN [--seconds 60]

SENTENCES is raw prose, a sentence a line.
"""

import argparse
import itertools
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

CLIENTS = 16
TIMED = """
import sys, time, fairseq_dlsm
model, lines = fairseq_dlsm.load(sys.argv[1], "cpu"), sys.stdin.read().splitlines()
model.transfer([lines[0][:50]], sys.argv[2])
start = time.process_time()
model.transfer(lines, sys.argv[2])
print(time.process_time() - start)
"""


def wall(command: list[str], text: str = "") -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *command], input=text, text=True, capture_output=True, check=True)
    return time.perf_counter() - start


def decoding(args: argparse.Namespace, text: str) -> float:
    """CPU seconds, without loading."""
    command = [sys.executable, "-c", TIMED, str(args.model.resolve()), args.to]
    return float(subprocess.run(command, input=text, text=True, capture_output=True, check=True).stdout)


@contextmanager
def server(model: Path) -> Iterator[tuple[httpx.Client, int]]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "fairseq_dlsm", "serve", str(model), "--cpu", "--port", str(port)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False)
        try:
            while process.poll() is None:
                with suppress(httpx.ConnectError):
                    client.get("/health")
                    break
                time.sleep(0.2)
            yield client, process.pid
        finally:
            process.terminate()


def served(args: argparse.Namespace, lines: list[str], call: float, throughput: float) -> dict[str, float]:
    with server(args.model) as (client, pid):

        def ask(texts: list[str]) -> int:
            answer = client.post("/transfer", json={"texts": texts, "to": args.to}).raise_for_status().json()
            assert [result["source"] for result in answer["results"]] == texts
            return len(texts)

        def keep_asking(number: int) -> int:
            own, done = itertools.cycle(lines[number::CLIENTS]), 0
            while time.perf_counter() < end:
                done += ask(list(itertools.islice(own, args.texts)))
            return done

        def megabytes() -> float:
            return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6

        ask(lines[:1])
        start = time.perf_counter()
        sentence = sum(ask([line]) for line in lines[:50]) and (time.perf_counter() - start) / 50
        start, end = time.perf_counter(), time.perf_counter() + args.seconds
        with ThreadPoolExecutor(CLIENTS) as pool:
            counts = pool.map(keep_asking, range(CLIENTS))
            time.sleep(args.seconds / 3)
            early = megabytes()
            rate = sum(counts) / (time.perf_counter() - start)
        return {"served_sentence": sentence / call, "served_rate": rate / throughput, "growth": megabytes() / early}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("sentences", type=Path)
    parser.add_argument("--to", required=True)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--texts", type=int, default=10, help="in a client's request")
    args = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    lines = list(itertools.islice(itertools.cycle(args.sentences.read_text(encoding="utf-8").splitlines()), 2000))
    command = ["-m", "fairseq_dlsm", "transfer", str(args.model), "--cpu", "--to", args.to]
    call, importing = (min(wall(*run) for _ in range(3)) for run in ((command, lines[0]), (["-c", "import torch"],)))
    apart = decoding(args, "\n".join(lines))
    figures = {"sentences_a_second": len(lines) / apart, "start": call / importing}
    figures["one_line"] = decoding(args, " ".join(lines)) / apart
    figures |= served(args, lines, call, len(lines) / wall(command, "\n".join(lines)))
    print(json.dumps({name: round(value, 3) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
