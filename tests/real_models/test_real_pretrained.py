"""One short fit from the real default models, which are downloaded if need be."""

import toy_styles
from forked import run_script


def test_the_pretrained_preset_learns_a_style(tmp_path, monkeypatch):
    toy_styles.write_corpus(tmp_path / "corpus", size=150)
    flags = ["--train-flags=--start-updates 49 --disable-validation"]
    run_script("dlsm fit corpus --out model --preset pretrained --updates 50", flags, cwd=tmp_path).ok()
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    sources, references = (toy_styles.sentences(style, 20, seed=99) for style in ("formal", "casual"))
    outputs = run_script("dlsm transfer model --to casual", cwd=tmp_path, stdin="\n".join(sources)).ok().out
    assert sum(map(str.__eq__, outputs.splitlines(), references)) >= 14, outputs
