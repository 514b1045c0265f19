"""`dlsm transfer` and `dlsm check` in this process, with a scripted model."""

import io
import json
import os
import sys
from pathlib import Path

import pytest
from office_files import accepted, cells, paragraph, unzipped, word_file, workbook

from fairseq_dlsm import hub
from fairseq_dlsm.cli import remembering
from fairseq_dlsm.cli.main import main
from fairseq_dlsm.rewriting.checks import has_words
from fairseq_dlsm.rewriting.choosing import Chooser
from fairseq_dlsm.rewriting.description import write_description
from fairseq_dlsm.rewriting.profile import Profile
from fairseq_dlsm.rewriting.proposing import Candidate, Domain
from fairseq_dlsm.rewriting.rewriter import Rewriter
from fairseq_dlsm.rewriting.weights import Weights
from fairseq_dlsm.text.codec import Codec

CODEC = Codec("raw")
PROFILE = Profile(Profile.learn([[["thou", "go"]] * 30, [["you", "go"]] * 30]).rates, language_setting="en")
LINES = [f"thou owe secret{number}" for number in range(200)]
DOCS = {
    "docs/a.md": "# Title\n\nSo **thou** go. We stay.\n\nthou art here.\n",
    "docs/sub/b.txt": "thou stay\r\n",
    "docs/sub/logo.png": "picture",
    "docs/table.csv": "id,text\n1,thou go\n",
    "docs/.git/c.md": "thou go",
}


class World:
    """The model writes "you" for "thou", and spoils a sentence with "art" in it."""

    def __init__(self, capsys):
        self.capsys, self.batches, self.loads, self.before_batch = capsys, [], [], lambda: None

    def load(self, folder, device=None, network=True, **serving):
        self.loads.append(network)
        chooser = Chooser(self.propose, [], Weights({}), lambda *_: 0.9, PROFILE, gate=has_words)
        return hub.Model(Rewriter([Domain("old"), Domain("new")], CODEC, chooser), lists=hub.read_lists(Path(folder)))

    def propose(self, sources, search):
        self.before_batch()
        self.batches.append([source.text for source in sources])
        texts = (source.text.replace("thou", "you").replace("art", "are not") for source in sources)
        return [[Candidate.of_text(text, CODEC, 0.0)] for text in texts]

    def run(self, command, flags):
        self.batches, self.loads = [], []
        return main([command, "model", "--to", "new", *flags.split()]), *self.capsys.readouterr()

    @property
    def asked(self):
        return [text for batch in self.batches for text in batch]


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def read(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in Path(folder).rglob("*") if p.is_file()}


