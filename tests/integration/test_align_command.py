"""`dlsm align`, `aer` and `grid`, on the inputs that break other aligners."""

import csv
import gzip
import itertools
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
from toy_bitext import parse, toy_bitext

from fairseq_dlsm.alignment.links import format_links
from fairseq_dlsm.alignment.settings import MAX_LENGTH
from fairseq_dlsm.cli.main import main

TOY = toy_bitext(300)
BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("aligner")
    assert main(["align", *map(str, TOY.write(folder / "toy")), "--save", str(folder / "model")]) == 0
    return folder / "model"


@pytest.fixture
def dlsm(capsys, tmp_path, monkeypatch):
    """Runs a command beside toy.src and toy.tgt, after writing `files`. Gives its lines, or its refusal."""
    monkeypatch.chdir(tmp_path)
    TOY.write(tmp_path / "toy")

    def run(command, *more, refused=False, **files):
        for name, text in files.items():
            Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
        capsys.readouterr()
        status = main([*command.split(), *map(str, more)])
        out, err = capsys.readouterr()
        assert status == refused and not (refused and out), err
        return err if refused else out.split("\n")[:-1]

    return run


def joined(pairs):
    return "".join(f"{source} ||| {target}\n" for source, target in pairs)


def test_two_files_one_file_and_any_threads_give_the_same_good_links(dlsm):
    links = dlsm("align toy.src toy.tgt --threads 1")
    assert TOY.aer(links) < 3
    assert links == dlsm("align toy.src toy.tgt --threads 2") == dlsm("align both", both=joined(TOY.pairs))


def test_windows_and_compressed_files_read_like_clean_ones(dlsm, model):
    text = joined(TOY.pairs[:5])
    forms = [text.encode(), text.replace("\n", "\r\n").rstrip().encode("utf-8-sig"), text.encode("utf-16")]
    clean, *others = (dlsm("align both --model", model, both=form) for form in [*forms, gzip.compress(forms[0])])
    assert len(clean) == 5 and others == [clean] * 3


def test_a_pair_with_an_empty_side_gets_a_blank_line(dlsm, caplog):
    links = dlsm("align both --scores", both="ab |||\n\n ||| kl\n" + joined(TOY.pairs))
    assert links[:3] == [""] * 3 and TOY.aer(links[3:]) < 3
    assert "line 1 gets no links: its target is empty" in caplog.text and "line 3 " in caplog.text


def test_separators(dlsm, model):
    assert dlsm("align both --model", model, both="ab||| kl\nab cd|||kl mn\n") == ["0-0", "0-0 1-1"]
    assert "both, line 2: more than one |||" in dlsm("align both", both="a ||| b\na ||| b ||| c\n", refused=True)
    assert "both, line 2: no |||" in dlsm("align both", both="a ||| b\na\tb\n", refused=True)


def test_unequal_files_are_refused_before_any_work(dlsm, caplog):
    assert "toy.src has 300 lines but short has 2" in dlsm("align toy.src short --save m", short="a\nb\n", refused=True)
    assert "training" not in caplog.text and not Path("m").exists()


def test_only_ascii_space_and_tab_split_tokens(dlsm, model):
    text = " ab  \u3000\tcd \u00a0 x\u2028y ef ||| kl \u3000 mn\t\t\u00a0 x\u2028y op \n"
    assert dlsm("align both --model", model, both=text) == ["0-0 1-1 2-2 3-3 4-4 5-5"]


def test_json_gives_each_linked_word_with_its_offsets(dlsm, model):
    text = '"ab",\u00a0Anna\u2028cd! ||| 😀 kl, mn Anna!\n ||| kl\n'
    first, empty = map(json.loads, dlsm("align both --raw --json --scores --model", model, both=text))
    words = [[link[side]["word"] for side in ("source", "target")] for link in first["links"]]
    assert all(pair in words for pair in (["ab", "kl"], ["Anna", "Anna"], ["cd", "mn"], ["!", "!"]))
    for link, side in itertools.product(first["links"], ("source", "target")):
        index, word, start, end = link[side].values()
        assert first[side][start:end] == word == first[f"{side}_words"][index] and 0 < link["probability"] <= 1
    positions = [(link["source"]["index"], link["target"]["index"]) for link in first["links"]]
    assert positions == parse(dlsm("align both --raw --model", model)[0])
    assert (empty["target"], empty["links"], empty["score"]) == ("kl", [], None)
    for flag, expected in (("", ["ab\u00a0cd"]), ("--split-whitespace", ["ab", "cd"])):
        (line,) = dlsm(f"align both --json {flag} --model", model, both="ab\u00a0cd ||| kl mn\n")
        assert json.loads(line)["source_words"] == expected


