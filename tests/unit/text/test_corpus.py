import argparse
import csv
import gzip
import io
import json
import random

import pytest

from fairseq_dlsm.cli.corpus_options import add_corpus_arguments, add_prepare_arguments, open_corpus, prepare_options
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.corpus import Corpus
from fairseq_dlsm.text.domains import MAX_DOMAINS


def contents(corpus, split="train"):
    return {domain: list(corpus.lines(split, domain)) for domain in corpus.domains if corpus.has(split, domain)}


@pytest.fixture
def table(tmp_path):
    def table(text, saved_as="utf-8", **options):
        (tmp_path / "table").write_bytes(text.encode(saved_as))
        return Corpus.open(tmp_path / "table", **options)

    return table


@pytest.fixture
def folder(tmp_path):
    files = {"train.a.txt": "one\n\ntwo\n", "test.a": "t\n", "train.a~": "old\n", "train.log": "x\n", "README": "x\n"}
    files |= {"test.a-b.ref10": "r10\n", "test.a-b.ref2": "r2\n", "test.a-b.other": "x\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "train.b.gz").write_bytes(gzip.compress(b"three\r\n"))
    return tmp_path


def test_folder(folder):
    corpus = Corpus.open(folder)
    assert contents(corpus) == {"a": ["one", "", "two"], "b": ["three"]}
    assert contents(corpus, "test") == {"a": ["t"]}
    assert corpus.references("test", "a", "b") == [["r2"], ["r10"]]
    assert corpus.references("test", "b", "a") == []


def test_folder_mistakes(folder):
    with pytest.raises(UserError, match="no domain 'aa'; did you mean a"):
        Corpus.open(folder).lines("train", "aa")
    (folder / "test.a-b.ref0").write_text("1\n2\n")
    with pytest.raises(UserError, match="ref0 has 2 lines and test.a has 1"):
        Corpus.open(folder).references("test", "a", "b")
    (folder / "train.b").write_text("again\n")
    with pytest.raises(UserError, match="both train.b and train.b.gz"):
        Corpus.open(folder)


def test_fingerprint_follows_train_and_valid_text_only(folder):
    same = Corpus.from_texts({"b": ["three"], "a": ["one", "", "two"]}).fingerprint()
    assert Corpus.open(folder).fingerprint() == same
    assert Corpus.from_texts({"b": ["two", "three"], "a": ["one", ""]}).fingerprint() != same
    (folder / "valid.a").write_text("v\n")
    assert Corpus.open(folder).fingerprint() != same


@pytest.mark.parametrize(
    "names",
    [["../a"], ["a,b"], ["a=b"], ["all.domains"], [""], ["a", "A"], ["a", "b", "a-b"], [1], range(MAX_DOMAINS + 1)],
)
def test_unsafe_or_too_many_domains_are_refused(names):
    names = list(map(str, names)) if isinstance(names, range) else names
    with pytest.raises(UserError, match="domain"):
        Corpus.from_texts({name: ["text"] for name in names})


def test_a_string_is_not_a_list_of_texts():
    with pytest.raises(UserError, match="list of strings"):
        Corpus.from_texts({"a": "text"})


@pytest.mark.parametrize("seed", range(10))
def test_every_way_of_saving_a_table_gives_the_same_corpus(table, seed):
    rng = random.Random(seed)
    words = ["so", "good,", 'a "b"', "x;y", "p|q", "é", "😀", "NA", "{", "#", "a\tb", "c\nd", "it's"]
    for _ in range(30):
        rows = [(" ".join(rng.sample(words, 4)) + f" {n}", "ab"[n % 2]) for n in range(rng.randint(4, 9))]
        expected = {d: [text.replace("\n", " ") for text, label in rows if label == d] for d in "ab"}
        records = [{"id": n, "Text": text, " label": label} for n, (text, label) in enumerate(rows)]
        columns = rng.sample(list(records[0]), 3)
        out = io.StringIO()
        delimiter = rng.choice([",", ";", "\t", "|", None])
        if delimiter:
            writer = csv.writer(out, delimiter=delimiter, quoting=rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]))
            out.write(rng.choice(["", f"sep={delimiter}\r\n", "Reviews, 2024\r\n\r\n"]))
            writer.writerow(columns)
            for record in records:
                writer.writerows([[record[column] for column in columns]] + [["", "", ""]] * rng.randrange(2))
        elif rng.random() < 0.5:
            out.writelines(json.dumps(record, ensure_ascii=seed % 2) + "\n" for record in records)
        else:
            json.dump(records, out, indent=rng.choice([None, 2]))
        assert contents(table(out.getvalue(), rng.choice(["utf-8", "utf-8-sig", "utf-16"]))) == expected


@pytest.mark.parametrize(
    "text",
    [
        "review\tone\ntweet\ttwo\nreview\tthree\n",
        "Satz;Stil\none;review\ntwo;tweet\nthree;review\n",
        "text,label\none,review\ntwo,tweet\ntext,label\nthree,review\n",
        '```json\n{"s": "one", "k": "review"}\n// note\n{"s": "two", "k": "tweet"}\n{"s": "three", "k": "review"}\n```',
    ],
)
def test_columns_are_found_without_their_usual_names(table, text):
    assert contents(table(text)) == {"review": ["one", "three"], "tweet": ["two"]}