@pytest.fixture
def world(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DLSM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("fairseq_dlsm.cli.main.log_to_stderr", lambda: None)
    monkeypatch.setattr(hub, "load", (world := World(capsys)).load)
    write({**DOCS, "lines.txt": "".join(f"{line}\n" for line in LINES), "model/weights": "1"})
    write_description(Path("model"), {"kind": "light"})
    return world


def test_output_starts_with_one_line_and_batches_grow_even_for_a_slow_model(world, monkeypatch):
    printed = []
    monkeypatch.setattr(remembering.time, "monotonic", lambda: len(world.asked))  # A second a line.
    world.before_batch = lambda: printed.append(world.capsys.readouterr().out.count("\n"))
    world.run("transfer", "lines.txt")
    sizes = list(map(len, world.batches))
    assert sizes[:8] == [1, 2, 4, 8, 16, 16, 16, 16] and printed == [0, *sizes[:-1]]


def test_lines_that_need_no_work_do_not_make_the_next_batch_large(world):
    write({"late.txt": "".join(f"{number}\n" for number in range(140)) + Path("lines.txt").read_text()})
    world.run("transfer", "late.txt")
    assert len(world.batches[0]) <= 16 and world.asked == LINES


@pytest.mark.parametrize("flags", ["lines.txt --out new.txt", "lines.txt", "lines.txt docs/a.md --out ."])
def test_a_stopped_run_goes_on_and_leaves_no_text_behind(world, flags):
    def stop():
        if len(world.asked) > 60:
            raise KeyboardInterrupt

    world.before_batch, before = stop, read(".")
    status, _, err = world.run("transfer", flags)
    assert status == 130 and "same command" in err
    left = {name: content for name, content in read(".").items() if before.get(name) != content}
    assert left and all(name.startswith("cache") and b"secret" not in content for name, content in left.items())
    done, world.before_batch = len(world.asked), lambda: None
    status, out, _ = world.run("transfer", flags)
    assert [text for text in world.asked if "secret" in text] == LINES[done:]
    written = out or Path("new.txt" if "new" in flags else "lines.txt").read_text()
    assert written.splitlines() == [line.replace("thou", "you") for line in LINES]


def test_a_fault_in_the_last_input_shows_before_any_work(world):
    bad = "é\n".encode() * 520 + b"a\0\n"
    write({"docs/z.txt": bad})
    status, _, err = world.run("transfer", "docs --out new")
    assert status == 1 and "z.txt" in err and not world.loads and not os.path.exists("new")


def test_a_pipe_is_answered_line_by_line(world, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(b"thou go\r\n\nthou art"))))
    monkeypatch.setattr("atexit.register", id)
    summary = "3 lines: 1 changed, 1 left, 1 withheld; 1 still off style\n"
    assert world.run("transfer", "") == (0, "you go\n\nthou art\n", summary)


def test_a_folder_is_rewritten_with_one_load_and_a_second_run_asks_about_what_changed(world):
    status, out, err = world.run("transfer", "docs --out docs/new --diff")
    assert (status, world.loads) == (0, [True]) and "in 2 files: 2 changed, 1 left, 1 withheld" in err
    assert out.splitlines() == [
        "docs/a.md:3: So [-thou-]{+you+} go.",
        "docs/a.md:5: withheld (it adds a negation): [-thou art-]{+you are not+} here.",
        "docs/sub/b.txt:1: [-thou-]{+you+} stay",
    ]
    first = read("docs/new")
    assert first == {
        "a.md": DOCS["docs/a.md"].replace("**thou", "**you").encode(),
        "sub/b.txt": b"you stay\r\n",
        "sub/logo.png": b"picture",
        "table.csv": DOCS["docs/table.csv"].encode(),
    }
    assert world.run("transfer", "docs --out docs/new")[0] == 0 and not world.loads and read("docs/new") == first
    write({"docs/a.md": DOCS["docs/a.md"].replace("art here", "come")})
    world.run("transfer", "docs --out docs/new --column text")
    assert world.asked == ["thou come.", "thou go"] and read("docs/new")["table.csv"] == b"id,text\n1,you go\n"


def test_edits_that_lie_far_apart_share_batches(world):
    world.run("transfer", "lines.txt")
    write({"lines.txt": "".join(f"{line}{' too' * (at % 10 == 0)}\n" for at, line in enumerate(LINES))})
    _, out, _ = world.run("transfer", "lines.txt")
    assert list(map(len, world.batches)) == [1, 2, 4, 8, 5]
    assert out == Path("lines.txt").read_text().replace("thou", "you")


@pytest.mark.parametrize(
    ("files", "flags"),
    [
        ({"model/weights": "2"}, ""),
        ({"model/keep.txt": "z"}, ""),
        ({}, "--strength 1"),
        ({}, "--no-cache"),
        ({"terms": "y"}, ""),
    ],
)
def test_another_model_or_other_options_recall_nothing(world, files, flags):
    write({"terms": "x"})
    world.run("transfer", "docs/sub/b.txt --avoid terms")
    write(files)
    world.run("transfer", f"docs/sub/b.txt --avoid terms {flags}")
    assert world.asked == ["thou stay"]


