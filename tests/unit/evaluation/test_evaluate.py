import gzip
import json
import math
import random
import shutil

import pytest
from sacrebleu.metrics import BLEU

from fairseq_dlsm.cli.main import main
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.evaluation import evaluate
from fairseq_dlsm.evaluation.bleu import bleu_counts, bleu_of, choose_tokenizer
from fairseq_dlsm.evaluation.inputs import find_systems
from fairseq_dlsm.evaluation.results import COPY, REAL

FORWARD = ("neg", "pos")


def lines(path):
    return path.read_text().splitlines()


def write(folder, files):
    for name, content in files.items():
        (folder / name).write_text(content, encoding="utf-8")
    return folder


@pytest.mark.parametrize("order", [1, 4])
@pytest.mark.parametrize("seed", range(4))
def test_summed_counts_give_sacrebleu(order, seed):
    generator = random.Random(seed)
    output, *references = (
        [" ".join(generator.choices("abcd", k=generator.randrange(9))) for _ in range(20)] for _ in range(2 + seed)
    )
    expected = BLEU(tokenize="none", max_ngram_order=order).corpus_score(output, references).score
    assert bleu_of(bleu_counts(output, references, "none").sum(axis=0), order) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("line", "tokenizer"),
    [
        ("Well , Mr. Li is here .", "none"),
        ("Well, he is here.", "13a"),
        ("这家店很好吃。", "char"),
        ("这家 店 。", "none"),
    ],
)
def test_tokenizer_follows_the_text(line, tokenizer):
    assert choose_tokenizer([line]) == tokenizer


def test_table_of_a_perfect_a_stock_and_a_silent_system(corpus):
    stock, silent = ({FORWARD: [text] * 10, FORWARD[::-1]: [text] * 10} for text in ("great", ""))
    table = evaluate(corpus, {"perfect": corpus.parent / "perfect", "stock": stock, "silent": silent})
    assert list(table.rows) == [COPY, "perfect", "stock", "silent", REAL]
    assert [table["perfect"][m] for m in ("accuracy", "bleu", "joint", "unchanged")] == pytest.approx([100] * 3 + [0])
    assert [table[COPY][m] for m in ("accuracy", "self_bleu", "joint", "unchanged")] == pytest.approx([0, 100, 0, 100])
    assert table["perfect"]["perplexity_pos"] < table[COPY]["perplexity_pos"]
    assert (table["stock"]["accuracy"], table["stock"]["joint"]) == (50, 0)
    assert [table["silent"][m] for m in ("accuracy", "bleu", "empty")] == [0, 0, 100]
    assert set(table[REAL].scores) == {"accuracy", "perplexity_neg", "perplexity_pos"}


def test_joint_uses_self_bleu_without_references(corpus):
    for path in corpus.glob("*.ref0"):
        path.unlink()
    row = evaluate(corpus, {"x": corpus.parent / "perfect"})["x"]
    assert "bleu" not in row.scores and row["joint"] == pytest.approx(math.sqrt(100 * row["self_bleu"]))
    with pytest.raises(UserError, match="test.neg-pos.ref0"):
        evaluate(corpus, {"x": corpus.parent / "perfect"}, metrics=["bleu"])


def test_a_system_of_one_direction_gets_its_own_copying_row(corpus):
    half = {FORWARD: lines(corpus / "test.neg")}
    table = evaluate(corpus, {"both": corpus.parent / "perfect", "half": half})
    assert table["half"].scores == table[f"{COPY} (neg-pos only)"].scores
    assert "perplexity_neg" not in table["half"].scores and "half (neg-pos only)" in str(table)
    assert list(evaluate(corpus, {"half": half}, metrics=["bleu"]).rows) == [COPY, "half"]


def test_bleu_alone_trains_nothing_and_references_can_be_chosen(corpus, tmp_path):
    shutil.copy(corpus / "test.neg", corpus / "test.neg-pos.other")
    shutil.copy(corpus / "test.neg", corpus / "extra.neg")
    shutil.copy(corpus / "test.neg-pos.ref0", corpus / "extra.pos")
    system = {"x": {FORWARD: tmp_path / "perfect/neg-pos"}}
    settings = {"metrics": ["bleu", "bleu1"], "cache": tmp_path / "cache"}
    assert evaluate(corpus, system, references="other", **settings)["x"]["bleu1"] == pytest.approx(100 * 7 / 8)
    assert evaluate(corpus, system, "extra", references="parallel", **settings)["x"]["bleu"] == pytest.approx(100)
    assert not (tmp_path / "cache").exists()


def test_raw_text_is_tokenised_and_blank_sources_are_left_out(tmp_path):
    raw = "Well, the café was bad.\n"
    write(tmp_path, {"train.a": raw, "train.b": raw, "test.a": f"\n{raw}\n"})
    output = ["", "Well , the cafe\N{COMBINING ACUTE ACCENT} was bad ."]
    row = evaluate(tmp_path, {"x": {("a", "b"): output}}, metrics=["unchanged", "empty"])["x"]
    assert row.scores == {"unchanged": 100, "empty": 0}


