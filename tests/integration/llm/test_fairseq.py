"""fairseq's commands on the folder of an `llm` model."""

import math
import shutil

import pytest
from forked import run_each, words
from scripted_chat import HOUSE, Server, sentences, swap
from toy_styles import write_lines

RAW = "Our  customers will purchase GitHub's </s> engine.  The teams utilise it!"
SPOILED, SETTLED, KEPT = "Then he will purchase it.", "Our clients will buy it.", "We commence the boat."
TYPED = [RAW, "", SPOILED, SETTLED, KEPT]
TEST = sentences("a", 6, 3)
REFUSED = {
    "--sampling": "--sampling does not apply",
    "--nbest 2": "--nbest does not apply",
    "--bpe fastbpe": "--bpe does not apply",
    "--strength 2": "--strength must be",
    "--target-domain c": "choose from a, b",
    "--path model/model.pt:model/model.pt": "ensemble",
    "--endpoint=": "--endpoint URL",
}
UNTRAINED = ["fairseq-train data --arch dlsm_llm", "fairseq-validate data --path model/model.pt"]


@pytest.fixture(scope="module")
def runs(llm_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stock")
    shutil.copytree(llm_folder, folder / "model")
    write_lines(folder / "model/keep.txt", ["commence"])
    (folder / "model/styles.toml").write_text(
        (llm_folder / "styles.toml").read_text().replace("\nalways.", "\nsuggest.")
    )
    for domain in "ab":
        write_lines(folder / f"corpus/train.{domain}", sentences(domain, 20))
    kept = {old: new for old, new in HOUSE.items() if old != "commence"}
    write_lines(folder / "corpus/test.a", [*TEST, "Zelda will purchase it."])
    write_lines(folder / "corpus/test.a-b.ref0", [*(swap(line, kept) for line in TEST), "Zelda will buy it."])
    with Server() as server:
        server.script.answers = {SPOILED: "Then she will purchase it.", **{line: swap(line, kept) for line in TEST}}
        model = f"--user-dir fairseq_dlsm --path model/model.pt --target-domain b --endpoint {server.url}"
        commands = {
            "interactive": f"fairseq-interactive model {model} --buffer-size 9 --batch-size 2",
            "prepare": "dlsm prepare corpus --out data",
            "generate": f"fairseq-generate data {model} --task latent_style_transfer --num-workers 0 --beam 1",
            **{flags: f"fairseq-interactive model {model} {flags}" for flags in REFUSED},
            **{command: f"{command} --user-dir fairseq_dlsm" for command in UNTRAINED},
        }
        return run_each({key: words(line) for key, line in commands.items()}, cwd=folder, stdin="\n".join(TYPED))


def test_interactive_keeps_case_and_spacing_and_reads_the_folder_s_files(runs):
    expected = [swap(RAW, HOUSE), "", SPOILED, SETTLED, KEPT]
    assert runs["interactive"].ok().best("D") == runs["interactive"].best("H") == expected
    assert "checked 5 lines: 1 changed" in runs["interactive"].out


def test_the_scores_are_the_logarithm_of_the_confidence(runs):
    scores = [float(line.split("\t")[1]) for line in runs["interactive"].out.splitlines() if line.startswith("H-")]
    assert math.log2(0.5) <= scores[0] <= 0 and scores[3] == 0
    for score, each in zip(scores, runs["interactive"].best("P"), strict=True):
        assert list(map(float, each.split())) == pytest.approx([score] * len(each.split()), abs=1e-3)


def test_generate_reads_prepared_data_and_scores_it(runs):
    result = runs["generate"].ok()
    assert result.best("D") == result.best("T") and result.best("D")[-1] == "Zelda will buy it."
    assert "BLEU4 = 100.00" in result.out and "checked 7 lines" in result.out


@pytest.mark.parametrize("flags", [*REFUSED, *UNTRAINED])
def test_what_cannot_apply_is_refused_in_one_line(runs, flags):
    assert REFUSED.get(flags, "dlsm fit --preset llm") in runs[flags].refusal()
