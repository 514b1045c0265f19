import base64
import json
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest

from fairseq_dlsm.cli.main import main
from fairseq_dlsm.evaluation import evaluate
from fairseq_dlsm.evaluation.report import read_history, render_report
from fairseq_dlsm.evaluation.report.edits import WordMatches, find_edits, substitutions
from fairseq_dlsm.evaluation.report.history import History
from fairseq_dlsm.evaluation.report.markup import marked

MARKUP = """</td><script>alert("x")</script> $a^$ &amp;"""


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text, self.sections, self.charts = set(), "", [], []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        attributes = dict(attrs)
        assert attributes.get("href", "#").startswith("#")
        if tag == "section":
            self.sections.append(attributes["id"])
        if tag == "img":
            image = base64.b64decode(attributes["src"].removeprefix("data:image/svg+xml;base64,"))
            self.charts.append("".join(ElementTree.fromstring(image).itertext()))

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def model(tmp_path):
    records = [
        {"split": "train", "update": 1, "loss": 9, "stage": "warm-up"},
        {"split": "train", "update": 2, "loss": 8},
        {"split": "train", "update": 2, "loss": 7, MARKUP + "\x01": 1},
        {"split": "valid", "update": 2, "loss": 6, "elbo": float("nan")},
    ]
    (tmp_path / "training.jsonl").write_text("\n".join(map(json.dumps, records)) + '\n{"split": "tra')
    strengths = [{"strength": 0.625, "accuracy": 80, "self_bleu": 50}, {"strength": 1}]
    (tmp_path / "model.json").write_text(json.dumps({"strengths": strengths}))
    return tmp_path


def test_history_survives_a_resumed_and_cut_off_log(model, caplog):
    history = read_history(model)
    assert history.curves["loss"] == {"train": {1: 9, 2: 7}, "valid": {2: 6}}
    assert len(history.curves) == 2 and len(history.strengths) == 1
    assert "line 5" in caplog.text


def test_page_has_every_section_and_keeps_text_as_text(corpus, model):
    (corpus.parent / "perfect/neg-pos").write_text(f"{MARKUP}\n" * 10)
    out = model / "new/page.html"
    outputs = f'<script>"={corpus.parent / "perfect"}'
    assert main(["report", str(corpus), outputs, "--model", str(model), "--bootstrap", "20", "--out", str(out)]) == 0
    page = Page(out.read_text(encoding="utf-8"))
    assert " ".join(page.sections) == (
        "scores accuracy-against-bleu strength training word-f1-by-frequency substitutions outputs"
    )
    assert {"ins", "del"} <= page.tags and "script" not in page.tags
    assert MARKUP in page.text and "[100.0, 100.0]" in page.text and "copy the input" in page.text
    trade_off, strength, loss, _ = page.charts
    assert '<script>"' in trade_off and "0.625" in strength and "valid" in loss
    assert "naive Bayes" in strength and "priors" not in page.text


def test_training_shows_losses_then_validation_metrics_and_nothing_else(corpus):
    curves = {term: {"valid": {1: 1}} for term in ("wps", "self_bleu", "epoch", "kl", "wall", "loss")}
    table = evaluate(corpus, corpus.parent / "perfect", metrics=["bleu"])
    charts = Page(render_report(table, History(curves, []), examples=0)).charts[:-1]
    assert [[term for term in curves if term in chart] for chart in charts] == [["loss"], ["kl"], ["self_bleu"]]


def test_page_without_model_references_or_judges(corpus):
    (corpus / "test.neg-pos.ref0").unlink()
    copied = {"x": {("neg", "pos"): corpus / "test.neg"}}
    page = Page(render_report(evaluate(corpus, copied, metrics=["self_bleu"]), examples=0))
    assert page.sections == ["scores", "word-f1-by-frequency", "substitutions"]
    assert "Nothing was changed." in page.text


@pytest.mark.parametrize(
    ("words", "message"),
    [(["--out", "corpus/test.neg"], "ends in .html"), (["--out", "a.html", "--model", "corpus"], "training.jsonl")],
)
def test_mistakes_write_nothing(corpus, capsys, monkeypatch, words, message):
    monkeypatch.chdir(corpus.parent)
    assert main(["report", "corpus", "perfect", *words]) == 1
    assert message in capsys.readouterr().err
    assert "<html" not in (corpus / "test.neg").read_text() and not (corpus.parent / "a.html").exists()


def test_edits_are_marked_in_the_original_spacing():
    source, output = "Tea  <b> was not bad, really.", "Tea  <b> was great, really!"
    edits = list(find_edits(source, output, "13a"))
    assert marked(source, [edit.removed for edit in edits], "del") == (
        "Tea  &lt;b&gt; was <del>not bad</del>, really<del>.</del>"
    )
    assert [output[edit.added] for edit in edits] == ["great", "!"]


def test_substitutions_include_insertions_and_deletions():
    counted = substitutions(
        ["a bad b", "bad", "not x", "y", "long " * 20], ["a good b", "good", "x", "y !", "z"], "none"
    )
    assert counted == {("bad", "good"): 2, ("not", ""): 1, ("", "!"): 1}


def test_word_f1_clips_matches_within_buckets():
    matches = WordMatches()
    matches.add("the the the cat new", "the cat dog", {"the": 1000, "cat": 4, "dog": 1}, "none")
    assert matches.f1() == pytest.approx({"0": 0, "1–4": 200 / 3, "1000+": 50})


def test_the_manuals_python_example_runs(corpus, capsys, monkeypatch):
    manual = (Path(__file__).parents[3] / "docs/evaluation.md").read_text(encoding="utf-8")
    monkeypatch.chdir(corpus.parent)
    Path("perfect").rename("outputs")
    exec(manual.split("```python")[1].split("```")[0], {})
    assert capsys.readouterr().out.splitlines()[-1].startswith("100.0 ")
    assert "outputs" in Page(Path("report.html").read_text(encoding="utf-8")).sections
