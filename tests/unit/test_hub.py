"""The Python API's arguments, and what it does to logging."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

from fairseq_dlsm import UserError, hub
from fairseq_dlsm.pipeline import fit as fitting

TEXTS = {"a": ["one"], "b": ["two"]}


def test_fit_reads_a_table_by_its_keywords(tmp_path, monkeypatch):
    corpora = []
    monkeypatch.setattr(fitting, "fit", lambda corpus, *_: corpora.append(corpus))
    monkeypatch.setattr(hub, "load", lambda *_, **__: None)
    (tmp_path / "table").write_text("id,words,kind\n1,café,a\n", encoding="cp1252")
    hub.fit(tmp_path / "table", tmp_path / "model", text_column=2, label_column="kind", encoding="cp1252")
    assert list(corpora[0].lines("train", "a")) == ["café"]


@pytest.mark.parametrize(
    ("corpus", "keywords", "message"),
    [
        (TEXTS, {"epochs": 3}, "no keyword 'epochs'"),
        (TEXTS, {"text_column": "text"}, "given as a path"),
        (TEXTS, {"minutes": "5"}, "--minutes must be"),
        (["one", "two"], {}, "is no corpus"),
    ],
)
def test_fit_refuses_wrong_arguments(tmp_path, corpus, keywords, message):
    with pytest.raises(UserError, match=message):
        hub.fit(corpus, tmp_path / "model", **keywords)
    assert not (tmp_path / "model").exists()


def test_load_refuses_an_unknown_device(tmp_path):
    (tmp_path / "model.json").write_text('{"format": 1}')
    with pytest.raises(UserError, match="no device 'gpu'"):
        hub.load(tmp_path, "gpu")


def test_logging_is_left_as_it_was_and_fit_shows_progress():
    """In a fresh interpreter, since it is the first import of fairseq that would change it."""
    code = f"""
import logging
from fairseq_dlsm import hub
from fairseq_dlsm.pipeline import fit as fitting
fitting.fit, hub.load = lambda *_: fitting.logger.info("progress"), lambda *_, **__: None
hub.fit({TEXTS}, "unused")
ours = logging.getLogger("fairseq_dlsm")
print(logging.root.level, logging.root.handlers, ours.level, ours.handlers)
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert result.stdout == "30 [] 0 []\n" and result.stderr.splitlines()[-1] == "progress"


def test_only_a_model_that_can_learn_is_taught():
    pairs, learnt = [{"a": "one", "b": "two"}], []
    model = hub.Model(SimpleNamespace(learn=None))
    assert not model.teachable
    with pytest.raises(UserError, match="dlsm fit --pairs"):
        model.teach(pairs)
    model.rewriter.learn = lambda new: learnt.extend(new) or len(new)
    assert model.teachable and model.teach(iter(pairs)) == 1 and learnt == pairs
