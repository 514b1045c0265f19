"""Small tasks, learned through the real commands from text that is not parallel."""

import json

import probes
import pytest
import toy_languages
import toy_styles
from forked import run, run_each, words
from training import TASK, World, prior_command


def share_right(outputs, references):
    return sum(output == reference for output, reference in zip(outputs, references, strict=True)) / len(references)


@pytest.mark.parametrize("flags", ["", "--strength 0 --beam 1"])
@pytest.mark.parametrize("source, target", [("formal", "casual"), ("casual", "formal")])
def test_dlsm_fit_learns_a_style(model_folder, source, target, flags):
    text = "\n".join(toy_styles.sentences(source, 60, seed=99))
    outputs = run("dlsm transfer", model_folder, "--to", target, flags, stdin=text).ok().out.splitlines()
    assert share_right(outputs, toy_styles.sentences(target, 60, seed=99)) >= 0.95


def test_the_papers_model_learns_a_style(tmp_path):
    """Its LSTM, its Gumbel estimate of the KL, and annealed self-reconstruction; no word-for-word start."""
    foods = ["soup", "bread", "fish", "rice"]
    texts = {
        "formal": [line for food in foods for line in (f"{food} was excellent", f"we purchased {food}")],
        "casual": [line for food in foods for line in (f"{food} was awesome", f"we grabbed {food}")],
    }
    for style, lines in texts.items():
        toy_styles.write_lines(tmp_path / "corpus" / f"train.{style}", lines * 30)
        toy_styles.write_lines(tmp_path / "corpus" / f"valid.{style}", lines)
    world = World(tmp_path / "data", tmp_path / "{domain}" / "checkpoint_last.pt")
    flags = "--embed-dim 32 --hidden-dim 32 --pool-window 1 --dropout 0 --batch-size 48 --clip-norm 5 --lr 0.02"
    flags += " --adam-betas (0.9,0.98) --kl-weight 0.3 --start-updates 160 --anneal-updates 40"
    flags += " --max-update 240 --disable-validation --log-interval 50 --save-interval 999 --seed 2"
    generate = words("fairseq-generate", world.data, TASK, "--path checkpoint_last.pt --gen-subset valid --strength 0")
    commands = {"prepare": words("dlsm prepare corpus --out data")}
    commands |= {style: prior_command(world.data / style, tmp_path / style) for style in texts}
    commands["train"] = world.command(tmp_path, flags, arch="lstm")
    commands |= {f"to {style}": words(generate, "--num-workers 0 --target-domain", style) for style in texts}
    results = {name: result.ok() for name, result in run_each(commands, cwd=tmp_path).items()}
    for style, lines in texts.items():
        assert share_right(results[f"to {style}"].best("D"), lines) >= 0.9, results[f"to {style}"].best("D")


def test_dlsm_fit_breaks_a_cipher_through_the_lexicon(tmp_path):
    plain = toy_languages.vocabulary(30)
    secret = [f"w{number * 7 % 30}" for number in range(30)]

    def lines(spelling, count, seed):
        return [" ".join(sentence) for sentence in toy_languages.sentences(spelling, count, seed)]

    toy_styles.write_lines(tmp_path / "corpus" / "train.plain", lines(plain, 800, 1))
    toy_styles.write_lines(tmp_path / "corpus" / "train.secret", lines(secret, 800, 2))
    flags = ["--train-flags=--embed-dim 32 --hidden-dim 32 --batch-size 32 --lr 0.02 --valid-sentences 20"]
    command = words("dlsm fit corpus --out model --no-spelling --updates 60 --prior-updates 30", flags)
    run(command, cwd=tmp_path, before=probes.fork_trainers).ok()
    assert json.loads((tmp_path / "model.work" / "plan.json").read_text())["preset"] == "translate"
    result = run("dlsm transfer model --to plain", cwd=tmp_path, stdin="\n".join(lines(secret, 50, 3))).ok()
    assert share_right(result.out.splitlines(), lines(plain, 50, 3)) >= 0.9
