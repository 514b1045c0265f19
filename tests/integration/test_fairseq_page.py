"""The commands of docs/fairseq.md, as they stand, and the Hydra configurations that it names."""

import shutil

import probes
import pytest
import toy_styles
from forked import run, words
from shell import ROOT, blocks, run_shell
from toy_bitext import toy_bitext
from training import PLUGIN, prior_command, read

from fairseq_dlsm.pipeline.presets import PRESETS

VALID = toy_bitext(20, seed=1)
LARGE = [" ".join(["the tea was excellent ."] * count) for count in (3, 1, 2, 1, 4, 1, 2, 1, 1, 2, 3, 1) * 3]
CONFIGS = f"--config-dir {ROOT / 'examples/config'}"


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """The folder in which the page's commands ran, and what they printed."""
    folder = tmp_path_factory.mktemp("page")
    for split, count in (("train", 4), ("valid", 1), ("test", 2)):
        for domain, style in (("neg", "formal"), ("pos", "casual")):
            lines = toy_styles.sentences(style, count + (split == "train" and domain == "neg"), tokenized=True)
            toy_styles.write_lines(folder / "corpus" / f"{split}.{domain}", lines)
    shutil.copy(folder / "corpus/test.pos", folder / "corpus/test.neg-pos.ref0")
    toy_styles.write_lines(folder / "large.txt", LARGE)
    (folder / "bitext").mkdir()
    for split, bitext in (("train", toy_bitext(200)), ("valid", VALID)):
        for path, language in zip(bitext.write(folder / "bitext" / split), ("en", "fr"), strict=True):
            path.rename(path.with_suffix(f".{language}"))
    (folder / "examples").symlink_to(ROOT / "examples")
    script = "\n".join(blocks("docs/fairseq.md"))
    return folder, run_shell(script, cwd=folder).ok()


def test_stock_preprocessing_leads_to_a_score_without_hydra_s_warnings(page):
    assert "BLEU4 = " in page[1].out and "\nD-0\t" in page[1].out
    assert page[1].err.count("hydra.") + page[1].err.count("hydra/") <= 2, page[1].err


def test_the_stock_commands_of_the_readme_run(page):
    (script,) = [block for block in blocks("README.md") if "fairseq-preprocess" in block]
    said = run_shell(script, cwd=page[0] / "corpus", before=probes.shorten_default_training).ok()
    assert [len(outputs) for outputs in said.rows("D")] == [2, 1]


def test_each_prior_reads_its_own_side(page):
    assert "loaded 5 examples from: data/train.neg-pos.neg" in page[1].out + page[1].err
    assert "loaded 4 examples from: data/train.neg-pos.pos" in page[1].out + page[1].err


@pytest.mark.parametrize("data, message", [("data", "as in data/neg"), ("data/ngi", "choose from neg, pos")])
def test_a_prior_without_its_domain_is_refused_in_one_line(page, tmp_path, data, message):
    assert message in run(prior_command(data, tmp_path), cwd=page[0]).refusal()


def test_shards_join_to_what_one_job_writes(page):
    flags = "--path checkpoints/checkpoint_best.pt --target-domain pos --max-tokens 300 --num-workers 0"
    whole = run("fairseq-generate large", PLUGIN, flags, cwd=page[0]).ok().best("D")
    assert (page[0] / "large.pos.txt").read_text().splitlines() == whole and len(whole) == len(LARGE)
    counts = [path.read_text().count("D-") for path in page[0].glob("shards/*/generate-test.txt")]
    assert sum(counts) == len(LARGE) and min(counts) > 0


def test_the_aligner_finds_the_links(page):
    assert VALID.aer((page[0] / "valid.links").read_text().splitlines()) < 10


def test_a_checkpoint_from_hydra_decodes(page):
    flags = "--path yelp/checkpoint_best.pt --target-domain pos --beam 1 --num-workers 0"
    assert len(run("fairseq-generate data", PLUGIN, flags, cwd=page[0]).ok().best()) == 2


@pytest.mark.parametrize("name", ["shakespeare", "formality", "decipher", "sr_bs", "yelp"])
def test_a_configuration_trains_with_the_settings_of_its_preset(page, tmp_path, name):
    small = "task.data=data +model.embed_dim=8 +model.hidden_dim=8 optimization.max_update=1"
    command = words("fairseq-hydra-train", CONFIGS, "--config-name", name, small, f"checkpoint.save_dir={tmp_path}")
    run(command, cwd=page[0]).ok()
    cfg, preset = read(tmp_path)["cfg"], PRESETS[f"paper-{name.replace('_', '-')}"]
    settings = {
        key: value for part in ("model", "criterion", "task", "optimization") for key, value in cfg[part].items()
    }
    settings["lr"], flags = settings["lr"][0], preset.model.split()[2:]
    for flag, value in zip(flags[::2], flags[1::2], strict=True):
        assert settings[flag[2:].replace("-", "_")] == float(value), flag
    assert (cfg["dataset"]["batch_size"], settings["max_epoch"]) == (preset.batch, preset.epochs)


def test_the_aligner_s_configuration_trains_and_its_flags_are_checked(page, tmp_path):
    command = words("fairseq-hydra-train", CONFIGS, "--config-name aligner task.data=bitext/data")
    command += [f"checkpoint.save_dir={tmp_path}", "checkpoint.best_checkpoint_metric=aer"]
    assert "needs --valid-gold" in run(command, cwd=page[0]).err
    run(command, "+task.valid_gold=bitext/valid.gold", cwd=page[0]).ok()
    assert read(tmp_path)["extra_state"]["best"] < 10
