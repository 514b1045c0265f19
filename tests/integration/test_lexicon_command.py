import csv
import io
import json
import shutil

import pytest
from toy_languages import greek, sentences, vocabulary

from fairseq_dlsm.cli.main import main
from fairseq_dlsm.lexicon.letters import LetterRules
from fairseq_dlsm.lexicon.table import Direction, Lexicon
from fairseq_dlsm.text.codec import Codec

WORDS = vocabulary(400)


def dlsm(capsys, *words, status=0):
    assert main(["lexicon", *map(str, words)]) == status
    captured = capsys.readouterr()
    return captured.err if status else captured.out


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Raw prose in two scripts."""
    folder = tmp_path_factory.mktemp("corpus")
    for seed, (domain, words) in enumerate({"latin": WORDS, "greek": list(map(greek, WORDS))}.items()):
        text = "".join(" ".join(line).capitalize() + ".\n" for line in sentences(words, 800, seed))
        (folder / f"train.{domain}").write_text(text, encoding="utf-8")
    return folder


@pytest.fixture(scope="module")
def saved(corpus, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "table.json"
    assert main(["lexicon", str(corpus), "--out", str(path)]) == 0
    return path


def test_a_corpus_a_saved_file_and_a_model_folder_print_one_table(capsys, corpus, saved, tmp_path):
    shutil.copyfile(saved, tmp_path / "lexicon.json")
    table = dlsm(capsys, corpus, "--from", "latin")
    assert table == dlsm(capsys, saved, "--to", "greek") == dlsm(capsys, tmp_path, "--from", "latin", "--to", "greek")
    header, *rows = (line.split("\t") for line in table.splitlines())
    assert header == ["from", "to", "word", "translation", "probability"]
    assert ["latin", "greek", WORDS[0], greek(WORDS[0])] in [row[:4] for row in rows]
    assert {row[0] for row in rows} == {"latin"}
    assert "greek\tlatin\t\tψ\t\tsh\n" in dlsm(capsys, saved, "--letters")


def test_apply_keeps_lines_spacing_case_and_symbols(capsys, corpus, saved, tmp_path):
    (tmp_path / "in").write_text("Tasha, keno 12.50 😀!\r\n\r\nMira nete.", encoding="utf-8-sig")
    for source in (corpus, saved):
        output = dlsm(capsys, source, "--to", "greek", "--apply", tmp_path / "in")
        assert output == "Ταψα, κενο 12.50 😀!\n\nΜιρα νετε.\n"


def test_a_prepared_folder_is_deciphered_without_spelling(capsys, tmp_path):
    names = {"plain": WORDS[:60], "code": [f"__{index}__" for index in range(60)]}
    for seed, (domain, words) in enumerate(names.items()):
        (tmp_path / domain).mkdir()
        (tmp_path / domain / "train.tok").write_text("".join(" ".join(s) + "\n" for s in sentences(words, 800, seed)))
    sizes = {"format": 1, "sentences": {}, "tokens": {}, "vocabulary": 0}
    (tmp_path / "prepared.json").write_text(json.dumps({**sizes, "domains": list(names), "codec": Codec().to_state()}))
    (tmp_path / "in").write_text("__3__ __0__ __99__\n")
    output = dlsm(capsys, tmp_path, "--no-spelling", "--from", "code", "--apply", tmp_path / "in")
    assert output == f"{WORDS[3]} {WORDS[0]} __99__\n"


def test_the_table_reads_back_whole_and_holds_no_formula(capsys, tmp_path):
    shown = {'"': '"', 'a"b': 'a"b', "-": "-", "=1+1": "'=1+1", "@me": "'@me", "'=1": "''=1", "'s": "'s"}
    direction = Direction({word: [(word, 1.0)] for word in shown}, LetterRules())
    Lexicon("ab", {("a", "b"): direction, ("b", "a"): direction}).save(tmp_path / "lexicon.json")
    rows = csv.DictReader(io.StringIO(dlsm(capsys, tmp_path / "lexicon.json", "--from", "a")), delimiter="\t")
    assert [(row["word"], row["translation"]) for row in rows] == [(cell, cell) for cell in shown.values()]


def test_mistakes_are_named_and_nothing_is_lost(capsys, corpus, saved, tmp_path):
    text = corpus / "train.latin"
    before = text.read_bytes()
    (tmp_path / "model.json").write_text("{}")
    for words, message in [
        ((corpus, "--from", "latn"), "choose from greek, latin"),
        ((corpus, "--from", "latin", "--to", "latin"), "two different domains"),
        ((corpus, "--apply", text), "needs a direction"),
        ((corpus, "--to", "greek", "--apply", tmp_path / "absent"), "absent is not a file"),
        ((corpus, "--out", text), "is no lexicon"),
        ((corpus, "--out", tmp_path / "absent" / "x.json"), "cannot be written"),
        ((saved, "--no-spelling"), "induced with spelling"),
        ((tmp_path,), "trained without a lexicon"),
        (("--domain", f"only={text}"), "at least two"),
    ]:
        assert message in dlsm(capsys, *words, status=1)
    assert text.read_bytes() == before
