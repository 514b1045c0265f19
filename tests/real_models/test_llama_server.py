"""`--endpoint` against llama.cpp's real server on loopback, with a model that is too small to rewrite well."""

import json
import os
import runpy
import shutil
import signal
import threading
from pathlib import Path

import pytest
import scripted_chat
import toy_styles
import urllib3
from forked import run_script

from fairseq_dlsm.backbones.chat import Preamble, Question, endpoint
from fairseq_dlsm.backbones.chat.endpoint import EndpointChat, EndpointFault
from fairseq_dlsm.backbones.chat.loading import open_chat

pytestmark = pytest.mark.skipif(not shutil.which("llama-server"), reason="llama-server is not on the PATH")

LLAMA = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "llama_server.py"))
BASE, KEY = "HuggingFaceTB/SmolLM2-135M-Instruct", "sk-Zq81xT0ken77"
PREAMBLE = Preamble("Answer briefly.", (("Is ice cold?", "Yes"), ("Is fire cold?", "No")))
CAPITAL = Question("What is the capital of France?")
ONE_SLOT = ("--parallel", "1")


def download(*arguments, cwd):
    """In a process of its own, since this one has imported the hub's client offline."""
    code = "import sys, huggingface_hub as h; print(h.snapshot_download(sys.argv[1], allow_patterns=sys.argv[2:]))"
    return Path(run_script("python -c", [code, *arguments], cwd=cwd).ok().out.strip())


@pytest.fixture
def base(shared):
    def build(folder):
        (folder / "base").symlink_to(download(BASE, "*.json", "merges.txt", "model.safetensors", cwd=folder))
        LLAMA["convert"](folder / "base", folder / "base.gguf")

    return shared("llama", build) / "base"


@pytest.fixture
def weights(base, monkeypatch):
    monkeypatch.delenv(endpoint.KEY_VARIABLE, raising=False)
    return base.with_suffix(".gguf")


@pytest.fixture
def server(weights):
    with LLAMA["serving"](weights, *ONE_SLOT) as server:
        yield server


def ask(server, question=CAPITAL, preamble=PREAMBLE):
    return EndpointChat(server.url, BASE).write(preamble, [question])[0]


def test_it_answers_and_chooses_as_the_local_model_does(server, base):
    chats = EndpointChat(server.url, BASE), open_chat(base, "cpu")
    served, local = (chat.write(PREAMBLE, [CAPITAL])[0] for chat in chats)
    assert served.text == local.text and "Paris" in served.text and served.finished
    served, local = (
        sum(chat.choose(PREAMBLE, ["Is snow white?", "Is coal white?"], ["Yes", "No"]), []) for chat in chats
    )
    assert served == pytest.approx(local, abs=0.5) and len(set(served)) == 4


def test_an_answer_that_runs_on_is_marked(server):
    assert not ask(server, Question("Write a long story about a dragon."), Preamble("You are a writer.")).finished


def test_thinking_is_switched_off(weights, tmp_path, monkeypatch):
    template = download("HuggingFaceTB/SmolLM3-3B", "chat_template.jinja", cwd=tmp_path) / "chat_template.jinja"
    with LLAMA["serving"](weights, "--chat-template-file", str(template)) as server:
        chat, sent = EndpointChat(server.url, BASE), []
        request = chat._pool.request
        monkeypatch.setattr(chat._pool, "request", lambda *a, **k: sent.append(k["json"]) or request(*a, **k))
        [answer] = chat.write(PREAMBLE, [CAPITAL])
        assert answer.text and answer.text == answer.text.lstrip() and "think>" not in answer.text
        assert "Mode: /no_think" in server.post("/apply-template", sent[0])["prompt"]
        assert "Mode: /think" in server.post("/apply-template", {"messages": sent[0]["messages"]})["prompt"]


def test_it_needs_the_right_key(weights, monkeypatch):
    with LLAMA["serving"](weights, "--api-key", KEY) as server:
        for wrong in ("", "another"):
            monkeypatch.setenv(endpoint.KEY_VARIABLE, wrong)
            with pytest.raises(EndpointFault, match="401.*DLSM_API_KEY"):
                ask(server)
        monkeypatch.setenv(endpoint.KEY_VARIABLE, KEY)
        assert "Paris" in ask(server).text


def test_a_server_that_is_loading_is_waited_for_but_not_for_ever(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(endpoint, "LOADING", 3)
    os.mkfifo(tmp_path / "endless.gguf")
    with caplog.at_level("INFO"), LLAMA["starting"](tmp_path / "endless.gguf") as server:
        server.wait(503)
        with pytest.raises(EndpointFault, match="503: 'Loading model'"):
            ask(server)
    assert "waiting for the server" in caplog.text


def test_a_server_that_hangs_is_given_up(server, monkeypatch):
    monkeypatch.setattr(endpoint, "TIMEOUT", urllib3.Timeout(connect=10, read=0.2))
    server.process.send_signal(signal.SIGSTOP)
    with pytest.raises(EndpointFault, match="timed out"):
        ask(server)


def test_a_server_that_stops_with_a_request_open_is_named(server):
    server.process.send_signal(signal.SIGSTOP)
    threading.Timer(0.5, server.process.kill).start()
    with pytest.raises(EndpointFault, match=r"127\.0\.0\.1:\d+ does not answer \(Connection refused\)"):
        ask(server)


def test_a_context_that_is_too_small_is_named(weights):
    small = LLAMA["serving"](weights, *ONE_SLOT, "--ctx-size", "256")
    with small as server, pytest.raises(EndpointFault, match="with a larger context"):
        ask(server, Question("word " * 300))


def test_a_model_is_fitted_and_rewrites_through_it(weights, tmp_path, monkeypatch):
    monkeypatch.setenv(endpoint.KEY_VARIABLE, KEY)
    for domain in "ab":
        toy_styles.write_lines(tmp_path / f"{domain}.txt", scripted_chat.sentences(domain, 60))
    sources = [pair["a"] for pair in scripted_chat.pairs(6)]
    with LLAMA["serving"](weights, *ONE_SLOT, "--api-key", KEY) as server:
        flags = f"--endpoint {server.url} --base {BASE}"
        run_script("dlsm fit --domain a=a.txt --domain b=b.txt --out model", flags, cwd=tmp_path).ok()
        done = run_script("dlsm transfer model --to b --json", flags, cwd=tmp_path, stdin="\n".join(sources)).ok()
    records = list(map(json.loads, done.out.splitlines()))
    assert [record["source"] for record in records] == sources
    assert any(record["changed"] and record["confidence"] < 1 for record in records), "none was judged and passed"
    assert 'inferred = "b"' in (tmp_path / "model/examples.toml").read_text()
    stored = b"".join(path.read_bytes() for path in (tmp_path / "model").rglob("*") if path.is_file())
    assert KEY.encode() not in stored and b"127.0.0.1" not in stored
