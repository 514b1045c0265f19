"""fairseq-generate and fairseq-interactive on the model that `dlsm fit` made, and that all routes agree."""

import re

import pytest
import toy_styles
from forked import run, run_each, words
from training import TASK

import fairseq_dlsm

SOURCES, REFERENCES = (toy_styles.sentences(style, 12, 30) for style in ("formal", "casual"))
SEARCHES = {
    "default": "",
    "single": "--batch-size 1",
    "greedy": "--strength 0 --beam 1",
    "beam": "--strength 0 --beam 4 --nbest 3 --print-alignment",
    "guided n-best": "--nbest 3 --min-confidence 0",
    "sampling": "--sampling --beam 3 --nbest 3 --temperature 3 --seed 1",
    "sampling again": "--sampling --beam 3 --nbest 3 --temperature 3 --seed 1",
    "other seed": "--sampling --beam 3 --nbest 3 --temperature 3 --seed 2",
    "top 1": "--sampling --beam 1 --temperature 3 --sampling-topk 1",
    "nucleus": "--sampling --beam 1 --sampling-topp 0.01",
    "scoring": "--score-reference --print-alignment",
    "half": "--fp16",
    "short": "--strength 0 --max-len-a 0 --max-len-b 2",
    "long": "--strength 0 --min-len 14",
    "prefix": "--prefix-size 2",
    "no repeats": "--no-repeat-ngram-size 1 --print-alignment",
    "diverse": "--diverse-beam-groups 2 --beam 4 --nbest 4",
    "siblings": "--diversity-rate 0.5 --nbest 2",
    "source length": "--match-source-len",
    "unknown bonus": "--unkpen -1",
    "sacrebleu": "--scoring sacrebleu",
}
MISTAKES = {
    "--target-domain casul": "no domain 'casul'; choose from casual, formal",
    "--source-domain casual": "are both 'casual'",
    "--strength 1.5": "from 0 to 1",
    "--strength 0.5 --prefix-size 1": "--strength guides only",
    "--strength 0.5 --lenpen 2": "--strength guides only",
    "--sampling-topk 3": "add --sampling",
    "--beam 0": "--beam must be above 0",
    "--print-alignment soft": "use hard",
    "--score-reference --target-domain formal": "needs references",
    "--gen-subset tset": "no tset data",
}


@pytest.fixture(scope="module")
def generated(fit_folder, model_folder):
    data, checkpoint = fit_folder.with_suffix(".work") / "data", model_folder / "model.pt"
    searches = {**SEARCHES, **{flags: flags for flags in MISTAKES}}
    searches["ensemble"] = ["--path", f"{checkpoint}:{checkpoint}"]
    searches["fusion"] = [
        "--lm-weight",
        "0.1",
        "--lm-path",
        fit_folder.with_suffix(".work") / "priors/casual/checkpoint_best.pt",
    ]
    command = words("fairseq-generate", data, TASK, "--path", checkpoint, "--target-domain casual --num-workers 0")
    return run_each({name: words(command, flags) for name, flags in searches.items()})


def interactive(model_folder, *flags):
    return words("fairseq-interactive", model_folder, TASK, "--path", model_folder / "model.pt", *flags)


def test_every_route_gives_the_same_words_alone_and_in_a_batch(generated, model_folder):
    text = "".join(f"{line}\n" for line in SOURCES)
    flags = {"alone": "", "batch": "--buffer-size 12 --batch-size 12"}
    typed = run_each({k: interactive(model_folder, "--target-domain casual", v) for k, v in flags.items()}, stdin=text)
    model = fairseq_dlsm.load(model_folder, "cpu")
    routes = [result.ok().best("D") for result in (generated["default"], generated["single"], *typed.values())]
    routes.append(run("dlsm transfer", model_folder, "--to casual", stdin=text).ok().out.splitlines())
    routes += [model.transfer(SOURCES, to="casual"), [model.transfer(line, to="casual")[0] for line in SOURCES]]
    assert routes == [REFERENCES] * 7
    for result in (generated["default"], generated["single"], *typed.values()):
        assert result.out.count("checked 12 lines: 12 changed, 0 left, 0 withheld\n") == 1


@pytest.mark.parametrize("name", ["greedy", "beam", "guided n-best", "half", "top 1", "nucleus", "scoring", "ensemble"])
def test_each_search_finds_the_transfer(generated, name):
    assert generated[name].ok().best("D") == REFERENCES


