import errno
import json
import random

import pytest
from fairseq.data import Dictionary, data_utils

from fairseq_dlsm.cli.main import main
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.pipeline import prepare as module
from fairseq_dlsm.pipeline.prepare import PrepareOptions, prepare
from fairseq_dlsm.storage import whole_folder
from fairseq_dlsm.text.codec import Codec
from fairseq_dlsm.text.corpus import Corpus

FILES = {
    "train.neg": "the food was bad .\n\nbad </s> <unk> food .\n<unk> </s> once .\n",
    "train.pos": "the food was good .\ngood food .\n",
    "valid.neg": "bad soup .\n\n",
    "valid.pos": "good <s> tea .\n",
    "test.neg": "bad </s> .\n\nfood <unk>\n",
    "test.neg-pos.ref0": "good wine .\n\nfood\n",
}


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "corpus").mkdir()
    for name, text in FILES.items():
        (tmp_path / "corpus" / name).write_text(text)
    return Corpus.open(tmp_path / "corpus")


def rows(out, name):
    """A dataset as fairseq loads it, with its rare words put back."""
    dictionary = Dictionary.load(str(out / "dict.txt"))
    dataset = data_utils.load_indexed_dataset(str(out / name), dictionary)
    path = out / f"{name}.rare"
    rare = path.read_text(encoding="utf-8").split() if path.exists() else []
    lines = []
    for *ids, last in (dataset[index].tolist() for index in range(len(dataset))):
        assert last == dictionary.eos() and all(i >= dictionary.unk() for i in ids)
        lines.append(" ".join(rare.pop(0) if i == dictionary.unk() and path.exists() else dictionary[i] for i in ids))
    assert not rare
    return lines


