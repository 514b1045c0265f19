"""`dlsm transfer` and `fairseq_dlsm.load`, on the text that people bring and on models that are not right."""

import gzip
import json
import os
import pty
import select
import shutil
import signal
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor

import forked
import pytest
import torch
import toy_styles
from forked import run, run_each, run_script, words
from training import TASK, read

import fairseq_dlsm

FORMAL = ["The soup was excellent.", "", "My colleague Zoë is rather late.", "We purchased some tea for $3.50."]
CASUAL = ["The soup was awesome.", "", "My buddy Zoë is super late.", "We grabbed some tea for $3.50."]
CLEAN = "".join(f"{line}\n" for line in FORMAL)
COUNT = "4 lines: 3 changed, 1 left, 0 withheld\n"
SAVED = {
    "clean": CLEAN.encode(),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "unended": CLEAN.rstrip().encode(),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.fixture(scope="module")
def model(model_folder):
    return fairseq_dlsm.load(model_folder, "cpu")


@pytest.fixture(scope="module")
def transferred(model_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    long = " ".join(f"the pie at name{number} was excellent and" for number in range(160))
    files = {
        **SAVED,
        "empty": b"",
        "separators": "The soup\rwas excellent.\nThe tea\u2028was excellent.\n".encode(),
        "long": f"{FORMAL[0]}\n{long}\n{FORMAL[0]}\n".encode(),
        "many": "".join(f"{line}\n" for line in toy_styles.sentences("formal", 1100)).encode(),
    }
    for name, content in files.items():
        (folder / name).write_bytes(content)
    flags = {name: name for name in [*files, "missing"]}
    flags |= {"named": "cp1252 --encoding cp1252", "many": "many --strength 0 --beam 1", "n-best": "clean --nbest 2"}
    flags |= {text: f"clean {text}" for text in MISTAKES}
    commands = {name: words("dlsm transfer", model_folder, "--to casual", text) for name, text in flags.items()}
    return run_each(commands, cwd=folder) | {"long line": long}


@pytest.mark.parametrize("name", [*SAVED, "named"])
def test_a_file_saved_any_way_gives_one_line_for_each_and_nothing_else(transferred, name):
    guess = "cp1252 is read as cp1252; if that is wrong, give --encoding\n" * (name == "cp1252")
    assert transferred[name].ok()[1:] == ("".join(f"{line}\n" for line in CASUAL), guess + COUNT)


def test_a_file_that_cannot_be_read_is_named(transferred):
    assert "cannot read missing" in transferred["missing"].refusal()
    assert transferred["empty"].ok().out == ""


def test_only_a_line_feed_ends_a_line(transferred):
    lines = transferred["separators"].ok().out.split("\n")
    assert [line.split() for line in lines] == [["The", food, "was", "awesome."] for food in ("soup", "tea")] + [[]]


def test_a_very_long_line_keeps_its_text(transferred):
    first, long, last = transferred["long"].ok().out.splitlines()
    assert first == last == CASUAL[0] and "line 2" in transferred["long"].err
    source = transferred["long line"].split()
    assert len(source) > 1100 and [w for w in long.split() if w.startswith("name")] == source[3::7]


def test_many_lines_of_mixed_length_stay_in_order(transferred):
    assert transferred["many"].ok().out.splitlines() == toy_styles.sentences("casual", 1100)


def test_n_best_lists_are_json_lines(transferred, model):
    rows = [json.loads(line) for line in transferred["n-best"].ok().out.splitlines()]
    assert [row[0]["text"] for row in rows] == CASUAL and [len(row) for row in rows] == [2, 1, 2, 2]
    assert rows[0][0]["score"] > rows[0][1]["score"]
    assert [r.text for r in model.transfer(FORMAL[0], to="casual", nbest=2)[0]] == [r["text"] for r in rows[0]]


MISTAKES = {
    "--to casul": "--to: there is no domain 'casul'; choose from casual, formal",
    "--from casual": "name two different domains",
    "--strength nan": "from 0 to 1",
    "--beam 0": "at least 1",
    "--encoding klingon": "--encoding klingon is unknown",
}


@pytest.mark.parametrize("flags", MISTAKES)
def test_a_mistake_is_one_line(transferred, flags):
    assert MISTAKES[flags] in transferred[flags].refusal() and transferred[flags].out == ""


@pytest.mark.parametrize("strength", [0, None, 1])
def test_names_prices_emoji_case_and_spacing_survive(model, strength):
    texts = [
        "Zbigniew's pierogi cost $12.50 😀 and was {}.",
        "  The soup at https://example.com/a?b=1  was {} today.\t",
        "The soup was {0}.  The tea at McDonough was {0} today.",
    ]
    found = model.transfer([text.format("excellent") for text in texts], to="casual", strength=strength)
    assert found == [text.format("awesome") for text in texts]


@pytest.mark.parametrize("word", ["<unk>", "</s>", "<pad>", "<s>", "__casual__", "casual", "madeupword0000"])
def test_the_spelling_of_a_symbol_is_only_text(model, word):
    assert model.transfer(f"The soup at {word} was excellent today.", to="casual") == [
        f"The soup at {word} was awesome today."
    ]


def test_threads_may_share_a_model(model):
    batches = [toy_styles.sentences("formal", 4, seed) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda texts: model.transfer(texts, to="casual", strength=0), batches))
    assert found == [toy_styles.sentences("casual", 4, seed) for seed in range(8)]


def test_python_refuses_what_is_not_text(model):
    with pytest.raises(fairseq_dlsm.UserError, match="text 2 is nan, not a string"):
        model.transfer(["Fine.", float("nan")], to="casual")


def test_it_answers_at_a_terminal_and_leaves_quietly_when_the_pipe_closes(model_folder):
    """As in `dlsm transfer MODEL | head -2`, while someone types."""
    keyboard, terminal = pty.openpty()
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": os.environ | forked.ENVIRONMENT}
    command = forked.script("dlsm transfer", model_folder, "--to casual --cpu")
    with subprocess.Popen(command, stdin=terminal, bufsize=0, **options) as process:
        try:
            for typed, answer in zip(FORMAL[:3], CASUAL, strict=False):
                os.write(keyboard, f"{typed}\n".encode())
                assert select.select([process.stdout], [], [], forked.PATIENCE)[0]
                assert process.stdout.readline().decode() == f"{answer}\n"
            process.stdout.close()
            os.write(keyboard, b"More.\n")
            assert process.wait(forked.PATIENCE) == 128 + signal.SIGPIPE
            assert process.stderr.read() == b"Type a line and press Enter; Ctrl-D ends.\n"
        finally:
            process.kill()
            os.close(keyboard)
            os.close(terminal)


def test_help_imports_no_torch(tmp_path):
    code = """
import contextlib, sys
from fairseq_dlsm.cli.main import COMMANDS, main
for command in ([], *([name] for name in COMMANDS)):
    with contextlib.suppress(SystemExit):
        main([*command, "--help"])
    assert not {"torch", "fairseq"} & set(sys.modules), command
"""
    assert "usage: dlsm transfer" in run_script("python -c", [code], cwd=tmp_path).ok().out


class Intruder:
    """Unpickling it would make a folder."""

    def __reduce__(self):
        return os.mkdir, ("intruded",)


CODE = "__import__('os').mkdir('intruded')"


def edit(change):
    def spoil(folder):
        state = read(folder / "model.pt")
        change(state)
        torch.save(state, folder / "model.pt")

    return spoil


def write(name, change):
    return lambda folder: (folder / name).write_bytes(change((folder / name).read_bytes()))


def flip_a_weight(folder):
    with zipfile.ZipFile(folder / "model.pt") as archive:
        largest = max(archive.infolist(), key=lambda member: member.file_size)
    at = largest.header_offset + largest.file_size // 2
    write("model.pt", lambda content: content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])(folder)