@pytest.mark.parametrize("name", ["prefix", "siblings", "unknown bonus", "fusion"])
def test_fairseqs_own_search_finds_it_too(generated, name):
    assert generated[name].ok().best("D") == REFERENCES


def test_generate_scores_against_references(generated):
    assert "BLEU4 = 100.00" in generated["default"].out and "BLEU = 100.00" in generated["sacrebleu"].ok().out


@pytest.mark.parametrize("name", ["beam", "guided n-best"])
def test_the_n_best_are_distinct_and_sorted(generated, name):
    assert all(len(set(row)) == 3 for row in generated[name].rows("H"))
    scores = [float(line.split("\t")[1]) for line in generated[name].out.splitlines() if line.startswith("H-")]
    assert name != "beam" or all(scores[at] >= scores[at + 1] >= scores[at + 2] for at in range(0, len(scores), 3))


def test_sampling_follows_its_seed_and_writes_no_special_symbol(generated):
    first, again, other = (generated[name].ok().rows("H") for name in ("sampling", "sampling again", "other seed"))
    assert first == again != other and any(len(set(row)) > 1 for row in first)
    assert not any("<" in text for row in first + other for text in row)


@pytest.mark.parametrize("name", ["greedy", "default"])
def test_reference_scores_are_those_of_the_search(generated, name):
    scored, searched = ([[*map(float, row.split())] for row in generated[n].best("P")] for n in ("scoring", name))
    assert all(one == pytest.approx(other, abs=0.002) for one, other in zip(scored, searched, strict=True))
    means = [float(line.split("\t")[1]) for line in generated[name].out.splitlines() if line.startswith("H-")]
    assert sorted(means) == pytest.approx(sorted(sum(row) / len(row) for row in searched), abs=0.001)


def test_an_untrained_checkpoint_gets_no_credit_for_copies(world, tmp_path):
    world.train(tmp_path, "--disable-validation", arch="lstm").ok()
    command = words("fairseq-generate", world.data, TASK, "--path", tmp_path / "checkpoint_last.pt")
    searches = {"default": "", "plain": "--strength 0", "checked": "--strength 0.5 --min-confidence 1"}
    done = run_each({k: words(command, "--target-domain casual --batch-size 5", v) for k, v in searches.items()})
    assert all(done["default"].ok().rows(letter) == done["plain"].ok().rows(letter) for letter in "HP")
    assert done["default"].best() != done["default"].best("S") and "checked" not in done["default"].out
    assert done["checked"].ok().best() == done["checked"].best("S") and "BLEU" in done["checked"].out.splitlines()[-1]
    assert re.search(r"checked 12 lines: 0 changed, \d+ left, \d+ withheld", done["checked"].out)


@pytest.mark.parametrize("name", ["beam", "scoring"])
def test_alignments_link_each_word_to_its_source(generated, name):
    for links, output in zip(generated[name].best("A"), generated[name].best("H"), strict=True):
        assert links == " ".join(f"{at}-{at}" for at in range(len(output.split())))


def test_flags_shape_the_output(generated):
    def tokens(name):
        return [text.split() for text in generated[name].ok().best("H")]

    assert max(map(len, tokens("short"))) == 2 and min(map(len, tokens("long"))) >= 14
    assert all(len(set(row)) == len(row) for row in tokens("no repeats")) and generated["no repeats"].best("A")
    assert all(len(row) == 4 for row in generated["diverse"].ok().rows("H"))
    # fairseq counts the source's end-of-sentence as a word.
    assert [len(row) for row in tokens("source length")] == [len(row) + 1 for row in tokens("default")]


def test_constraints_and_odd_lines_in_interactive(model_folder):
    forced = run(
        interactive(model_folder, "--target-domain casual --constraints"), stdin="The tea was excellent.\tpie\n"
    )
    assert "pie" in forced.ok().best("H")[0].split()
    odd = run(interactive(model_folder, "--target-domain casual"), stdin="\nThe tea at Zbigniew was excellent today.\n")
    assert odd.ok().best("D") == ["", "The tea at Zbigniew was awesome today."]


@pytest.mark.parametrize("flags", MISTAKES)
def test_a_mistake_is_one_line(generated, flags):
    assert MISTAKES[flags] in generated[flags].refusal()