def test_untokenised_chinese_is_refused_and_raw_aligns_it(dlsm, model):
    things, states = {"soup": "汤", "tea": "茶", "coffee": "咖啡"}, {"hot": "热", "cold": "冷", "cheap": "便宜"}
    text = joined(
        (f"The {a} is {b}.", f"{things[a]} 很 {states[b]}。".replace(" ", "")) for a in things for b in states
    )
    for flags in ("", f"--model {model}"):
        assert "line 1 has the token '汤很热。'; add --raw" in dlsm(f"align both {flags}", both=text, refused=True)
    links = json.loads(dlsm("align both --raw --json")[-1])["links"]
    assert ("cheap", "便宜") in [(link["source"]["word"], link["target"]["word"]) for link in links]
    assert len(dlsm("align both --no-raw")) == 9


def test_gold_links_change_the_scheme(dlsm):
    toy = TOY.with_particles()
    gold = "".join(f"{format_links(links)}\n" for links in toy.links[:40])
    assert toy.aer(dlsm("align toy.src toy.tgt --gold few", few=gold)) < 0.5 * toy.aer(dlsm("align toy.src toy.tgt"))


def test_a_long_pair_is_aligned_and_one_past_the_limit_is_blank(dlsm, caplog):
    long = toy_bitext(1, seed=5, lengths=(1030, 1030))
    too_long = ("ab " * (MAX_LENGTH + 1), "kl")
    first, second, *rest = dlsm("align both", both=joined([*long.pairs, too_long, *TOY.pairs]))
    assert long.aer([first]) < 5 and second == "" and TOY.aer(rest) < 3
    assert f"line 2 gets no links: {MAX_LENGTH + 1} tokens, over --max-length {MAX_LENGTH}" in caplog.text


def test_a_saved_model_scores_new_text_from_a_pipe_without_torch(model):
    code = (
        "import sys; from fairseq_dlsm.cli.main import main; main(); assert not {'torch', 'fairseq'} & set(sys.modules)"
    )
    command = [sys.executable, "-c", code, "align", "-", "--model", model, "--scores"]
    text = "ab Smith cd ||| Smith kl mn\nab ef cd ||| lk nm zu\n"
    good, bad = subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout.splitlines()
    assert parse(good) == [(0, 1), (1, 0), (2, 2)]
    assert float(good.split("|||")[1]) > 0 > float(bad.split("|||")[1])


def test_a_full_temporary_folder_is_named(dlsm, monkeypatch):
    with open("/dev/full", "w+b", buffering=0) as full:
        monkeypatch.setattr(tempfile, "TemporaryFile", lambda: full)
        message = dlsm("align toy.src toy.tgt", refused=True)
    assert tempfile.gettempdir() in message and "TMPDIR" in message


def test_the_lexicon_reads_back_whole_and_holds_no_formula(dlsm):
    dlsm("align a b --lexicon words", a='"\n=1+1\n' * 5, b='"\n=1+1\n' * 5)
    with open("words", newline="") as file:
        assert [row[0] for row in csv.reader(file, delimiter="\t")] == ["source", '"', "'=1+1"]