SPOILT = {
    "cut": (write("model.pt", lambda content: content[: len(content) // 2]), "model.pt is cut off"),
    "emptied": (write("model.pt", lambda _: b""), "model.pt is cut off"),
    "pointer": (write("model.pt", lambda _: b"version https://git-lfs\noid sha256:0\n"), "model.pt is damaged"),
    "flipped": (flip_a_weight, "model.pt is cut off, damaged"),
    "pickle": (edit(lambda state: state.update(extra=Intruder())), "holds code, and was not opened"),
    "newer": (edit(lambda state: state["task_state"].update(format=99)), "newer format 99; upgrade"),
    "foreign": (edit(lambda state: state.pop("task_state")), "not trained with --task latent_style_transfer"),
    "arch": (edit(lambda s: s["cfg"]["model"].update(_name="lstm", adaptive_softmax_cutoff=CODE)), "architecture"),
    "size": (edit(lambda state: state["cfg"]["model"].update(embed_dim=CODE)), "is damaged"),
    "weights": (edit(lambda state: state["model"].popitem()), "is damaged"),
    "prior": (edit(lambda state: state["task_state"]["priors"][0]["weights"].popitem()), "is damaged"),
    "rates": (edit(lambda state: state["task_state"].update(word_rates=torch.zeros(2, 3))), "is damaged"),
    "state": (edit(lambda state: state["task_state"].pop("domains")), "it lacks its domains"),
    "dictionary": (write("dict.txt", lambda content: content[20:]), "dict"),
    "json": (write("model.json", lambda content: content[:30]), "model.json is damaged"),
    "list": (write("model.json", lambda _: b"[]"), "model.json is damaged"),
    "nested": (write("model.json", lambda _: b"[" * 100_000), "model.json is damaged"),
    "future": (write("model.json", lambda _: b'{"format": 99}'), "upgrade fairseq_dlsm"),
    "no-weights": (lambda folder: (folder / "model.pt").unlink(), "model.pt does not exist"),
    "no-folder": (shutil.rmtree, "is no model folder"),
}
THROUGH_FAIRSEQ = ("cut", "emptied", "flipped", "pickle", "newer", "arch")
SETTINGS = {"adaptive_softmax_cutoff": CODE, "decoder_layers_to_keep": CODE, "decoder_embed_path": "/dev/zero"}


@pytest.fixture(scope="module")
def spoilt(model_folder, tmp_path_factory):
    folder, commands = tmp_path_factory.mktemp("spoilt"), {}
    settings = edit(lambda state: state["task_state"]["priors"][0]["settings"].update(SETTINGS))
    for name, (spoil, _) in {**SPOILT, "settings": (settings, "")}.items():
        spoil(shutil.copytree(model_folder, folder / name))
        commands[name] = words("dlsm transfer", name, "--to casual")
    for name in THROUGH_FAIRSEQ:
        commands[name, "fairseq"] = words("fairseq-interactive", name, TASK, "--path", f"{name}/model.pt")
    results = run_each(commands, cwd=folder, stdin=f"{FORMAL[0]}\n")
    assert not (folder / "intruded").exists()
    return results


@pytest.mark.parametrize("name", SPOILT)
def test_a_spoilt_model_is_refused_in_one_line(spoilt, name):
    assert SPOILT[name][1] in spoilt[name].refusal() and len(spoilt[name].err.splitlines()) == 1
    if name in THROUGH_FAIRSEQ:
        assert SPOILT[name][1] in spoilt[name, "fairseq"].refusal()


def test_settings_that_fairseq_would_evaluate_are_ignored(spoilt):
    assert spoilt["settings"].ok().out == f"{CASUAL[0]}\n"


def test_other_files_may_lie_in_a_model_folder(model_folder, tmp_path):
    folder = shutil.copytree(model_folder, tmp_path / "model")
    toy_styles.write_lines(folder / "older" / "dict.txt", ["other 1"])
    assert run("dlsm transfer", folder, "--to casual", stdin=FORMAL[0]).ok().out == f"{CASUAL[0]}\n"
