"""Pairs through the real commands."""

import json

import probes
import toy_styles
from forked import run

from fairseq_dlsm.tasks.data.layout import read_prepared

FIT = ["dlsm fit --preset light --updates 6 --prior-updates 6 --out model"]
FIT += [["--train-flags=--embed-dim 16 --hidden-dim 16 --batch-size 8"]]


def test_pairs_alone_fit_and_belong_to_the_request(tmp_path):
    sides = {style: toy_styles.sentences(style, 12, 5) for style in ("formal", "casual")}
    lines = [json.dumps(dict(zip(sides, row, strict=True))) for row in zip(*sides.values(), strict=True)]
    lines = list(dict.fromkeys(lines))[:10]
    toy_styles.write_lines(tmp_path / "pairs.jsonl", lines)
    result = run(*FIT, "--pairs pairs.jsonl", cwd=tmp_path, before=probes.fork_trainers).ok()
    assert "10 pairs, from the columns 'formal', 'casual'" in result.err
    assert "verdict: of 20 training sentences" in result.err and "held-out" not in result.err
    assert read_prepared(tmp_path / "model.work/data")["pairs"] == 10
    log = (tmp_path / "model.work/checkpoints/train.log").read_text()
    assert "8 pairs, in 80.0% of the rows" in log  # The other two differ from these only in rare words.
    toy_styles.write_lines(tmp_path / "pairs.jsonl", lines[1:])
    assert "with other --pairs" in run(*FIT, "--pairs pairs.jsonl", cwd=tmp_path).refusal()