def test_intervals_match_the_binomial_and_repeat(tmp_path):
    write(tmp_path, {"train.a": "x\n", "train.b": "y\n", "test.a": "x\n" * 400})
    system = {"x": {("a", "b"): ["x", "y"] * 200}}
    first, second = (evaluate(tmp_path, system, metrics=["unchanged"], bootstrap=1000)["x"] for _ in range(2))
    assert first.intervals == second.intervals
    assert first.intervals["unchanged"] == pytest.approx((50 - 1.96 * 2.5, 50 + 1.96 * 2.5), abs=0.6)


def test_systems_are_found_by_folder_prefix_or_file(tmp_path):
    for folder in ("run/outputs", "other/outputs", "all"):
        (tmp_path / folder).mkdir(parents=True)
    names = ["run/outputs/a-b", "other/outputs/a-b", "all/v1.5.a-b", "all/v1.5.b-a.txt", "all/z.a-b", "all/._z.a-b"]
    write(tmp_path, dict.fromkeys(names, ""))

    def found(*locations):
        systems = find_systems([location.format(tmp_path) for location in locations], ["a", "b"])
        return {name: len(files) for name, files in systems.items()}

    assert found("{}/run/outputs", "{}/all") == {"run": 1, "v1.5": 2, "z": 1}
    assert found("{}/all/v1.5") == found("{}/all/v1.5.a-b", "{}/all/v1.5.b-a.txt") == {"v1.5": 2}
    assert found("mine={}/all/z") == {"mine": 1}
    with pytest.raises(UserError, match="two systems are called run"):
        found("{}/run/outputs", "run={}/other/outputs")


@pytest.mark.parametrize(
    "save", [gzip.compress, lambda data: data.decode().replace("\n", "\r\n").encode("utf-16"), bytes.rstrip]
)
def test_command_prints_json_however_outputs_are_saved(corpus, capsys, save):
    for path in (corpus.parent / "perfect").iterdir():
        path.write_bytes(save(path.read_bytes()))
    assert main(["evaluate", str(corpus), str(corpus.parent / "perfect"), "--json", "--metrics", "bleu,empty"]) == 0
    row = json.loads(capsys.readouterr().out)["systems"]["perfect"]
    assert row == {"bleu": pytest.approx(100), "empty": 0, "directions": ["neg-pos", "pos-neg"]}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["missing"], "no outputs at missing"),
        (["short"], "short has 1 lines of neg-pos for 10 sources"),
        (["perfect", "--split", "valid"], "no text in valid.neg"),
        (["perfect", "--references", "nope"], "test.neg-pos.nope"),
        (["perfect", "--metrics", "blue"], "--metrics"),
        (["perfect", "--tokenize", "moses"], "--tokenize"),
        (["perfect", "--bootstrap", "-1"], "--bootstrap"),
    ],
)
def test_mistakes_give_one_line(corpus, capsys, monkeypatch, words, message):
    monkeypatch.chdir(write(corpus.parent, {"short.neg-pos": "one\n"}))
    assert main(["evaluate", "corpus", *words]) == 1
    error = capsys.readouterr().err
    assert message in error and error.count("\n") == 1


@pytest.mark.parametrize("longer", ["test.neg", "test.pos"])
def test_a_named_reference_may_differ_by_a_last_blank_line(corpus, longer):
    system = {"x": {FORWARD: lines(corpus / "test.pos")}}
    write(corpus, {longer: (corpus / longer).read_text() + "\n"})
    assert evaluate(corpus, system, references="parallel", metrics=["bleu"])["x"]["bleu"] == pytest.approx(100)


def test_systems_may_be_paths_and_the_corpus_a_dictionary(corpus):
    perfect = corpus.parent / "perfect"
    for systems in (perfect, str(perfect), [perfect]):
        assert evaluate(corpus, systems, metrics=["bleu"])["perfect"]["bleu"] == pytest.approx(100)
    table = evaluate({"a": ["x"], "b": ["y"]}, {"x": {("a", "b"): ["x"]}}, "train", metrics=["unchanged"])
    assert table["x"]["unchanged"] == 100


@pytest.mark.parametrize(
    ("systems", "message"),
    [
        ({"x": {FORWARD: ["a", None]}}, "x, neg-pos: line 2 is None"),
        ({"x": {FORWARD: None}}, "a list of strings"),
        ({"x": ["a"]}, "lines by direction"),
        ({FORWARD: ["a"]}, "outputs by name"),
        (None, "must be paths"),
    ],
)
def test_systems_of_the_wrong_shape_are_refused(corpus, systems, message):
    with pytest.raises(UserError, match=message):
        evaluate(corpus, systems)
