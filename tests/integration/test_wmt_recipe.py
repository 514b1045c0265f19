"""`examples/wmt16_en_de/run.sh` itself, on a tiny corpus and a tiny random XLM."""

import os
import subprocess
import sys
from pathlib import Path

import sacrebleu
import tiny_xlm

from fairseq_dlsm.models.checkpoints import read_checkpoint

SCRIPT = Path(__file__).parents[2] / "examples" / "wmt16_en_de" / "run.sh"
SIZES = {"UPDATES": "2", "PRIOR_UPDATES": "2", "PRIOR_DIM": "8", "WARMUP": "1", "MAX_TOKENS": "150", "BEAM": "2"}


def run(*arguments, **variables):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, "CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1", **variables}
    return subprocess.run([SCRIPT, *arguments], env=environment, capture_output=True, encoding="utf-8")


def test_the_recipe_runs_from_xlm_to_sacrebleu(tmp_path):
    corpus, out = tiny_xlm.write_corpus(tmp_path / "my corpus"), tmp_path / "my run"
    tiny_xlm.save(tmp_path)
    result = run(corpus, out, XLM=str(tmp_path / "xlm.pth"), CODES=str(tmp_path / "codes"), **SIZES)
    assert result.returncode == 0, result.stderr[-3000:]

    state = read_checkpoint(out / "model" / "checkpoint_last.pt")
    assert state["cfg"]["common"]["fp16"] and state["cfg"]["model"]["embed_dim"] == tiny_xlm.WIDTH
    assert state["optimizer_history"][-1]["num_updates"] == 2
    for direction in ("en-de", "de-en"):
        outputs = (out / "outputs" / direction).read_text(encoding="utf-8").splitlines()
        references = (corpus / f"test.{direction}.ref0").read_text(encoding="utf-8").splitlines()
        log = (out / "generated" / direction / "generate-test.txt").read_text(encoding="utf-8").splitlines()
        generated = {line.split("\t")[0]: line.split("\t")[-1] for line in log}
        assert outputs == [generated[f"D-{index}"] for index in range(len(references))]
        assert all(outputs) and not any("@@" in line for line in outputs)
        score = sacrebleu.corpus_bleu(outputs, [references]).format(width=1).removeprefix("BLEU")
        assert (out / f"bleu.{direction}").read_text().strip().endswith(score)


def test_a_missing_file_is_named_before_any_work(tmp_path):
    corpus = tiny_xlm.write_corpus(tmp_path / "corpus")
    (corpus / "test.de-en.ref0").unlink()
    result = run(corpus, tmp_path / "out")
    assert result.returncode == 1 and "has no test.de-en.ref0" in result.stderr
    assert not (tmp_path / "out").exists()