def test_columns_by_name_or_number(table):
    text = "id,My Words,kind\n1,one,a\n2,two,b\n"
    with pytest.raises(UserError, match="'My Words', 'kind'; choose two with --text-column"):
        table(text)
    assert contents(table(text, text_column="my words", label_column="3")) == {"a": ["one"], "b": ["two"]}
    with pytest.raises(UserError, match="no column 'words'"):
        table(text, text_column="words")


def test_tsv_without_quoting_keeps_its_quotes(table):
    corpus = table('text\tlabel\n"Open\ta\nshut"\tb\n')
    assert contents(corpus) == {"a": ['"Open'], "b": ['shut"']}


def test_labels_become_domain_names(table):
    corpus = table("text,label\n1,FORMAL\n2,formal \n3,ｆｏｒｍａｌ\n4,very casual\n5,-1\n6,1.0\n7,../x\n")
    assert corpus.domains == ("1", "formal", "minus1", "very_casual", "x")


def test_split_column_and_incomplete_rows(table, caplog):
    corpus = table("text,label,split\none,a,train\ntwo,a,dev\nthree,,train\n")
    assert (contents(corpus), contents(corpus, "valid")) == ({"a": ["one"]}, {"a": ["two"]})
    assert "skipped 1 rows without text or label, from line 4" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("text,label\n", "no rows"),
        ("text,label\n,a\n", "no row with both"),
        ("id,label\n1,a\n2,b\n3,a\n", "--text-column"),
        ("plain text\nmore text\n", "--domain NAME=FILE"),
        ("text,label\nfine,a\nwell, no,b\n", "line 3: 3 cells"),
        ('text,label\nfine,a\n"open,b\nmore,a\n', "line 3: a quoted cell"),
        ('{"text": "a", "label": "b"}\n{"text": \n', "line 2: not a JSON object"),
        ("text,label\n" + "".join(f"t,{n}\n" for n in range(200)), "over 100 labels"),
    ],
    ids=range(9),
)
def test_table_mistakes_name_their_cause(table, text, message):
    with pytest.raises(UserError, match=message):
        table(text)


def parse(*words):
    parser = argparse.ArgumentParser()
    add_corpus_arguments(parser)
    add_prepare_arguments(parser)
    return parser.parse_args(words)


def test_flags(folder):
    args = parse("--domain", f"x={folder}/test.a", "--domain", f"y={folder}/train.b.gz", "--min-count", "3")
    assert contents(open_corpus(args)) == {"x": ["t"], "y": ["three"]}
    assert prepare_options(args) == {"min_count": 3}
    with pytest.raises(UserError, match="either CORPUS or --domain"):
        open_corpus(parse())
    with pytest.raises(UserError, match="not NAME=FILE"):
        open_corpus(parse("--domain", "file.txt"))
    with pytest.raises(UserError, match="twice"):
        open_corpus(parse("--domain", "a=1", "--domain", "a=2"))


@pytest.mark.parametrize("labels", [("C++", "C#"), ("A+", "A"), (">3", "<3")])
def test_labels_that_differ_only_in_symbols_are_refused(table, labels):
    with pytest.raises(UserError, match="line 3: the labels .* would both be the domain"):
        table("text,label\none,{}\ntwo,{}\n".format(*labels))


def test_spellings_of_one_label_still_merge(table):
    assert table("text,label\na,so so\nb,So_so\nc,1.0\nd,+1\ne,C++\nf,c++\n").domains == ("1", "C", "so_so")


@pytest.mark.parametrize("more", ["", "Red, white, and blue\n"])
def test_plain_text_with_commas_is_no_table(table, more):
    with pytest.raises(UserError, match="--domain NAME=FILE"):
        table("Hello, my friend\nWell, it rains\nNo comma here\nYes, thank you\nSorry, not today\n" + more)


def test_a_column_may_be_an_integer(table):
    assert contents(table("id,words,kind\n1,one,a\n", text_column=2, label_column=3)) == {"a": ["one"]}


def test_held_out_text_of_no_domain_is_warned_of(folder, table, caplog):
    Corpus.open(folder)
    assert "training text has no" not in caplog.text
    for name in ("valid.A", "test.a-c.ref0"):
        (folder / name).write_text("x\n")
    Corpus.open(folder)
    table("text,label,split\none,pos,train\ntwo,poss,test\n")
    assert "valid.A: the training text has no domain 'A'" in caplog.text and "domains 'a-c'" in caplog.text
    assert "1 test rows" in caplog.text and "'poss'; did you mean pos?" in caplog.text


def test_dev_stands_in_for_a_missing_valid(folder):
    for name in ("dev.a", "dev.a-b.ref0", "dev.b", "dev.b-a.ref0", "valid.b"):
        (folder / name).write_text(name)
    corpus = Corpus.open(folder)
    assert contents(corpus, "valid") == {"a": ["dev.a"], "b": ["valid.b"]}
    assert (corpus.references("valid", "a", "b"), corpus.references("valid", "b", "a")) == ([["dev.a-b.ref0"]], [])


def test_blank_lines_at_the_end_need_no_counterpart(folder):
    (folder / "test.a-b.ref2").write_text("r2\n\n")
    assert Corpus.open(folder).references("test", "a", "b") == [["r2"], ["r10"]]
    (folder / "test.a").write_text("t\n\n")
    assert Corpus.open(folder).references("test", "a", "b") == [["r2", ""], ["r10", ""]]
