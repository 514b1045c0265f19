"""The HTTP API around a stand-in model, on loopback."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from stand_in import StandIn, serving

from fairseq_dlsm import UserError
from fairseq_dlsm.cli.server import batching, limits, serve

GOOD = {"texts": ["tea"], "to": "casual"}
JSON = {"content-type": "application/json"}


class Held(StandIn):
    """It rewrites only while `go` is set."""

    def __init__(self):
        super().__init__(str.upper)
        self.go, self.busy = threading.Event(), threading.Event()
        self.go.set()

    def rewrite(self, texts, to, **options):
        self.busy.set()
        assert self.go.wait(60)
        if "bad" in texts:
            raise UserError("one text is bad")
        return super().rewrite(texts, to, **options)


@pytest.fixture(scope="module")
def model():
    return Held()


@pytest.fixture(scope="module")
def client(model):
    with serving(model) as address, httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
        yield client


def queued(client, model, bodies, meanwhile=lambda: None):
    """The answers to requests that arrive, in order, while the model is busy."""
    model.go.clear()
    model.busy.clear()
    with ThreadPoolExecutor(len(bodies) + 1) as pool:
        try:
            pool.submit(client.post, "/transfer", json=GOOD)
            assert model.busy.wait(60)
            model.calls.clear()
            answers = []
            for body in bodies:
                answers.append(pool.submit(client.post, "/transfer", json=body))
                while client.get("/health").json()["waiting"] < len(answers) and not answers[-1].done():
                    time.sleep(0.005)
            meanwhile()
        finally:
            model.go.set()
        return [answer.result() for answer in answers]


def test_options_reach_the_model_and_records_come_back(client, model):
    options = {"strength": 1, "beam": 2, "checks": False, "min_confidence": 0.5, "keep": ["a"], "avoid": ["b"]}
    options["replace"] = {"c": "d"}
    answer = client.post("/transfer", json=GOOD | options | {"nbest": 3})
    assert answer.json() == {"results": [{"source": "tea", "text": "TEA", "changed": True, "confidence": 1}]}
    assert model.calls[-1][1] == {"to": "casual", "source": None, "alternatives": 2, **options}


def test_waiting_requests_with_equal_options_share_a_batch_and_get_their_own_texts(client, model):
    bodies = [{"texts": [f"t{n}"] * n, "to": model.domains[n % 2]} for n in range(6)]
    answers = queued(client, model, bodies)
    assert [[r["text"] for r in a.json()["results"]] for a in answers] == [[f"T{n}"] * n for n in range(6)]
    assert [(len(texts), options["to"]) for texts, options in model.calls[1:]] == [(6, "casual"), (9, "formal")]


def test_one_bad_request_does_not_fail_its_batch(client, model):
    answers = queued(client, model, [GOOD, GOOD | {"texts": ["bad"]}, GOOD])
    assert [answer.status_code for answer in answers] == [200, 422, 200]


def test_a_full_queue_is_refused_at_once_and_then_served_again(client, model):
    def refused():
        answer = client.post("/transfer", json=GOOD)
        assert (answer.status_code, answer.headers["retry-after"]) == (429, "1")

    answers = queued(client, model, [GOOD | {"texts": ["a"] * limits.TEXTS}] * limits.FULL_REQUESTS, refused)
    assert {answer.status_code for answer in [*answers, client.post("/transfer", json=GOOD)]} == {200}


def test_a_short_request_gets_its_turn_within_a_long_one(client, model, monkeypatch):
    monkeypatch.setattr(batching, "BATCH_SECONDS", 0)
    long = [f"t{n}" for n in range(40)]
    answers = queued(client, model, [GOOD | {"texts": long}, GOOD | {"to": "formal"}])
    assert [result["source"] for result in answers[0].json()["results"]] == long
    assert [len(texts) for texts, _ in model.calls[1:]] == [16, 1, 16, 8]


def test_a_long_text_is_handed_over_in_runs_of_lines(client, model, monkeypatch):
    monkeypatch.setattr(batching, "BATCH_SECONDS", 0)
    text = "".join(f"line {number} of a long document\r\n" for number in range(200))
    client.post("/transfer", json=GOOD)
    model.calls.clear()
    results = client.post("/transfer", json=GOOD | {"texts": [text, ""]}).json()["results"]
    assert [(result["source"], result["text"]) for result in results] == [(text, text.upper()), ("", "")]
    assert len(model.calls) > 2 and all(len("".join(texts)) < 2000 for texts, _ in model.calls)


def test_the_work_of_clients_that_have_left_is_dropped(client, model, monkeypatch):
    monkeypatch.setattr(batching, "BATCH_SECONDS", 0)
    client.post("/transfer", json=GOOD)
    model.go.clear()
    model.calls.clear()
    try:
        for word in ("begun", "waiting"):
            with pytest.raises(httpx.ReadTimeout):
                client.post("/transfer", json=GOOD | {"texts": [word] * 100}, timeout=httpx.Timeout(60, read=0.3))
        assert any(client.get("/health").json()["waiting"] == 0 for _ in range(1000))
    finally:
        model.go.set()
    assert client.post("/transfer", json=GOOD).status_code == 200
    assert [texts for texts, _ in model.calls] == [["begun"] * 16, ["tea"]]


def test_ctrl_c_stops_the_model_within_a_batch_and_tells_the_clients(capsys, caplog):
    class Endless(StandIn):
        def rewrite(self, *_, **__):
            signal.raise_signal(signal.SIGINT)
            time.sleep(60)

    def ask():
        printed = ""
        while "Ctrl-C" not in printed:
            time.sleep(0.01)
            printed += capsys.readouterr().err
        return httpx.post(f"{printed.split()[2]}transfer", json=GOOD, trust_env=False, timeout=30)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(ask)
        with pytest.raises(KeyboardInterrupt):
            serve(Endless(), port=0)
    signal.signal(signal.SIGINT, before)
    assert answer.result().status_code == 503 and not [record for record in caplog.records if record.exc_info]


def test_teaching_takes_only_pairs_of_the_models_domains_and_none_from_other_sites(client, model):
    pair = {"formal": "Good day.", "casual": "Hi."}
    for bad in ({"formal": "a"}, {"formal": "a", "../x": "b"}, {"formal": "a", "casual": " "}):
        assert client.post("/teach", json={"pairs": [pair, bad]}).json()["field"] == "pairs[1]"
    assert client.post("/teach", json={"pairs": [pair | {"formal": "a" * limits.CHARACTERS}]}).status_code == 413
    assert client.post("/teach", json={"pairs": [pair]}, headers={"host": "example.org"}).status_code == 400
    assert client.post("/teach", json={"pairs": [pair]}, headers={"content-type": "text/plain"}).status_code == 415
    assert not model.taught
    assert [client.post("/teach", json={"pairs": [pair]}).json()["added"] for _ in range(2)] == [1, 0]
    assert model.taught == [pair]


@pytest.mark.parametrize(
    ("change", "status", "field"),
    [
        ({"texts": "tea"}, 422, "texts"),
        ({"texts": ["a", 3]}, 422, "texts[1]"),
        ({"texts": ["a"] * (limits.TEXTS + 1)}, 413, "texts"),
        ({"texts": ["a" * (limits.CHARACTERS + 1)]}, 413, "texts"),
        ({"to": "casul"}, 422, "to"),
        ({"source": "casual"}, 422, "source"),
        ({"strength": 2}, 422, "strength"),
        ({"beam": 2.5}, 422, "beam"),
        ({"beam": 100_000}, 422, "beam"),
        ({"keep": "terms.txt"}, 422, "keep"),
        ({"stength": 1}, 422, "stength"),
    ],
)
def test_bad_input_is_named(client, change, status, field):
    answer = client.post("/transfer", json=GOOD | change)
    assert (answer.status_code, answer.json()["field"]) == (status, field)


@pytest.mark.parametrize(
    ("body", "field"),
    [
        (b"{", "body"),
        (b"", "body"),
        (b"\xff{", "body"),
        pytest.param(b"[" * 100_000, "body", id="deep"),
        (b'{"texts": []}', "to"),
        (b'{"texts": [], "to": "casual", "strength": NaN}', "strength"),
        (b'{"texts": ["\\ud83d"], "to": "casual"}', "texts[0]"),
    ],
)
def test_bad_json_is_named(client, body, field):
    answer = client.post("/transfer", content=body, headers=JSON)
    assert answer.status_code in (400, 422) and answer.json()["field"] == field


def test_a_large_body_is_refused_with_or_without_a_length(client, monkeypatch):
    monkeypatch.setattr(limits, "BODY_BYTES", 1000)
    for content in (b" " * 1001, iter([b" " * 600] * 2)):
        answer = client.post("/transfer", content=content, headers=JSON)
        assert (answer.status_code, answer.json()["field"]) == (413, "body")


def test_other_sites_cannot_use_it(client):
    for host, status in {"localhost:1": 200, "[::1]:1": 200, "example.org": 400, "127.0.0.1.example.org": 400}.items():
        assert client.get("/health", headers={"host": host}).status_code == status
    assert client.post("/transfer", content=b'{"texts": [], "to": "casual"}').status_code == 415
    assert client.get("/").headers["content-security-policy"].startswith("default-src 'self'")


def test_no_path_in_a_request_is_read(client, tmp_path):
    (tmp_path / "a.md").write_text("Private.")
    opened = client.post("/document/open", json={"name": str(tmp_path / "a.md"), "content": "*Sent*."}).json()
    assert [sentence["text"] for sentence in opened["sentences"]] == ["Sent."]
    assert {client.get(f"/page/{name}").status_code for name in ("app.py", "..%2Fapp.py")} == {404}


def test_it_describes_itself(client):
    description = client.get("/openapi.json").json()
    assert {"/transfer", "/health"} <= set(description["paths"])
    assert description["components"]["schemas"]["Transfer"]["required"] == ["texts", "to"]


def test_a_port_in_use_is_named(client, model):
    with pytest.raises(UserError, match="set another --port"):
        serve(model, port=client.base_url.port)
