"""Every way to start a fit of the `llm` preset, and what its folder holds."""

import csv
import json
import shutil
import zipfile
from pathlib import Path

import pytest
from scripted_chat import HOUSE, pairs, sentences, swap, write_base
from toy_styles import write_lines

import fairseq_dlsm
from fairseq_dlsm.backbones.chat import bases
from fairseq_dlsm.pipeline.llm import fit as fitting
from fairseq_dlsm.pipeline.llm import inputs
from fairseq_dlsm.rewriting.llm.contrast import Contrast
from fairseq_dlsm.rewriting.llm.edits import Text
from fairseq_dlsm.rewriting.llm.files import read_knowledge

OLD, NEW = "Our customers will purchase the engine.", "Our clients will buy the engine."
FIT = "fit --out model --preset llm --base base"
BOTH = "--domain a=a.txt --domain b=b.txt"
SECRETS = ["hunter2-Xq9", "zelda.fitz@example.org", "sk-9fK2mQ7xLp0Rt5", "0172 555 0199", "https://wiki.example.org/x"]


def write_pairs(path, rows, **options):
    with open(path, "w", newline="", encoding=options.pop("encoding", "utf-8")) as file:
        csv.writer(file, **options).writerows([list(rows[0]), *(row.values() for row in rows)])


def contents(folder):
    """Each file's bytes. Those of a checkpoint are not compressed."""
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.fixture(autouse=True)
def texts(script):
    for domain in "ab":
        write_lines(Path(f"{domain}.txt"), sentences(domain, 60))
    write_pairs("pairs.csv", pairs())
    Path("guide.md").write_bytes("Write “buy”, never “purchase”.\r\n".encode("utf-8-sig"))


@pytest.mark.parametrize(
    "given, target, told",
    [
        (BOTH, "b", "clients"),
        ("--domain b=b.txt", "b", "clients"),
        ("--pairs pairs.csv", "b", pairs()[0]["b"]),
        ("--describe plain=unfussy", "plain", "unfussy"),
        ("--describe a=stuffy --describe b=unfussy", "b", "stuffy"),
        ("--guide guide.md", "house", "Write “buy”, never “purchase”."),
        ("--guide plain=guide.md", "plain", "Write “buy”"),
        ("--domain b=b.txt --pairs pairs.csv --describe b=unfussy --guide b=guide.md", "b", "unfussy"),
    ],
)
def test_a_fit_starts_from_what_people_have(dlsm, script, given, target, told):
    assert dlsm(FIT, given).ok().out == ""
    script.asked.clear()
    assert dlsm("transfer model --to", target, "--strength 1", stdin=OLD).ok().out.strip() == NEW
    assert dlsm("transfer model --to", target, stdin=OLD).ok().out.strip() == NEW
    dlsm("transfer model --to", target, "--strength 1", stdin="It is a new sentence.").ok()
    assert script.was_told(told)
    before = contents("model")
    script.asked.clear()
    assert "ready: " in dlsm(FIT, given).ok().err
    assert contents("model") == before and not script.asked


@pytest.mark.parametrize(
    "given, message",
    [
        (f"{BOTH} --updates 5", "drop --updates"),
        (f"{BOTH} --describe c=plain", "no domain 'c'"),
        (f"{BOTH} --preset light --guide guide.md", "--preset llm"),
        ("--guide guide.md --preset auto --updates 5", "drop --updates"),
        ("--guide guide.md --guide guide.md", "twice"),
        ("--guide missing.md", "missing.md"),
        ("--domain a=empty.txt", "no text"),
        (f"{BOTH} --base .", "lacks a model's"),
    ],
)
def test_a_mistake_is_one_line(dlsm, given, message):
    Path("empty.txt").touch()
    assert message in dlsm(FIT, given).refusal() and not Path("model/model.json").exists()


def test_auto_stops_without_its_base_and_names_the_other_presets(dlsm, monkeypatch):
    monkeypatch.setattr(inputs, "LEAST_MEMORY", 0)
    result = dlsm("fit --out model", BOTH)
    assert f"{bases.DEFAULT} (6170 MB, Apache-2.0)" in result.err.splitlines()[0]
    assert "--preset pretrained" in result.refusal() and "--preset light" in result.refusal()


