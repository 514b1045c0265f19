"""`examples/en_de_paper` and the WMT recipe's smoke run, on a tiny corpus and a tiny random XLM-R."""

import pytest
import tiny_xlm
from shell import ROOT, run_shell
from tiny_xlm_roberta import learn_pieces, save_xlm_roberta
from training import read


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("en_de")
    corpus, source = tiny_xlm.write_corpus(folder / "my corpus"), save_xlm_roberta(learn_pieces(), folder / "model")

    def run(script, *arguments):
        sizes = {"XLMR": source, "PRIOR_UPDATES": "2", "UPDATES": "2"}
        return run_shell('"$@"', ROOT / "examples" / script, corpus, *arguments, cwd=folder, **sizes).ok()

    return run


def test_the_rows_share_one_start_and_a_second_run_trains_nothing(recipe, tmp_path):
    rows = ("priors", "elbo", "unmt", "unmt")  # The first trains all that is shared, so the rest can run side by side.
    results = [recipe("en_de_paper/run.sh", tmp_path, row, "--max-update", "2") for row in rows]
    assert [result.err.count("training ") for result in results] == [3, 1, 1, 0]
    for row in ("elbo", "unmt"):
        state = read(tmp_path / row)
        assert state["cfg"]["criterion"]["objective"] == row and state["task_state"]["lexicon_state"] is None
        assert state["cfg"]["checkpoint"]["finetune_from_model"] == str(tmp_path / "start/checkpoint_last.pt")
        assert all(
            len((tmp_path / row / "outputs" / way).read_bytes().splitlines()) == 12 for way in ("en-de", "de-en")
        )


def test_the_smoke_run_chooses_without_references_and_ends_in_scores(recipe, tmp_path):
    recipe("wmt16_en_de/smoke.sh", tmp_path)
    settings = read(tmp_path / "model")["cfg"]
    assert settings["checkpoint"]["best_checkpoint_metric"] == "round_trip_bleu" and not settings["common"]["fp16"]
    assert all((tmp_path / f"xlm-bleu.{way}").read_text().startswith(way) for way in ("en-de", "de-en"))
