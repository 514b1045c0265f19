"""A scripted teacher behind a server, its student on a tiny random network, and both together."""

import json
import shutil

import probes
import pytest
import tiny_pretrained
from forked import Job, run, run_each, words
from scripted_chat import HOUSE, Server, sentences, swap
from toy_styles import write_lines
from training import COMMON, TASK, assert_same_weights, read, worker_flags

import fairseq_dlsm
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.rewriting.seq2seq.judging import SOUND

OLD = "Our customers will purchase the engine."


@pytest.fixture(scope="module")
def student(shared, hub):
    def build(folder):
        texts = {domain: sentences(domain, 800) for domain in "ab"}
        for domain, lines in texts.items():
            write_lines(folder / f"train.{domain}", lines)
        base = tiny_pretrained.write(folder / "base", "bart", [*texts["a"], *texts["b"]])
        flags = [*tiny_pretrained.flags(hub), "--base", base, "--train-flags=--adapter-rank 2 --start-updates 3"]
        with Server() as server:
            command = f"dlsm fit . --out model --preset pretrained --updates 4 --teacher t --endpoint {server.url}"
            said = run(command, flags, cwd=folder, before=probes.ask_for_few_pairs).ok().err
        (folder / "stderr").write_text(said, encoding="utf-8")

    return shared("student", build) / "model"


def test_a_fit_asks_its_teacher_starts_from_the_pairs_and_goes_on_with_the_elbo(student):
    said = (student.parent / "stderr").read_text(encoding="utf-8")
    steps = ["teacher's first rewrites", "teacher: kept 5", "--start-from-pairs", "teacher: judging", "verdict: "]
    assert sorted(map(said.index, steps)) == list(map(said.index, steps))
    assert said.endswith("ready: dlsm transfer model --to a\n")
    logged = [json.loads(line) for line in (student / "training.jsonl").read_text().splitlines()]
    terms = [(r["supervised"] > 0, r["reconstruction"] > 0, r["alpha"]) for r in logged if r["split"] == "train"]
    assert terms == [(True, False, 0)] * 3 + [(True, True, 0)]


def test_a_student_trains_with_resume_two_workers_and_half_precision(student, tmp_path):
    def train(name, *flags):
        recipe = "--criterion elbo --arch dlsm_pretrained --adapter-rank 2 --start-from-pairs --objective edits"
        schedule = "--start-updates 1 --max-update 3 --batch-size 8 --pair-share 0.35 --disable-validation"
        data = student.with_name("model.work") / "data"
        return words("fairseq-train", data, "--save-dir", tmp_path / name, TASK, COMMON, recipe, schedule, *flags)

    plain = "--optimizer sgd --lr 0.01"
    workers = [Job(train("two", plain, worker)) for worker in worker_flags()]
    commands = {
        "whole": train("whole", "--base-dropout"),
        "stopped": train("resumed", "--base-dropout --max-update 2"),
        "resumed": train("resumed", "--base-dropout"),
        "one": train("one", plain, "--update-freq 2"),
        "half": train("half", "--memory-efficient-fp16 --fp16-init-scale 4"),
    }
    done = {name: result.ok().records("train_inner") for name, result in run_each(commands).items()}
    assert all(job.wait()[0].ok() for job in workers)
    assert_same_weights(read(tmp_path / "whole"), read(tmp_path / "resumed"), 0)
    assert_same_weights(read(tmp_path / "one"), read(tmp_path / "two"), 1e-5)
    assert all(
        [record["reconstruction"] > 0 for record in done[name]] == [False, True, True] for name in ("whole", "half")
    )
    assert "add --start-from-pairs" in run([w for w in train("none") if w != "--start-from-pairs"]).refusal()


def test_the_folder_holds_the_base_and_a_learned_confidence_and_no_text(student):
    assert {path.name for path in student.iterdir() if path.is_dir()} == {"base"}
    stored = read(student / "model.pt")["task_state"]["settings"]["confidence"]
    assert stored.keys() == SOUND["student"].to_state().keys()
    assert fairseq_dlsm.load(student, "cpu").rewriter.chooser.confidence.to_state() == stored
    held = b"".join(path.read_bytes() for path in student.iterdir() if path.is_file())
    assert not [line for line in sentences("a", 800) if line.encode() in held] and b"127.0.0.1" not in held
    command = words("fairseq-interactive", student, TASK, "--path", student / "model.pt", "--target-domain b")
    assert len(run(command, stdin=f"{OLD}\n").ok().best("D")) == 1


def test_what_the_student_doubts_goes_to_its_teacher_and_nothing_else(student, llm_folder, tmp_path):
    lines, moved = [f"{OLD} Thank you.", "12345"], shutil.copytree(student, tmp_path / "moved")
    description = json.loads((moved / "model.json").read_text())
    assert description["escalate_below"].keys() == {"a", "b"}
    with Server() as server:
        served = {"endpoint": server.url, "device": "cpu"}
        both = fairseq_dlsm.load(student, escalate=True, **served)
        result, bare = both.rewrite(lines, "b", min_confidence=1, alternatives=2)
        assert (result.text, result.confidence, bare.text) == (swap(lines[0], HOUSE), 1, "12345")

        with pytest.raises(UserError, match="moved.work holds no teacher.*--teacher"):
            fairseq_dlsm.load(moved, escalate=True, **served)
        for least, asks in ((0, False), (1, True)):
            (moved / "model.json").write_text(json.dumps({**description, "escalate_below": least}))
            model = fairseq_dlsm.load(moved, teacher=llm_folder, **served)
            assert (model.transfer(OLD, "b", checks=False) == [swap(OLD, HOUSE)]) == asks
        server.script.answers[OLD] = OLD.replace("purchase", "buy")
        assert model.transfer(OLD, "b", keep=["customers"]) == [server.script.answers[OLD]]
        assert server.script.was_told("keep: customers")
        best, *others = model.transfer(OLD, "b", nbest=3)[0]
        assert best.text == swap(OLD, HOUSE) and others
        model.rewriter.chooser.proposer.searcher = lambda *_: [[(ids, -0.1)]]
        ids, plain = model.rewriter.chooser.proposer.speller.ids(["Our", "teams", "will", "move"]), "Our teams can move"
        server.script.answers[plain] = "I cannot help with that request."
        assert model.transfer(plain, "b", strength=0, replace={"teams": "crews"}) == ["Our crews will move"]


def test_the_command_escalates_and_does_not_recall_what_an_edited_teacher_said(student, tmp_path, monkeypatch):
    monkeypatch.setenv("DLSM_CACHE", str(tmp_path / "cache"))
    teacher = shutil.copytree(student.with_name("model.work") / "teacher", tmp_path / "teacher")
    with Server() as server:
        command = words("dlsm transfer", student, "--to b --min-confidence 1 --endpoint", server.url)
        assert "are for an llm model" in run(command, stdin=OLD).refusal()
        command += ["--escalate", "--teacher", str(teacher)]
        assert run(command, stdin=OLD).ok().out == f"{swap(OLD, HOUSE)}\n"
        (teacher / "styles.toml").write_text((teacher / "styles.toml").read_text().replace('"buy"', '"get"'))
        assert run(command, stdin=OLD).ok().out == "Our clients will get the engine.\n"


def test_only_a_pretrained_model_escalates(llm_folder):
    with pytest.raises(UserError, match="--escalate is for a pretrained model"):
        fairseq_dlsm.load(llm_folder, escalate=True)
