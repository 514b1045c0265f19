"""The metrics that need pretrained judges, with judges whose readings are plain functions; SARI; the controls."""

import numpy as np
import pytest
import toy_styles

from fairseq_dlsm import Corpus, UserError, evaluate
from fairseq_dlsm.evaluation import panel, registry
from fairseq_dlsm.evaluation.panel import judges
from fairseq_dlsm.evaluation.report import render_report
from fairseq_dlsm.evaluation.sari import sari_counts, sari_of

SOURCES = ["The soup at Bokuda was excellent today.", "We purchased some tea for $4.50."] * 2
OUTPUTS = [
    "The soup at Bokuda was awesome today.",
    "We grabbed some tea for $9.10.",
    "The soup at Bokuda was was awesome today.",
    "My buddy likes pie, honestly!",
]


@pytest.fixture
def corpus(tmp_path):
    folder = toy_styles.write_corpus(tmp_path / "corpus", size=200)
    toy_styles.write_lines(folder / "test.formal", SOURCES)
    toy_styles.write_lines(folder / "test.formal-casual.ref0", [OUTPUTS[0], "We grabbed some tea for $4.50."] * 2)
    return Corpus.open(folder)


@pytest.fixture
def plain_judges(monkeypatch, tmp_path):
    def letters(text):
        counts = np.bincount([sum(map(ord, word)) % 997 for word in text.split()], minlength=997)
        return counts / np.linalg.norm(counts)

    readings = {
        judges.Embedding: letters,
        judges.Similarity: lambda pair: [letters(pair[0]) @ letters(pair[1])],
        judges.Acceptability: lambda text: [-4.0 if "was was" in text else 4.0],
    }
    for kind, read in readings.items():
        monkeypatch.setattr(kind, "__call__", lambda _, texts, read=read: np.array([read(text) for text in texts]))
    monkeypatch.setattr(panel, "locate", lambda *_: tmp_path)


def table(corpus, tmp_path, **options):
    return evaluate(corpus, {"mine": {("formal", "casual"): OUTPUTS}}, cache=tmp_path / "cache", **options)


def test_only_the_output_that_passes_all_three_is_usable(corpus, tmp_path, plain_judges):
    found = table(corpus, tmp_path, controls=True)
    assert found.metrics[:3] == ["usable", "meaning", "fluency"]
    assert (found["mine"]["usable"], found["mine"]["accuracy"]) == (25, 100)
    assert found["first reference"]["usable"] == 100
    assert found["copy the input"]["usable"] == found["a random target sentence"]["usable"] == 0
    assert found["append a stock phrase"]["usable"] == 0
    assert "banana" in found["a nonsense word for them"].outputs["formal", "casual"][0]
    doubts = found["mine"].doubts["formal", "casual"]
    assert doubts[0] < 0.1 < 0.3 < doubts[1]
    shown = render_report(found).partition('id="outputs"')[2]
    assert shown.index("9.10") < shown.rindex("awesome")


def test_meaning_notices_a_swapped_name_at_the_start(corpus, tmp_path, plain_judges):
    jury = panel.Panel(
        {domain: [line.lower() for line in corpus.lines("train", domain)] for domain in corpus.domains}, tmp_path
    )
    outputs = ["Maria purchased some tea and some rice.", "Anna grabbed some tea and some rice."]
    swapped, reworded = jury.meaning(["Anna purchased some tea and some rice."] * 2, outputs)
    assert swapped < panel.CHANGED_FACT < reworded


def test_without_judges_the_table_says_what_it_cannot_see(corpus, tmp_path):
    found = table(corpus, tmp_path)
    assert "usable" not in found.metrics and "cannot see whether" in str(found)
    with pytest.raises(UserError, match="--judges"):
        table(corpus, tmp_path, metrics=["usable"])


def test_a_judge_reads_a_text_once_whatever_its_batch(hub, tmp_path):
    def judge():
        return judges.Embedding(judges.Embedding.source, hub / "bert", panel.Readings(tmp_path))

    together = judge()(OUTPUTS)
    alone = judges.Embedding(judges.Embedding.source, hub / "bert", panel.Readings(tmp_path / "other"))(OUTPUTS[3:])
    np.testing.assert_allclose(together[3:], alone, atol=0.01)
    again = judge()
    assert (again(OUTPUTS) == together).all() and "model" not in vars(again)


def test_a_new_metric_is_one_function(corpus, tmp_path, monkeypatch):
    monkeypatch.setitem(registry.REGISTRY, "longer", None)
    registry.metric("longer", "sources")(lambda s: [len(a) > len(b) for a, b in zip(s.outputs, s.sources, strict=True)])
    assert table(corpus, tmp_path, metrics=["longer"])["mine"]["longer"] == 25


def test_sari_by_hand():
    """Of single words, `x` is added rightly, `a` and `b` are kept where only `a` should be, and `c` is deleted."""
    counts = sari_counts(["a b x"], ["a b c"], [["a x"]], "none")
    assert counts[0, :9].tolist() == [1, 1, 1, 1, 2, 1, 1, 1, 2]
    assert sari_of(counts[0, :9]) == pytest.approx(100 * (1 + 2 / 3 + 2 / 3) / 3)