def test_no_sentence_ends_within_a_term_of_the_models_own_lists(world):
    write(
        {
            "model/keep.txt": "Go! Mail",
            "model/replace.tsv": "Up! Store\tthe shop",
            "e.md": "So thou Go! Mail to Up! Store.",
        }
    )
    assert world.run("transfer", "e.md")[1] == "So you Go! Mail to the shop."
    assert "write 'the shop' for 'Up! Store'" in world.run("check", "e.md")[1]


def test_a_damaged_cache_costs_only_time(world, caplog):
    write({"cache/version-1.sqlite": "no database" * 50})
    assert world.run("transfer", "docs/sub/b.txt")[:2] == (0, "you stay\n") and "cannot use the cache" in caplog.text


def test_small_files_share_batches(world):
    write({f"many/{number:03}.txt": line for number, line in enumerate(LINES)})
    _, out, _ = world.run("transfer", "many --json --no-cache")
    assert world.asked == LINES and max(map(len, world.batches)) >= 32
    assert json.loads(out.splitlines()[7])["file"] == "many/007.txt"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("docs", "give --out FOLDER"),
        ("docs --out lines.txt", "cannot write"),
        ("docs/a.md other/a.md --out new", "would both become"),
        ("docs/table.csv lines.txt --out new", "--column"),
        ("docs --json --out docs/a.md", "would replace the text"),
        ("lines.txt --out nowhere/new.txt", "does not exist"),
    ],
)
def test_a_mistake_is_refused_before_the_model_is_loaded(world, flags, message):
    write({"other/a.md": "thou go"})
    status, _, err = world.run("transfer", flags)
    assert (status, world.loads) == (1, []) and message in err


def test_check_names_places_and_needs_no_network(world):
    files = {
        "model/avoid.txt": "maybe\n",
        "terms.csv": "prior to,before\n",
        "c.md": "\ufeffé `thou go`.\r\n\r\n> See [the page](a/b). _We_ stay\r\n"
        "> **prior to** noon, maybe. So thou go.\r\n",
    }
    write(files)
    before = read(".")
    status, out, err = world.run("check", "c.md docs --replace terms.csv")
    assert out.splitlines() == [
        "c.md:4:5: write 'before' for 'prior to'",
        "c.md:4:22: avoid 'maybe'",
        "c.md:4:29: not new: So thou go.",
        "docs/a.md:3:1: not new: So thou go.",
        "docs/a.md:5:1: not new: thou art here.",
        "docs/sub/b.txt:1:1: not new: thou stay",
    ]
    assert (status, err, world.loads, world.asked) == (1, "6 findings in 3 files\n", [False], [])
    assert read(".") == before


def test_check_suggests_on_request_and_writes_json_and_sarif(world):
    write({"c d/e.txt": "We stay. So thou go {name}.\n"})
    _, out, _ = world.run("check", "docs/a.md --suggest")
    assert out.splitlines()[:2] == ["docs/a.md:3:1: not new: So thou go.", "    So [-thou-]{+you+} go."]
    assert world.asked == ["So thou go.", "thou art here."]
    record = json.loads(world.run("check", "docs/a.md --suggest --json")[1].splitlines()[0])
    assert (record["rule"], record["end_column"], record["suggestion"]) == ("style", 16, "So you go.")
    main(["check", "model", "--to", "new", "c d", "--sarif"])
    (run,) = json.loads(world.capsys.readouterr().out)["runs"]
    assert all(rule["fullDescription"]["text"] and rule["help"]["text"] for rule in run["tool"]["driver"]["rules"])
    (result,) = run["results"]
    assert result["message"]["text"] == "not new: So thou go {{name}}."
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "c%20d/e.txt"},
        "region": {"startLine": 1, "startColumn": 10, "endLine": 1, "endColumn": 28},
    }