def test_auto_takes_the_default_base_and_the_folder_names_its_revision(dlsm, monkeypatch, tmp_path):
    monkeypatch.setattr(inputs, "LEAST_MEMORY", 0)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    cached, commit = tmp_path / "hub" / f"models--{bases.DEFAULT.replace('/', '--')}", "1" * 40
    write_base(cached / "snapshots" / commit)
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text(commit)
    dlsm("fit --out model", BOTH).ok()
    base = json.loads(Path("model/model.json").read_text())["base"]
    assert (base["name"], base["revision"]) == (bases.DEFAULT, commit)
    (cached / "refs/main").write_text("2" * 40)
    assert dlsm("transfer model --to b", stdin=OLD).ok().out.strip() == NEW


def test_a_base_that_has_moved_is_asked_for_and_a_model_that_has_moved_works(dlsm):
    dlsm(FIT, "--pairs pairs.csv").ok()
    shutil.move("model", "sent")
    assert fairseq_dlsm.load("sent").transfer([OLD], "b") == [NEW]
    shutil.move("base", "elsewhere")
    assert "--base" in dlsm("transfer sent --to b", stdin=OLD).refusal()
    assert dlsm("transfer sent --to b --base elsewhere", stdin=OLD).ok().out.strip() == NEW


def test_a_folder_holds_no_secret_path_or_address_and_only_its_examples_quote(dlsm, server, monkeypatch, tmp_path):
    monkeypatch.setenv("DLSM_API_KEY", key := "sk-Zq81xT0ken77")
    for domain in "ab":
        planted = [f"Our customers will purchase {secret} for the school." for secret in SECRETS] * 6
        planted = [f"{n} {line}" for n, line in zip(["So", "Now", "Then"] * 10, planted, strict=True)]
        lines = [*sentences(domain, 60), *planted * (domain == "a"), "Quetzalcoatl" * (domain == "b")]
        write_lines(Path(f"{domain}.txt"), lines)
    write_pairs("pairs.csv", [{"a": f"We utilise {secret}.", "b": f"We use {secret}."} for secret in SECRETS])
    served = ["--endpoint", server.url, "--base", tmp_path / "weights.gguf"]
    said = dlsm("fit --out model --pairs pairs.csv", BOTH, served).ok().err
    assert "examples.toml" in said and key not in said and server.requests[0]["key"] == f"Bearer {key}"
    assert {request["model"] for request in server.requests} == {str(tmp_path / "weights.gguf")}
    stored = {name: data.decode(errors="replace").lower() for name, data in contents("model").items()}
    parts = ["hunter2", "zelda", "9fk2", "0199", "wiki", "quetzalcoatl", key.lower(), str(tmp_path), "127.0.0.1"]
    assert not [(name, part) for name, text in stored.items() for part in parts if part in text]
    assert not [name for name, data in contents("model.work").items() if key.encode() in data or b"127.0.0" in data]
    quoting = {name for name, text in stored.items() for line in sentences("a", 60) if line[:25].lower() in text}
    assert quoting == {"examples.toml"} and sum(map(len, stored.values())) < 50_000
    assert zipfile.is_zipfile("model/model.pt")


def test_text_goes_only_to_a_server_that_the_command_names(dlsm, folder, server):
    assert "--endpoint" in dlsm("transfer", folder, "--to b", stdin=OLD).refusal()
    assert "--base" in dlsm("fit --out model", BOTH, "--endpoint", server.url).refusal()
    for flags, name in (("", "some/model"), ("--base other", "other")):
        assert dlsm("transfer", folder, "--to b --strength 1 --endpoint", server.url, flags, stdin="We are here.").ok()
        assert server.requests.pop()["model"] == name


def test_a_fit_that_its_server_failed_goes_on_with_the_same_command(dlsm, server):
    command = "fit --out model --base any --endpoint", server.url, BOTH
    server.intercept = lambda: (404, {}, {}) if len(server.requests) > 5 else None
    assert "404" in dlsm(*command).refusal()
    assert "has not finished" in dlsm("transfer model --to b", stdin=OLD).refusal()
    server.intercept = lambda: None
    assert "--endpoint URL --base any" in dlsm(*command).ok().err


def test_of_three_domains_the_text_s_own_is_found(script):
    texts = {domain: sentences(domain, 60) for domain in "ab"}
    texts["ü"] = [f"Well, {line.lower()}" for line in sentences("b", 60, 1)]
    model = fairseq_dlsm.fit(texts, "model", preset="llm", base="base")
    assert model.transfer([OLD], "b") == [NEW] and model.teach([{"a": OLD, "ü": "Well, get it."}]) == 1
    assert fairseq_dlsm.load("model").transfer([OLD], "ü", source="a") == ["Well, get it."]