def test_side_outputs(dlsm, model):
    dlsm("align toy.src toy.tgt --forward-links forward --reverse-links reverse --lexicon words")
    for name in ("forward", "reverse"):
        assert Path(name).read_text().splitlines() == dlsm(f"align toy.src toy.tgt --links {name} --model", model)
    header, first, *_ = (line.split("\t") for line in Path("words").read_text().splitlines())
    assert header[:3] == ["source", "target", "links"] and first[:2] == ["aa", "kk"] and float(first[3]) > 0.9


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--save missing/model", "folder is missing"),
        ("--save toy.src", "would overwrite"),
        ("--threads 0", "--threads is 0"),
        ("--threshold 2", "at most 1"),
        ("--links union --threshold 0.5", "no effect"),
        ("--model toy.src", "not an aligner"),
        ("--model missing", "cannot read missing"),
        ("--model m --rounds 2", "--rounds is for training"),
        ("--model m --gold toy.gold", "--gold is for training"),
        ("--gold toy.gold --save toy.gold", "would overwrite"),
        ("--gold toy.src", "toy.src, line 1"),
        ("--optimizer lbfgs --asynchronous", "no asynchronous form"),
        ("--max-length 1", "nothing to train on"),
    ],
)
def test_mistakes_are_named(dlsm, flags, message):
    assert message in dlsm(f"align toy.src toy.tgt {flags}", refused=True)


@pytest.mark.parametrize(
    "gold",
    [
        "0-0 1?1 2-1\n0-1\n",
        "0-0 1p1 2-1\r\n0-1",
        "1-1 2p2 3-2\n1-2\n",
        "0001 1 1 S\n0001 2 2 P\n0002 1 2\n0001 3 2 S 0.9\n0002 0 1 S\n",
    ],
)
def test_every_spelling_of_gold_scores_alike(dlsm, gold):
    (line,) = dlsm("aer found gold --json", found="0-0 1-1 1-0 ||| 1.5\n0-1\nlater lines are ignored\n", gold=gold)
    figures = {name: json.loads(line)[name] for name in ("aer", "precision", "recall", "pairs")}
    assert figures == pytest.approx({"aer": 100 * (1 - 5 / 7), "precision": 75, "recall": 200 / 3, "pairs": 2})


def test_blank_lines_after_the_gold_are_ignored(dlsm):
    (line,) = dlsm("aer found gold --source text", found="0-0\n", gold="0-0\n\n \n", text="a ||| b\n")
    assert line.startswith("AER 0.00") and line.endswith("pairs 1")


@pytest.mark.parametrize(
    ("found", "gold", "flags", "message"),
    [
        ("0-0\n0-0\n", "0-0\n0-0 1?2\n", "--source text", "gold, line 2: link 1-2 is out of range"),
        ("0-0\n5-0\n", "0-0\n0-0\n", "--source text", "found, line 2: link 5-0 is out of range"),
        ("0-0\n", "0001 1 1 S\n0001 3 1 S\n", "--source text", "gold, line 2: link 3-1 is out of range"),
        ("0-0\n", "0-1\n", "--gold-base 1", "gold, line 1: link 0-1 has a 0"),
        ("0-0\n", "0-0\n0-0\n", "", "found covers 1 pairs but gold covers 2"),
        ("0-0\n", "0:0\n", "", "gold, line 1: '0:0' is not a link"),
        ("0-0\n", "\n", "", "gold has no links"),
    ],
)
def test_bad_links_are_named(dlsm, found, gold, flags, message):
    assert message in dlsm(f"aer found gold {flags}", found=found, gold=gold, text="a b ||| c d\n" * 2, refused=True)


def test_grid_shows_words_as_text(dlsm, model):
    files = {"both": "ab ||| kl\n$a^$ <b>& ||| 日本 \\frac\n", "links": "0-0\n0-1 1-0\n"}
    dlsm("grid both --line 2 --links links --gold links --out grid.svg", **files)
    texts = {node.text for node in ElementTree.parse("grid.svg").iter("{http://www.w3.org/2000/svg}text")}
    assert {"$a^$", "<b>&", "日本", "\\frac", "sure gold link"} <= texts
    dlsm("grid both --out grid.png --model", model)
    assert Path("grid.png").read_bytes().startswith(b"\x89PNG")
    assert "--line 3 is no pair" in dlsm("grid both --line 3 --links links --out grid.svg", refused=True)


def test_the_optimiser_benchmark_draws_every_curve(tmp_path):
    files = toy_bitext(30).write(tmp_path / "toy")
    command = [sys.executable, BENCHMARKS / "alignment_optimizers.py", *files, "toy.gold", "--epochs", "1"]
    out = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert all(name in out for name in ("L-BFGS", "epoch-fixed", "Bottou", "asynchronous", "batch EM", "online EM"))
    assert (tmp_path / "optimizers.png").stat().st_size > 10_000