def snapshot(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_pairs_of_prose_are_tokenised_as_the_corpus_beside_them(corpus, tmp_path):
    pairs = [{"neg": "The food was bad.", "pos": "The food was good."}, {"neg": "bad food .", "pos": "Good food, Al!"}]
    prepare(corpus.with_pairs(pairs), tmp_path / "data", PrepareOptions(min_count=1))
    assert rows(tmp_path / "data", "neg-pos/pairs.neg") == ["the food was bad .", "bad food ."]
    assert rows(tmp_path / "data", "neg-pos/pairs.pos") == ["the food was good .", "good food , al !"]
    assert rows(tmp_path / "data", "pos/train")[2:] == ["the food was good .", "good food , al !"]


def test_layout(corpus, tmp_path):
    out = tmp_path / "data"
    prepare(corpus, out, PrepareOptions())
    assert (out / "dict.txt").read_text() == ". 5\nfood 4\nbad 2\ngood 2\nthe 2\nwas 2\n"
    assert rows(out, "neg/train") == ["the food was bad .", "bad <unk> <unk> food .", "<unk> <unk> <unk> ."]
    assert (out / "neg/train.tok").read_text() == FILES["train.neg"].replace("\n\n", "\n")
    assert rows(out, "neg/test") == FILES["test.neg"].splitlines()
    assert rows(out, "neg-pos/test") == FILES["test.neg-pos.ref0"].splitlines()
    assert rows(out, "all.domains/valid") == ["bad soup .", "good <s> tea ."]
    assert rows(out, "all.domains/train") == rows(out, "neg/train") + rows(out, "pos/train")
    assert {(out / name / "dict.txt").read_text() for name in (".", "neg", "pos", "all.domains")} == {
        (out / "dict.txt").read_text()
    }
    summary = json.loads((out / "prepared.json").read_text())
    assert Codec.from_state(summary.pop("codec")).mode == "tokenized"
    assert summary == {
        "format": 2,
        "domains": ["neg", "pos"],
        "sentences": {"neg": {"train": 3, "valid": 1, "test": 3}, "pos": {"train": 2, "valid": 1}},
        "tokens": {"neg": {"train": 14, "valid": 3, "test": 5}, "pos": {"train": 8, "valid": 4}},
        "vocabulary": 10,
        "pairs": 0,
    }


def test_paragraphs_are_split_unless_they_have_references(tmp_path):
    for name in ("train.a", "train.b", "valid.a", "valid.b", "valid.a-b.ref0"):
        (tmp_path / name).write_text("The tea, the tea. It is $5 at www.x.org!\n\n")
    out = tmp_path / "data"
    prepare(Corpus.open(tmp_path), out, PrepareOptions(min_count=1))
    assert rows(out, "a/train") == ["the tea , the tea .", "It is <unk> at <unk> !"]
    assert rows(out, "b/valid") == ["the tea , the tea .", "It is $5 at www.x.org !"]
    assert rows(out, "a/valid") == rows(out, "a-b/valid") == ["the tea , the tea . It is $5 at www.x.org !", ""]


def test_a_seeded_part_of_train_is_held_out(tmp_path):
    texts = {name: [f"w{n} ." for n in range(size)] for name, size in (("large", 5200), ("small", 59), ("tiny", 3))}
    for name, seed in (("first", 1), ("again", 1), ("other", 2)):
        prepare(Corpus.from_texts(texts), tmp_path / name, PrepareOptions(seed=seed))
    out = tmp_path / "first"
    for domain, held in (("large", 500), ("small", 5)):
        valid, train = rows(out, f"{domain}/valid"), (out / domain / "train.tok").read_text().splitlines()
        assert len(valid) == held and sorted(valid + train) == sorted(texts[domain])
    assert rows(out, "tiny/valid") == texts["tiny"]
    assert snapshot(out) == snapshot(tmp_path / "again") != snapshot(tmp_path / "other")


@pytest.mark.parametrize("subwords", ["sentencepiece", "fastbpe"])
def test_subwords_leave_no_word_unknown(tmp_path, subwords):
    rng = random.Random(1)
    lines = [" ".join("".join(rng.choices("abcde", k=6)) for _ in range(4)) + " ." for _ in range(100)]
    prepare(Corpus.from_texts({"a": lines, "b": lines}), tmp_path, PrepareOptions(subwords=subwords, vocab_size=50))
    summary = json.loads((tmp_path / "prepared.json").read_text())
    codec = Codec.from_state(summary["codec"])
    assert summary["vocabulary"] <= 54
    assert sorted(codec.decode(row.split()) for row in rows(tmp_path, "a/train") + rows(tmp_path, "a/valid")) == sorted(
        lines
    )


def test_vocabulary_options(corpus, tmp_path):
    prepare(corpus, tmp_path / "data", PrepareOptions(vocab_size=2))
    assert (tmp_path / "data/dict.txt").read_text() == ". 5\nfood 4\n"
    (tmp_path / "given").write_text("unused 1\ngood 9\n")
    prepare(corpus, tmp_path / "data", PrepareOptions(dictionary=tmp_path / "given"))
    assert (tmp_path / "data/dict.txt").read_text() == "unused 1\ngood 9\n"
    assert rows(tmp_path / "data", "pos/train")[1] == "good <unk> <unk>"


def test_a_dictionary_is_read_as_fairseq_reads_it(corpus, tmp_path):
    (tmp_path / "given").write_bytes(b"good 9\r\n<unk> 1 #fairseq:overwrite\r\ngood 2 #fairseq:overwrite\r\n")
    prepare(corpus, tmp_path / "data", PrepareOptions(dictionary=tmp_path / "given"))
    assert Dictionary.load(str(tmp_path / "data/dict.txt")) == Dictionary.load(str(tmp_path / "given"))
    assert data_utils.load_indexed_dataset(str(tmp_path / "data/pos/train"))[1].tolist() == [6, 3, 3, 2]


def test_given_codes_keep_to_a_given_dictionary(corpus, tmp_path):
    (tmp_path / "codes").write_text("b a 2\nba d</w> 1\n")
    (tmp_path / "given").write_text("ba@@ 1\nd 1\n")
    given = {"subword_model": tmp_path / "codes", "dictionary": tmp_path / "given"}
    prepare(corpus, tmp_path / "data", PrepareOptions(subwords="fastbpe", **given))
    assert "ba@@ d" in rows(tmp_path / "data", "neg/train")[0]


def test_a_full_disk_leaves_the_earlier_result(corpus, tmp_path, monkeypatch):
    (tmp_path / ".data.preparing/new/neg").mkdir(parents=True)  # as a killed run leaves it
    prepare(corpus, tmp_path / "data", PrepareOptions())
    before = snapshot(tmp_path)

    def fail(*args):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(module, "_binarize", fail)
    with pytest.raises(OSError, match=r"cannot write .*data \(No space.*make room"):
        prepare(corpus, tmp_path / "data", PrepareOptions(min_count=1))
    assert snapshot(tmp_path) == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["corpus", "data"]


def test_other_files_and_other_runs_are_never_replaced(corpus, tmp_path):
    prepare(corpus, tmp_path / "data", PrepareOptions())
    (tmp_path / "data/neg/checkpoint_best.pt").write_text("precious")
    before = snapshot(tmp_path)
    for out in ("data", "corpus", "corpus/train.neg"):
        with pytest.raises(UserError, match="choose a new or empty folder"):
            prepare(corpus, tmp_path / out, PrepareOptions())
    assert snapshot(tmp_path) == before
    with whole_folder(tmp_path / "busy", lambda _: None), pytest.raises(UserError, match="another process"):
        prepare(corpus, tmp_path / "busy", PrepareOptions())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--domain a=corpus/train.neg", "only the domain a"),
        ("--domain a=corpus/train.neg --domain b=blank", "blank has no training text for the domain b"),
        ("--domain a=corpus/train.neg --domain b=absent", "cannot read absent"),
        (".", "no training text"),
        ("corpus --min-count 99", "lower --min-count"),
        ("corpus --max-tokens 0", "--max-tokens must be at least 1"),
        ("corpus --subword-model blank", "add --subwords"),
        ("corpus --dictionary corpus/train.neg", "not a fairseq dictionary"),
        ("corpus --dictionary absent", "not a file"),
    ],
)
def test_mistakes_give_one_line_and_no_folder(corpus, tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "blank").write_text(" \n\n")
    assert main(["prepare", *arguments.split(), "--out", "data"]) == 1
    last = capsys.readouterr().err.splitlines()[-1]
    assert last.startswith("dlsm prepare: error: ") and message in last
    assert sorted(path.name for path in tmp_path.iterdir()) == ["blank", "corpus"]