def test_two_languages_are_translated(script):
    english, german = "The children are playing in the garden.", "Die Kinder spielen im Garten."
    rows = [("We would like to thank you for your letter.", "Wir möchten Ihnen für Ihren Brief danken.")]
    rows += [("The weather is very nice this morning.", "Das Wetter ist heute Morgen sehr schön.")]
    script.answers = {english: german, german: english}
    model = fairseq_dlsm.fit(None, "model", pairs=[{"en": a, "de": b} for a, b in rows], preset="llm", base="base")
    assert model.transfer([english], "de") == [german] and model.transfer([german], "en") == [english]


def test_the_only_domain_is_put_into_words_and_its_latents_are_asked_for_in_the_opposite(dlsm, script):
    script.answers["b\n- "] = "brisk / stately"
    dlsm(FIT, "--domain b=b.txt").ok()
    assert read_knowledge(Path("model"), ["b", "other"]).domains == [("b", "brisk"), ("other", "stately")]
    assert script.was_told("in the new style, other (stately)")
    script.answers["curt\n- "] = "blunt / courtly"
    dlsm(FIT.replace("model", "told"), "--domain b=b.txt --describe b=curt").ok()
    assert read_knowledge(Path("told"), ["b", "other"]).domains == [("b", "curt"), ("other", "courtly")]


def test_python_takes_the_same_inputs(server):
    told = {"describe": {"plain": "unfussy"}, "guide": "guide.md"}
    model = fairseq_dlsm.fit(None, "model", **told, endpoint=server.url, base="/models/weights.gguf")
    assert model.domains == ["plain", "other"] and model.transfer([OLD], "plain") == [NEW]
    assert server.requests[-1]["model"] == "/models/weights.gguf" and server.script.was_told("never “purchase”")


def test_corrections_reach_a_finished_model_without_its_base(dlsm, folder, script):
    fixed = "Our clients will get the engine – today."
    write_pairs("fixes.csv", [{"B": fixed, "A": OLD}], encoding="cp1252", delimiter=";")
    assert "1 new pair" in dlsm("fit --pairs fixes.csv --out", folder).ok().err and not script.asked
    assert "0 new pairs" in dlsm("fit --pairs fixes.csv --out", folder).ok().err
    assert dlsm("transfer", folder, "--to b --base base", stdin=OLD).ok().out.strip() == fixed
    write_pairs("fixes.csv", [{"a": OLD, "c": fixed}])
    assert "domains are a, b" in dlsm("fit --pairs fixes.csv --out", folder).refusal()


def test_the_same_fit_from_more_pairs_than_are_stored_adds_none(dlsm, monkeypatch):
    monkeypatch.setattr(fitting, "MOST_PAIRS", 4)
    dlsm(FIT, "--pairs pairs.csv").ok()
    before = contents("model")
    dlsm(FIT, "--pairs pairs.csv").ok()
    assert contents("model") == before
    assert "holds a run" in dlsm(FIT, BOTH).refusal() and contents("model") == before


def test_the_house_style_is_learned_both_ways_with_opposite_odds(llm_folder):
    forwards, backwards = Contrast.both(read_knowledge(llm_folder, ["a", "b"]), 0, 1)
    assert {word: found.counterpart for word, found in forwards.style_words.items() if found.counterpart} == HOUSE
    assert {found.counterpart: word for word, found in backwards.style_words.items() if found.counterpart} == HOUSE
    for line in [*sentences("a", 10, 5), *sentences("b", 10, 5), "Quite unheard of!"]:
        assert forwards.log_odds(Text(line).keys) == pytest.approx(-backwards.log_odds(Text(line).keys))
    assert forwards.log_odds(Text(OLD).keys) > 0 > forwards.log_odds(Text(swap(OLD, HOUSE)).keys)


def test_the_other_commands_take_the_folder(dlsm, folder):
    before = contents(folder)
    assert "needs no cleaning" in dlsm("clean", folder).ok().err and contents(folder) == before
    for domain, split, count in ((d, *size) for d in "ab" for size in (("train", 60), ("test", 5))):
        write_lines(Path(f"corpus/{split}.{domain}"), sentences(domain, count))
    write_lines(Path("out/a-b"), dlsm("transfer", folder, "corpus/test.a --to b --base base").ok().out.splitlines())
    dlsm("report corpus out --judges none --metrics self_bleu --bootstrap 0 --out page.html --model", folder).ok()
    assert "clients" in Path("page.html").read_text()
