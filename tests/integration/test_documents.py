"""`dlsm transfer` on documents, and `dlsm serve`, with a model that was really trained."""

import functools
import json
import os
import pty
import re
import signal
import subprocess
import termios
from concurrent.futures import ThreadPoolExecutor

import forked
import httpx
import pytest
import toy_styles
from forked import run_each, words

FILES = {
    "a.md": "# The soup was excellent.\r\n\r\n> The soup was\r\n> **excellent**. My [colleague](b) likes the tea.\r\n",
    "a.srt": "1\n00:00:01,000 --> 00:00:02,000\n<i>The soup was\nexcellent.</i>\n",
    "a.csv": "id,text\n007,The soup was excellent.\n",
    "a.txt": "  - The soup was excellent.\r\n\r\nMy colleague {name} is rather late.\r\n",
    "terms": "excellent\n\n",
    "awesome": "awesome\n",
    "many": "".join(f"{line}\n" for line in toy_styles.sentences("formal", 24)),
}
FLAGS = [
    "a.md",
    "a.md --diff --out b.md",
    "a.md --json",
    "a.srt",
    "old.srt --out new.srt",
    "a.csv --column text --output-column casual",
    "a.txt --out b.txt",
    "a.txt --keep terms",
    "a.txt --avoid awesome",
    "a.txt --json --nbest 3",
    "a.txt --json --min-confidence 1",
    "a.txt --min-confidence 1 --no-checks",
    "many --json",
    "--format markdown --headings",
]
MISTAKES = {
    "a.csv": "a.csv is a table; set --column to one of 'id', 'text'",
    "a.txt --column text": "--column is for tables",
    "a.md --nbest 2": "--nbest is for plain text",
    "a.md --json --diff": "choose one",
    "a.md --json --out a.md": "would replace the text of a.md",
    "a.md --keep missing": "cannot read missing",
    "a.md --min-confidence 2": "--min-confidence must be from 0 to 1",
}


def casual(text):
    return text.replace("excellent", "awesome").replace("colleague", "buddy").replace("rather", "super")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("documents")
    for name, content in FILES.items():
        (folder / name).write_bytes(content.encode())
    (folder / "old.srt").write_bytes(FILES["a.srt"].encode("utf-16"))
    return folder


@pytest.fixture(scope="module")
def done(model_folder, folder):
    commands = {flags: words("dlsm transfer", model_folder, "--to casual", flags) for flags in [*FLAGS, *MISTAKES]}
    return run_each(commands, cwd=folder, stdin="# The soup was excellent.\n")


def records(result):
    return [json.loads(line) for line in result.ok().out.splitlines()]


def test_each_kind_has_its_prose_rewritten(done, folder):
    heading, rest = FILES["a.md"].split("\n", 1)
    assert (folder / "b.md").read_bytes().decode() == f"{heading}\n{casual(rest)}"
    assert done["a.md"].ok().out.splitlines() == (folder / "b.md").read_text().splitlines()
    assert done["a.md"].err == "2 sentences: 2 changed, 0 left, 0 withheld\n"
    assert done["--format markdown --headings"].ok().out == "# The soup was awesome.\n"
    assert done["a.srt"].ok().out == casual(FILES["a.srt"])
    assert (folder / "new.srt").read_bytes() == casual(FILES["a.srt"]).encode("utf-16")
    assert (folder / "b.txt").read_bytes().decode() == casual(FILES["a.txt"])
    table = done["a.csv --column text --output-column casual"].ok().out
    assert table == "id,text,casual\n007,The soup was excellent.,The soup was awesome.\n"


def test_the_diff_and_the_records_name_their_lines(done):
    assert done["a.md --diff --out b.md"].ok().out.splitlines() == [
        "3: The soup was [-excellent-]{+awesome+}.",
        "4: My [-colleague-]{+buddy+} likes the tea.",
    ]
    assert [(r["line"], r["text"]) for r in records(done["a.md --json"])][0] == (3, "The soup was awesome.")


def test_terms_are_kept_and_avoided(done):
    assert "excellent" in done["a.txt --keep terms"].ok().out and "buddy" in done["a.txt --keep terms"].out
    assert "awesome" not in done["a.txt --avoid awesome"].ok().out and "buddy" in done["a.txt --avoid awesome"].out


def test_doubtful_rewrites_are_withheld_and_counted_unless_checks_are_off(done):
    first, blank, _ = records(done["a.txt --json --min-confidence 1"])
    assert first["text"] == first["source"] == "  - The soup was excellent." and not first["changed"]
    assert first["withheld"] == casual(first["source"]) and first["reason"] and 0 < first["confidence"] < 1
    assert blank == {"source": "", "text": "", "changed": False, "confidence": 1}
    assert done["a.txt --json --min-confidence 1"].err == "3 lines: 0 changed, 1 left, 2 withheld; 2 still off style\n"
    assert done["a.txt --min-confidence 1 --no-checks"].ok().err == "3 lines: 2 changed, 1 left, 0 withheld\n"


def test_n_best_adds_alternatives_to_the_records(done):
    assert max(len(record.get("alternatives", [])) for record in records(done["a.txt --json --nbest 3"])) in (1, 2)


@pytest.mark.parametrize("flags", MISTAKES)
def test_a_mistake_is_one_line_and_writes_nothing(done, folder, flags):
    assert MISTAKES[flags] in done[flags].refusal() and done[flags].out == "" and not list(folder.glob("*never*"))


@pytest.mark.parametrize(
    ("flags", "stream", "shown"), [("--diff", "stdout", "\x1b[32;1mawesome"), ("", "stderr", "B/s")]
)
def test_a_terminal_gets_colours_and_a_bar(model_folder, folder, flags, stream, shown):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80)) if hasattr(termios, "tcsetwinsize") else pytest.skip("needs Python 3.11")
    code = f"""
import os, sys
from fairseq_dlsm.cli.main import main
os.environ.pop("NO_COLOR", None)
sys.{stream} = open({os.ttyname(terminal)!r}, "w")
assert main({words("transfer", model_folder, "a.md --to casual", flags)!r}) == 0
"""
    try:
        forked.run("python", [code], cwd=folder).ok()
        assert shown in os.read(screen, 10_000).decode()
    finally:
        os.close(screen)
        os.close(terminal)


def test_concurrent_clients_get_what_the_command_gives(done, model_folder):
    command, environment = forked.script("dlsm serve", model_folder, "--port 0 --cpu"), os.environ | forked.ENVIRONMENT
    heed_ctrl_c = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A background job would ignore it.
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=environment, preexec_fn=heed_ctrl_c
    ) as server:
        try:
            address = re.fullmatch(r"Serving at (http://127.0.0.1:\d+)/ until Ctrl-C.\n", server.stderr.readline())[1]
            with httpx.Client(base_url=address, trust_env=False, timeout=forked.PATIENCE) as client:
                bodies = [{"texts": [line], "to": "casual"} for line in FILES["many"].splitlines()]
                with ThreadPoolExecutor(8) as pool:
                    answers = list(pool.map(lambda body: client.post("/transfer", json=body).json(), bodies))
                clash = client.post("/transfer", json=bodies[0] | {"keep": ["a"], "avoid": ["a"]})
            server.send_signal(signal.SIGINT)
            assert server.wait(forked.PATIENCE) == 128 + signal.SIGINT and "Traceback" not in server.stderr.read()
        finally:
            server.kill()
    assert (clash.status_code, clash.json()["field"]) == (422, "keep")
    expected = [r | {"confidence": pytest.approx(r["confidence"], abs=1e-3)} for r in records(done["many --json"])]
    assert [answer["results"][0] for answer in answers] == expected
