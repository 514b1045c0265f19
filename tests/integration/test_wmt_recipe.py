"""The scripts of `examples/wmt16_en_de`, on a tiny corpus and a tiny random XLM that a local folder serves."""

import gzip
import tarfile

import pytest
import sacrebleu
import tiny_xlm
from forked import run
from shell import ROOT, run_shell
from tiny_xlm import TEXT
from training import assert_same_weights, read

RECIPE = ROOT / "examples/wmt16_en_de"
SIZES = {"UPDATES": "2", "PRIOR_UPDATES": "2", "PRIOR_DIM": "8", "WARMUP": "1", "MAX_TOKENS": "150", "BEAM": "2"}
HELD_OUT = {"2013-ref.en": 3, "2013-ref.de": 3, "2016-deen-ref.en": 12, "2016-ende-ref.de": 12}


def script(name, *arguments, **variables):
    return run_shell('"$@"', RECIPE / name, *arguments, cwd=RECIPE, **variables)


@pytest.fixture(scope="module")
def mirror(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mirror")
    tiny_xlm.save(folder)
    (folder / "xlm.pth").rename(folder / "mlm_ende_1024.pth")
    (folder / "codes").rename(folder / "codes_ende")
    for language, lines in TEXT.items():
        for year, part in ((2007, lines[:10]), (2008, lines[10:])):
            content = "".join(f"{line}\n" for line in part).encode()
            (folder / f"news.{year}.{language}.shuffled.gz").write_bytes(gzip.compress(content))
    with tarfile.open(folder / "dev.tgz", "w:gz") as archive:
        for name, count in HELD_OUT.items():
            segments = "".join(f'<seg id="{n}"> {line} </seg>\n' for n, line in enumerate(TEXT[name[-2:]][:count]))
            (folder / "set").write_text(f'<refset>\n<doc docid="a">\n<p>\n{segments}</p>\n</doc>\n</refset>\n')
            archive.add(folder / "set", f"dev/newstest{name}.sgm")
    return folder.as_uri()


@pytest.fixture(scope="module")
def corpus(mirror, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wmt") / "my corpus"
    script("download.sh", folder, MIRROR=mirror, SENTENCES="16").ok()
    return folder


@pytest.fixture(scope="module")
def out(corpus):
    script("run.sh", corpus, corpus.with_name("my run"), **SIZES).ok()
    return corpus.with_name("my run")


def lines(path):
    return path.read_text(encoding="utf-8").splitlines()


def test_the_download_samples_the_years_in_order_and_lays_out_the_references(corpus):
    for language, other in (("en", "de"), ("de", "en")):
        for split, count in (("train", 16), ("valid", 3), ("test", 12)):
            assert lines(corpus / f"{split}.{language}") == TEXT[language][:count]
            assert split == "train" or lines(corpus / f"{split}.{other}-{language}.ref0") == TEXT[language][:count]


@pytest.mark.parametrize(
    "variables, message", [({}, "fewer than 5000000"), ({"YEARS": "2009"}, "cannot fetch news.2009")]
)
def test_a_download_that_falls_short_says_so_and_leaves_no_training_text(mirror, tmp_path, variables, message):
    result = script("download.sh", tmp_path, MIRROR=mirror, **variables)
    assert result.status == 1 and message in result.err and not (tmp_path / "train.en").exists()


def test_the_recipe_runs_from_xlm_to_both_scores(corpus, out):
    state = read(out / "model")
    assert state["cfg"]["common"]["fp16"] and state["cfg"]["model"]["embed_dim"] == tiny_xlm.WIDTH
    assert state["optimizer_history"][-1]["num_updates"] == 2
    assert state["cfg"]["checkpoint"]["best_checkpoint_metric"] == "bleu"
    for direction in ("en-de", "de-en"):
        outputs, tokens = lines(out / "outputs" / direction), lines(out / "generated" / direction / "tokens")
        references = lines(corpus / f"test.{direction}.ref0")
        log = lines(out / "generated" / direction / "generate-test.txt")
        generated = {line.split("\t")[0]: line.split("\t")[-1] for line in log}
        assert tokens == [generated[f"D-{index}"] for index in range(len(references))]
        assert [line.replace(" ", "") for line in outputs] == [line.replace(" ", "") for line in tokens]
        assert all(outputs) and not any("@@" in line or " ." in line for line in outputs)
        spaced = [line.replace(".", " .") for line in references]
        scores = {
            "bleu": sacrebleu.corpus_bleu(outputs, [references]),
            "xlm-bleu": sacrebleu.corpus_bleu(tokens, [spaced], "none", force=True, tokenize="none"),
        }
        for name, score in scores.items():
            assert lines(out / f"{name}.{direction}")[0].endswith(score.format(width=1).removeprefix("BLEU"))


def test_the_hydra_configuration_has_the_settings_of_the_script(out):
    flags = "--config-name wmt16_en_de checkpoint.save_dir=hydra optimization.max_update=2 dataset.max_tokens=150"
    run(
        "fairseq-hydra-train --config-dir", RECIPE.with_name("config"), flags, "lr_scheduler.warmup_updates=1", cwd=out
    ).ok()
    first, second = read(out / "model"), read(out / "hydra")
    assert first["cfg"]["criterion"] == second["cfg"]["criterion"]
    assert_same_weights(first, second)


def test_text_is_tokenised_by_moses_rules_for_its_language(tmp_path):
    (tmp_path / "test.en").write_text("“It’s R&D,” Mr. Li said…\u200bthen\n\n")
    (tmp_path / "test.en-de.ref0").write_text("„Am 3. Mai“ – z.B. 1,5 %.\n")
    run_shell('python "$@"', RECIPE / "moses.py", tmp_path, tmp_path / "out", cwd=tmp_path).ok()
    assert lines(tmp_path / "out/test.en") == ['" It \'s R & D , " Mr. Li said ... then', ""]
    assert lines(tmp_path / "out/test.en-de.ref0") == ['" Am 3. Mai " - z.B. 1,5 % .']


def test_a_missing_file_is_named_before_any_work(tmp_path):
    corpus = tiny_xlm.write_corpus(tmp_path / "corpus")
    (corpus / "test.de-en.ref0").unlink()
    result = script("run.sh", corpus, tmp_path / "out")
    assert result.status == 1 and "has no test.de-en.ref0" in result.err
    assert not (tmp_path / "out").exists()