def test_check_exits_with_0_for_nothing_and_2_for_any_error(world, monkeypatch):
    write({"fine.txt": "So you go.\n"})
    assert world.run("check", "fine.txt --suggest")[:2] == (0, "") and world.loads == [False]
    assert world.run("check", "missing.txt")[0] == world.run("check", "fine.txt --from nowhere")[0] == 2
    monkeypatch.setattr(hub, "load", None)
    assert world.run("check", "fine.txt")[0] == 2


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.html", '<p title="maybe">We &amp; <b>you</b>\n  stay, <i>@</i>.</p>'),
        ("a.csv", 'id,text\n"a\nmaybe","We ""stay"",\n@."\n'),
        ("a.json", '{"maybe": 1,\n "text": "Caf\\u00e9 \\"x\\", @."}'),
        ("a.po", 'msgid "maybe"\nmsgstr ""\n"We stay, "\n"or @."\n'),
        ("a.srt", "1\r\n00:00:01,000 --> 00:00:02,000\r\n<i>We stay,\r\nor @.</i>\r\n"),
        ("a.md", "| a | b |\n|---|---|\n| `maybe` | we \\* @ |\n"),
        ("a.txt", "We stay.\n\n  - We\t@ go.\n"),
    ],
)
def test_a_finding_has_its_place_in_each_kind_of_file(world, name, content):
    write({f"one/{name}": content.replace("@", "maybe"), "terms": "maybe"})
    (record,) = map(json.loads, world.run("check", "one --avoid terms --column text --json")[1].splitlines())
    *before, last = content[: content.index("@")].split("\n")
    line, column = len(before) + 1, len(last) + 1
    assert [record[key] for key in ("line", "column", "end_line", "end_column")] == [line, column, line, column + 5]


def test_a_folder_is_read_without_the_model_and_its_working_files(world):
    write({"model/keep.txt": "thou hast", "model.work/train.txt": "thou go"})
    files = {json.loads(line)["file"] for line in world.run("check", ". --json")[1].splitlines()}
    assert files == {"lines.txt", "docs/a.md", "docs/sub/b.txt"}


def test_lists_of_terms_are_not_checked_against_themselves(world):
    write({"model/avoid.txt": "maybe", "own/jargon.txt": "perhaps", "own/a.md": "Perhaps, or maybe."})
    assert world.run("check", "model/avoid.txt")[:2] == (0, "")
    for paths in ("own", "model/avoid.txt own/jargon.txt own/a.md"):
        status, out, _ = world.run("check", f"{paths} --avoid own/jargon.txt")
        assert (status, out) == (1, "own/a.md:1:1: avoid 'Perhaps'\nown/a.md:1:13: avoid 'maybe'\n")


def test_every_kind_of_document_is_checked_and_rewritten(world):
    texts = {
        "a.html": '<p class="thou">So <b>%s</b> go.</p>',
        "a.json": '{"thou": "thou", "text": "So %s go."}',
        "a.mdx": 'import thou from "thou"\n\n<A b="thou">So %s go.</A>',
        "a.po": 'msgid "thou"\nmsgstr "So %s go."\n',
        "a.Rmd": "```{r}\nthou\n```\n\nSo %s go.",
    }
    files = {name: (text % "thou").encode() for name, text in texts.items()}
    files |= {
        "a.docx": word_file(paragraph("So thou go.")),
        "a.xlsx": workbook([["text", "b"], ["So thou go.", "thou"]]),
    }
    Path("kinds").mkdir()
    for name, content in files.items():
        Path("kinds", name).write_bytes(content)
    status, found, _ = world.run("check", "kinds --column text")
    assert status == 1 and [line.split(":")[0] for line in found.splitlines()] == [f"kinds/{n}" for n in sorted(files)]
    for flags, tracked in (("", True), ("--no-track-changes", False)):
        world.run("transfer", f"kinds --column text --out new {flags}")
        word = Path("new/a.docx").read_bytes()
        assert accepted(word) == ["So you go."] and (b"<w:del " in unzipped(word)["word/document.xml"]) == tracked
    assert cells(Path("new/a.xlsx").read_bytes())[1] == ["So you go.", "thou"]
    assert all(Path("new", name).read_text() == text % "you" for name, text in texts.items())
