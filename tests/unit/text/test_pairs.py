import csv
import io
import json
import random

import pytest

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.corpus import Corpus, as_corpus

TEXT = Corpus.from_texts({"formal": ["Good day.", "Thank you, 0."], "very_casual": ["yo"]})
PAIRS = [{"formal": f"Thank you, {n}.", "very_casual": f"thx {n} lol"} for n in range(10)]
BODY = "".join(f'"{pair["formal"]}",{pair["very_casual"]}\n' for pair in PAIRS)


@pytest.fixture
def saved(tmp_path):
    def saved(text, encoding="utf-8"):
        (tmp_path / "pairs").write_bytes(text.encode(encoding))
        return tmp_path / "pairs"

    return saved


def test_the_texts_of_pairs_count_once_as_text_of_their_domain():
    corpus = TEXT.with_pairs(PAIRS[:2]).with_pairs({"formal": ["Thank you, 1."], "very_casual": ["ta"]})
    assert list(corpus.lines("train", "formal")) == ["Good day.", "Thank you, 0.", "Thank you, 1."]
    assert list(corpus.lines("train", "very_casual")) == ["yo", "thx 0 lol", "thx 1 lol", "ta"]
    assert len(corpus.pairs) == 3 and TEXT.pairs == []
    assert corpus.fingerprint() == TEXT.fingerprint() and corpus.pair_fingerprints() != TEXT.pair_fingerprints()


@pytest.mark.parametrize("seed", range(5))
def test_every_way_of_saving_gives_the_same_pairs(saved, seed):
    rng = random.Random(seed)
    words = ["so", "good,", 'a "b"', "x;y", "p|q", "é", "😀", "NA", "{", "#", "=1+1", "it's"]
    for _ in range(30):
        pairs = [{domain: " ".join(rng.sample(words, 5)) + "." for domain in TEXT.domains} for _ in range(5)]
        records = [
            {"id": n, "formal": pair["formal"], "very casual": pair["very_casual"]} for n, pair in enumerate(pairs)
        ]
        columns, out = rng.sample(list(records[0]), 3), io.StringIO()
        if delimiter := rng.choice([",", ";", "\t", None]):
            out.write(rng.choice(["", f"sep={delimiter}\r\n", f"My pairs{delimiter}2026\r\n\r\n"]))
            writer = csv.DictWriter(out, columns, delimiter=delimiter, quoting=rng.choice([csv.QUOTE_ALL, 0]))
            writer.writeheader()
            writer.writerows([*records, {}, {"formal": "Total", "very casual": 5}])
        else:
            out.writelines(json.dumps(record) + "\n" for record in records)
        path = saved(out.getvalue(), rng.choice(["utf-8", "utf-8-sig", "utf-16"]))
        assert TEXT.with_pairs(path).pairs == Corpus.from_pairs(path).pairs == pairs


def test_other_columns_are_ignored_where_the_domains_are_known(saved):
    path = saved("FORMAL,very casual,verdict\n" + BODY.replace("\n", ",accepted\n"))
    assert TEXT.with_pairs(path).pairs == Corpus.from_pairs(path, only_domains=TEXT.domains).pairs == PAIRS
    with pytest.raises(UserError, match="'verdict' seems to hold notes or labels.*--only-domains"):
        Corpus.from_pairs(path)


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "is empty"),
        ("formal,very_casual\n", "no rows below"),
        (BODY, "no header that names domains"),
        (f"formal,very_casual,Formal\n{BODY}".replace("lol\n", "lol,a b\n"), "two columns for one|notes or labels"),
        (f"formal,very_casual\n{BODY}Well, no,nah\n", "line 12: 3 cells"),
        ("formal,very_casual\nAlone.,\n,alone\nOne.,\n,two\n", "no training row|notes or labels"),
    ],
    ids=range(6),
)
@pytest.mark.parametrize("read", [TEXT.with_pairs, Corpus.from_pairs])
def test_mistakes_name_their_cause(saved, read, text, message):
    with pytest.raises(UserError, match=message):
        read(saved(text))


def test_a_header_in_doubt_is_not_guessed(saved):
    with pytest.raises(UserError, match="only 'source', 'target'; head two columns with 'formal', 'very_casual'"):
        TEXT.with_pairs(saved(f"source,target\n{BODY}"))
    for start in ("Exported,today\nformal,casual\n", f"{BODY}Thanks,thx\n", "Thank you,thanks mate\n"):
        with pytest.raises(UserError, match="may not be the header"):
            Corpus.from_pairs(saved(start + BODY))


@pytest.mark.parametrize("pairs", [[("a", "b")], {"a": "x", "b": "y"}, {"a": ["x"], "b": []}, [{"a": 1, "b": 2}], 3])
def test_python_pairs_of_another_shape_are_refused(pairs):
    with pytest.raises(UserError, match="pairs must be a path, a list of"):
        TEXT.with_pairs(pairs)


def test_held_out_rows_become_references_and_are_not_trained_on():
    corpus = Corpus.from_pairs([{**pair, "split": "test" if n == 3 else "train"} for n, pair in enumerate(PAIRS)])
    assert corpus.pairs == PAIRS[:3] + PAIRS[4:] and corpus.domains == TEXT.domains
    assert list(corpus.lines("test", "formal")) == ["Thank you, 3."]
    assert corpus.references("test", "formal", "very_casual") == [["thx 3 lol"]]


def test_references_of_the_train_split_are_pairs(tmp_path):
    files = {"train.a": "one\ntwo\nthree\n", "train.a-b.ref0": "1st\n\n3rd\n", "train.a-b.ref1.txt": "1st\n2nd\n\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    corpus = Corpus.open(tmp_path)
    assert corpus.pairs == [{"a": "one", "b": "1st"}, {"a": "three", "b": "3rd"}, {"a": "two", "b": "2nd"}]
    assert list(corpus.lines("train", "b")) == ["1st", "3rd", "2nd"]
    (tmp_path / "train.a-b.ref0").write_text("1st\n")
    with pytest.raises(UserError, match="ref0 has 1 lines and train.a has 3"):
        Corpus.open(tmp_path).lines("train", "a")


def test_the_python_api_takes_pairs_beside_text_or_alone():
    assert as_corpus(None, pairs=PAIRS).pairs == as_corpus({"formal": ["Hello."]}, pairs=PAIRS).pairs == PAIRS


def test_pairs_can_bring_the_second_domain():
    assert Corpus.from_texts({"formal": ["Good day."]}).with_pairs(PAIRS).domains == TEXT.domains
    with pytest.raises(UserError, match="no column for the domain polite"):
        Corpus.from_texts({"polite": ["Good day."]}).with_pairs(PAIRS)
