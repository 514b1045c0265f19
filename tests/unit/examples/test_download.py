"""The download step, against a loopback server of mock files. The real addresses are never requested."""

import hashlib
import http.server
import re
import threading

import pytest

from fairseq_dlsm.text.corpus import Corpus

SETS = {
    "yelp": ("neg", "pos"),
    "shakespeare": ("modern", "original"),
    "decipher": ("cipher", "plain"),
    "sr_bs": ("bs", "srcyr"),
    "formality": ("formal", "informal"),
    "en_de": ("de", "en"),
}


class Mirror(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requested.append(self.path)
        content = self.server.files.get(self.path[1:])
        self.send_response(404 if content is None else 200)
        self.end_headers()
        self.wfile.write(content or b"")

    def log_message(self, *args):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Mirror) as mirror:
        mirror.files, mirror.requested = {}, []
        threading.Thread(target=mirror.serve_forever, args=(0.01,), daemon=True).start()
        yield mirror
        mirror.shutdown()


def mock_file(name):
    """Ten rows in the format of the original."""
    rows = [f"{name} {number}" for number in range(10)]
    if name.startswith("li.reference"):
        rows = [f"source\tRaw {row}." for row in rows]
    elif name.endswith("gold.txt"):
        rows = ["Njegova LJUBAV, džep.\tsr", "Rijeka, lijepa.\tbs", "Tisuća.\thr", "Grad #NE# je.\tsr"]
    elif name in ("answers", "blog", "email", "news"):
        ratings = [-2, -1, -0.6, -0.5, -0.4, 0.4, 0.5, 1, 2, 3]
        rows = [f"{rating}\t1,2,3\t7\tIt isn't {name}, {rating}." for rating in ratings]
    return "".join(f"{row}\n" for row in rows).encode()


@pytest.fixture
def build(server, script, examples, tmp_path, monkeypatch):
    download, corpora = script("download"), script("corpora")
    monkeypatch.setattr(corpora, "DECIPHER_HELD_OUT", {"test": 5, "valid": 4})
    monkeypatch.setattr(corpora, "FORMALITY_HELD_OUT", {"test": 3, "valid": 2})

    def run(name, originals=None, served=None):
        sources = download.read_sources(examples / name / "sources.tsv")
        files = {source.name: mock_file(source.name) for source in sources} | (originals or {})
        server.files = files | (served or {})
        address = f"http://127.0.0.1:{server.server_port}"
        rows = (f"{file}\t{address}/{file}\t{hashlib.sha256(data).hexdigest()}\n" for file, data in files.items())
        (tmp_path / "mirror.tsv").write_text("".join(rows))
        download.main([name, str(tmp_path / "out"), "--sources", str(tmp_path / "mirror.tsv")])
        return {path.name: path.read_text("utf-8").splitlines() for path in (tmp_path / "out").glob("*.*")}

    return run


@pytest.mark.parametrize("name", SETS)
def test_every_set_is_a_corpus_and_is_fetched_once(build, server, tmp_path, name):
    assert build(name) == build(name)
    assert len(server.requested) == len(server.files)
    corpus = Corpus.open(tmp_path / "out")
    assert corpus.domains == SETS[name]
    for source, target in (SETS[name], SETS[name][::-1]):
        assert corpus.has("valid", source) and corpus.has("test", source)
        assert len(corpus.references("test", source, target)) == {"yelp": 4, "formality": 0}.get(name, 1)


@pytest.mark.parametrize("name", SETS)
def test_sources_are_pinned(script, examples, name):
    sources = script("download").read_sources(examples / name / "sources.tsv")
    assert len({source.name for source in sources}) == len(sources) > 0
    for source in sources:
        assert re.fullmatch(r"https://.*/[0-9a-f]{40}/.*", source.url) and re.fullmatch("[0-9a-f]{64}", source.sha256)


def test_yelp_trains_on_no_held_out_line(build):
    leaky = b"li.sentiment.dev.1 3\nli.sentiment.test.0 1\nluo.reference2.1 4\ncaf\xa8\xa6  ok \r\n"
    files = build("yelp", {"shen.sentiment.dev.0": leaky})
    assert files["train.neg"] == ["café ok", *(f"shen.sentiment.test.0 {number}" for number in range(10))]
    assert files["test.neg-pos.li_raw"][0] == "Raw li.reference.0 0."
    assert files["test.pos-neg.ref3"][0] == "luo.reference3.1 0"


def numbers(lines):
    return [line.split()[-1] for line in lines]


def test_shakespeare_training_sides_are_not_aligned(build):
    files = build("shakespeare")
    modern, original = numbers(files["train.modern"]), numbers(files["train.original"])
    assert modern != original and sorted(modern) == sorted(original)
    assert files["test.modern-original.ref0"] == files["test.original"]


def test_en_de_halves_share_no_pair(build):
    files = build("en_de")
    assert sorted(numbers(files["train.en"] + files["train.de"])) == list("0123456789")
    assert files["newstest2016.de"][0] == "newstest2016.deu 0"


def test_decipher_parts_are_disjoint(build):
    files = build("decipher", {"shen.sentiment.dev.0": mock_file("shen.sentiment.dev.1")})
    hidden = [line.replace("__", "") for line in files["train.cipher"]]
    everything = hidden + files["train.plain"] + files["valid.plain"] + files["test.plain"]
    assert len(everything) == len(set(everything)) == 29
    assert files["test.cipher"][0].split() == [f"__{word}__" for word in files["test.plain"][0].split()]


def test_sr_bs_keeps_its_two_languages_and_writes_serbian_in_cyrillic(build):
    files = build("sr_bs")
    assert set(files["train.srcyr"]) == {"Његова ЉУБАВ , џеп ."} and set(files["train.bs"]) == {"Rijeka , lijepa ."}


def test_formality_leaves_out_the_middle(build):
    files = build("formality")
    formal = files["train.formal"] + files["valid.formal"] + files["test.formal"]
    assert len(set(formal)) == 16 and "it is n't blog , 0.5 ." in formal
    assert not any("0.4" in line for lines in files.values() for line in lines)


@pytest.mark.parametrize(("content", "message"), [(b"changed\n", "has SHA-256"), (None, "404")])
def test_a_bad_download_builds_nothing_and_a_second_run_goes_on(build, server, tmp_path, content, message):
    with pytest.raises(SystemExit, match=message):
        build("formality", served={"email": content})
    assert sorted(path.name for path in (tmp_path / "out").rglob("*")) == ["answers", "blog", "downloads"]
    assert "train.formal" in build("formality")
    assert server.requested == ["/answers", "/blog", "/email", "/email", "/news"]


def test_other_text_is_never_replaced(build, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/train.pos").write_text("mine\n")
    with pytest.raises(SystemExit, match="train.pos exists"):
        build("yelp")
    assert [path.read_text() for path in (tmp_path / "out").glob("*.*")] == ["mine\n"]
