"""The client of an OpenAI-compatible server, against one of ours on loopback."""

import signal
import subprocess
import sys
import threading

import pytest
import urllib3
from scripted_chat import Server

from fairseq_dlsm.backbones.chat import Preamble, Question, endpoint
from fairseq_dlsm.backbones.chat.endpoint import EndpointChat
from fairseq_dlsm.errors import UserError

PREAMBLE, KEY = Preamble("Rewrite.", (("one", "two"),)), "sk-Zq81xT0ken77"


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(endpoint, "RETRY", endpoint.RETRY.new(backoff_factor=0))
    monkeypatch.setattr(endpoint, "PAUSE", 0)
    monkeypatch.setenv(endpoint.KEY_VARIABLE, KEY)
    with Server() as server:
        yield server


def ask(server, *questions):
    questions = [Question(each) if isinstance(each, str) else each for each in questions or ["We purchase tea."]]
    return [answer.text for answer in EndpointChat(server.url, "some/model").write(PREAMBLE, questions)]


def reply(content, **choice):
    return 200, {}, {"choices": [{"message": {"content": content}, **choice}]}


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/", "/v1/chat/completions"])
def test_a_request_names_the_model_and_carries_the_key(server, path):
    server.url = server.url.removesuffix("/v1") + path
    assert ask(server) == ["We buy tea."]
    wanted = {"path": "/v1/chat/completions", "key": f"Bearer {KEY}", "model": "some/model", "temperature": 0}
    assert wanted.items() <= server.requests[0].items()


def test_requests_run_side_by_side_and_their_answers_keep_their_order(server):
    together = threading.Barrier(4, timeout=20)
    server.intercept = lambda: together.wait() and None
    assert ask(server, *(f"We purchase {n}." for n in range(12))) == [f"We buy {n}." for n in range(12)]


def test_a_question_is_sent_with_the_turn_before_it(server):
    ask(server, Question("We purchase.", after="Hello."), Question("They utilise.", follows=True))
    said = [message["content"] for message in server.requests[-1]["messages"][3:]]
    assert said == ["Hello.", "Hello.", "We purchase.", "We buy.", "They utilise."]


def test_a_busy_server_is_asked_again_but_not_for_ever(server):
    statuses = [429, 500, 503]
    server.intercept = lambda: (statuses.pop(), {}, {}) if statuses else None
    assert ask(server) == ["We buy tea."] and len(server.requests) == 4
    server.intercept = lambda: (500, {}, {})
    with pytest.raises(UserError, match="does not answer.*500"):
        ask(server)


def test_a_loading_server_is_waited_for_longer_than_a_failing_one(server, monkeypatch):
    loading = 503, {}, {"error": {"message": "Loading model"}}
    server.intercept = lambda: loading if len(server.requests) < 20 else None
    assert ask(server) == ["We buy tea."]
    monkeypatch.setattr(endpoint, "LOADING", 0)
    server.intercept = lambda: loading
    with pytest.raises(UserError, match=r"does not answer \(503: 'Loading model'\)"):
        ask(server)


def test_an_interrupted_process_does_not_wait_for_its_open_requests(server):
    asked, done = threading.Event(), threading.Event()
    server.intercept = lambda: asked.set() or (done.wait() and None)
    code = f"""
import signal
from fairseq_dlsm.backbones.chat import Preamble, endpoint
signal.signal(signal.SIGINT, signal.default_int_handler)
endpoint.EndpointChat({server.url!r}, "model").choose(Preamble(""), ["Is it?"], ["Yes"])"""
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.DEVNULL) as process:
        try:
            assert asked.wait(120)
            process.send_signal(signal.SIGINT)
            assert process.wait(120) == -signal.SIGINT
        finally:
            done.set()


def test_a_silent_server_is_given_up(server, monkeypatch, caplog):
    monkeypatch.setattr(endpoint, "TIMEOUT", urllib3.Timeout(connect=10, read=0.03))
    done = threading.Event()
    server.intercept = lambda: done.wait(20) and None
    with pytest.raises(UserError, match="timed out"):
        ask(server)
    done.set()
    assert not caplog.records


@pytest.mark.parametrize("status", [302, 307])
def test_no_redirect_is_followed(server, status):
    with Server() as elsewhere:
        server.intercept = lambda: (status, {"Location": f"{elsewhere.url}/chat/completions"}, {})
        with pytest.raises(UserError, match=str(status)):
            ask(server)
        assert not elsewhere.requests


@pytest.mark.parametrize("status, remedy", [(401, "DLSM_API_KEY"), (404, "--base"), (200, "--endpoint")])
def test_an_error_names_its_remedy_and_never_the_key(server, status, remedy):
    server.intercept = lambda: (status, {}, {"error": f"no such key or model: {KEY}"})
    with pytest.raises(UserError, match=remedy) as raised:
        ask(server)
    assert KEY not in str(raised.value)


@pytest.mark.parametrize("said", ["Context size has been exceeded.", "This model's maximum context length is 512"])
def test_a_context_that_is_too_small_is_named(server, said):
    server.intercept = lambda: (400, {}, {"error": {"message": said}})
    with pytest.raises(UserError, match="with a larger context"):
        ask(server)


def test_a_key_that_no_header_can_hold_is_not_quoted(server, monkeypatch):
    monkeypatch.setenv(endpoint.KEY_VARIABLE, f"{KEY}\n{KEY}")
    with pytest.raises(UserError, match="DLSM_API_KEY") as raised:
        ask(server)
    assert KEY not in str(raised.value)


@pytest.mark.parametrize("form", ["{}", "ftp://{}", "http://me:hunter2@{}"])
def test_an_odd_address_is_refused(server, form):
    with pytest.raises(UserError, match="--endpoint") as raised:
        EndpointChat(form.format(server.url.removeprefix("http://")), "model")
    assert "hunter2" not in str(raised.value)


def test_thoughts_are_dropped_and_a_cut_answer_is_marked(server):
    server.intercept = lambda: reply("<think>Hm.</think>We buy", finish_reason="length")
    [answer] = EndpointChat(server.url, "model").write(PREAMBLE, [Question("We purchase tea.")])
    assert (answer.text, answer.finished) == ("We buy", False)


def test_a_choice_reads_the_probabilities_or_else_the_word(server):
    chat, listed = EndpointChat(server.url, "model"), {"No": -0.2, " Y": -2.0, "Maybe": -4.0}
    top = [{"token": token, "logprob": score} for token, score in listed.items()]
    server.intercept = lambda: reply("No", logprobs={"content": [{"top_logprobs": top}]})
    assert chat.choose(PREAMBLE, ["Is it?"], ["Yes", "No", "Never"]) == [[-2.0, -0.2, -4.0]]
    server.intercept = lambda: reply("No")
    assert chat.choose(PREAMBLE, ["Is it?"], ["Yes", "No"]) == [[endpoint.UNLISTED, 0.0]]
