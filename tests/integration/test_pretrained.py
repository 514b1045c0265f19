"""Pretrained networks through the real commands, with tiny random stand-ins."""

import dataclasses
import json
import shutil

import probes
import pytest
import tiny_pretrained
import torch
import toy_styles
from forked import Job, run, run_each, words
from tiny_networks import sentences
from training import COMMON, DEVICES, TASK, assert_same_weights, on_device, read, worker_flags

import fairseq_dlsm
from fairseq_dlsm.backbones import sources
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.latent.sentences import EOS
from fairseq_dlsm.rewriting.options import Search
from fairseq_dlsm.rewriting.proposing import Source
from fairseq_dlsm.rewriting.seq2seq import assembly, judging
from fairseq_dlsm.rewriting.seq2seq.loading import open_folder
from fairseq_dlsm.rewriting.seq2seq.search import Query
from fairseq_dlsm.text.protecting import Terms

TRAIN = f"{TASK} --criterion elbo --arch dlsm_pretrained --adapter-rank 2 --softmax-pieces 60 {COMMON} --substitute"
TRAIN += " --kl-estimator reweighted --start-updates 1 --max-update 3 --batch-size 4 --valid-sentences 2"
ODD = "Zoë's 🦄 <mask> at https://example.org/a_b cost $4.50 and was excellent."


@pytest.fixture(scope="module", params=tiny_pretrained.FAMILIES)
def family(request):
    return request.param


@pytest.fixture(scope="module")
def data(shared, hub, family):
    def build(folder):
        corpus = toy_styles.write_corpus(folder / "corpus", size=60)
        for split in ("train", "valid"):  # The tokeniser of T5 lacks most emoji, and is refused for too many.
            for path in corpus.glob(f"{split}.*"):
                toy_styles.write_lines(path, [line for line in path.read_text().splitlines() if line.isascii()])
        run("dlsm prepare", corpus, "--out", folder / "data", tiny_pretrained.flags(hub, family)).ok()

    return shared(f"pretrained-{family}", build) / "data"


def train(data, out, *flags):
    return words("fairseq-train", data, "--save-dir", out, TRAIN, *flags)


@pytest.mark.parametrize("device, family", [on_device("cpu", "t5"), on_device("cuda", "bart")], indirect=["family"])
def test_it_trains_resumes_and_decodes_with_the_stock_commands(data, tmp_path, device):
    generate = words("fairseq-generate", data, TASK, "--path", tmp_path / "whole/checkpoint_last.pt")
    generate += words("--target-domain casual --gen-subset valid --beam 2 --batch-size 8")
    commands = {
        "whole": train(data, tmp_path / "whole"),
        "stopped": train(data, tmp_path / "resumed", "--max-update 2"),
        "resumed": train(data, tmp_path / "resumed"),
        "bf16": train(data, tmp_path / "bf16", "--bfloat16 --disable-validation"),
        "plain": generate,
        "checked": [*generate, "--strength", "0.5"],
        "stock": [*generate, "--strength", "0", "--no-repeat-ngram-size", "2"],
    }
    done = {name: result.ok() for name, result in run_each(commands, gpu=device == "cuda").items()}
    assert_same_weights(read(tmp_path / "whole"), read(tmp_path / "resumed"), 0 if device == "cpu" else 1e-2)
    logged = done["whole"].records("train_inner")
    assert [record["reconstruction"] > 0 for record in logged] == [False, True, True]
    assert done["bf16"].records("train_inner")[0]["loss"] == pytest.approx(logged[0]["loss"], rel=0.05)
    assert len(done["plain"].best()) == len(done["checked"].best()) == len(done["stock"].best()) > 5


def test_two_workers_learn_what_one_process_does(data, tmp_path):
    flags = "--optimizer sgd --lr 0.01 --disable-validation"
    jobs = [Job(train(data, tmp_path / "two", flags, worker)) for worker in worker_flags()]
    run(train(data, tmp_path / "one", flags, "--update-freq 2")).ok()
    assert all(job.wait()[0].ok() for job in jobs)
    assert_same_weights(read(tmp_path / "one"), read(tmp_path / "two"), 1e-5)


def test_fp16_trains_bart_and_is_refused_for_t5(data, tmp_path, family):
    result = run(train(data, tmp_path, "--memory-efficient-fp16 --fp16-init-scale 4 --disable-validation"))
    if family == "t5":
        assert "--bfloat16" in result.refusal()
    else:
        assert len(result.ok().records("train_inner")) == 3


@pytest.fixture(scope="module")
def fitted(shared, hub):
    """Fitted from copies of the sources that are gone by now, and then moved."""

    def build(folder):
        shutil.copytree(hub, folder / "hub")
        toy_styles.write_corpus(folder / "corpus", size=60)
        flags = ["--train-flags=--adapter-rank 2 --start-updates 5", *tiny_pretrained.flags(folder / "hub")]
        result = run("dlsm fit corpus --out first --updates 6", flags, cwd=folder, before=probes.fork_trainers).ok()
        (folder / "stderr").write_text(result.err, encoding="utf-8")
        shutil.copytree(folder / "first", folder / "model")
        for name in ("hub", "first", "first.work"):
            shutil.rmtree(folder / name)

    return shared("pretrained-fit", build) / "model"


def test_a_fit_says_what_it_needs_and_ends_with_a_verdict(fitted):
    said = (fitted.parent / "stderr").read_text(encoding="utf-8")
    assert said.index("pretrained models") < said.index("preset pretrained") < said.index("verdict: ")
    assert "negation must stay" in said


def test_the_folder_is_self_contained_and_holds_no_code(fitted):
    description = json.loads((fitted / "model.json").read_text())
    assert [source["role"] for source in description["sources"]] == ["base"]
    assert list(fitted.glob("*/model.safetensors")) == [fitted / "base/model.safetensors"]
    assert not [path for path in fitted.rglob("*") if path.suffix in (".py", ".bin", ".pkl")]
    command = words("fairseq-interactive", fitted, TASK, "--path", fitted / "model.pt", "--target-domain casual")
    assert len(run(command, stdin="The soup was excellent.\n").ok().best("D")) == 1


@pytest.mark.parametrize("device", DEVICES)
def test_even_a_random_network_keeps_names_numbers_and_addresses(fitted, device, request):
    model = fairseq_dlsm.load(fitted, request.getfixturevalue("cuda") if device == "cuda" else device)
    result, bare = model.rewrite([ODD, "12345"], "casual", min_confidence=0, alternatives=5)
    assert result.changed or result.withheld
    for text in (result.text, *result.alternatives):
        assert all(part in text for part in ("Zoë", "https://example.org/a_b", "$4.50"))
    assert (bare.text, bare.changed) == ("12345", False)
    (avoiding,) = model.rewrite(["The soup was excellent."], "casual", avoid=["excellent"])
    assert "excellent" not in avoiding.text or (avoiding.changed, avoiding.unavoided) == (False, ("excellent",))


def test_the_measures_that_a_teacher_s_verdicts_are_fitted_to_are_those_that_the_confidence_reads(fitted):
    chooser = dataclasses.replace(open_folder(fitted, "cpu").chooser, gate=lambda *_: True, checks=())
    chooser.proposer.parts.classifier.weights.zero_()
    chooser.proposer.parts.state["pairs"] = 500
    sources = [Source(("The", "soup", "was", "excellent", "."), 1, 0)]
    ids = chooser.proposer.speller.ids(["The", "tea", "tea", "was", "awesome"])[:-1]
    chooser.proposer.searcher = lambda *_: [[(ids, -2.0)]]
    ((_, rewrite, measures),) = judging.first_rewrites(chooser, sources)
    assert measures.keys() == judging.SOUND["steered"].weights.keys() and measures["repeats"] > 0
    (option,) = (option for option in chooser(sources, Search(0.5))[0].alternatives if option.words == rewrite)
    assert option.confidence == pytest.approx(judging.SOUND["steered"](measures, {}), abs=0.002)


@pytest.mark.parametrize("network", [True, False])
def test_a_sentence_is_off_style_only_if_its_words_and_the_classifier_agree(fitted, network):
    model, line = fairseq_dlsm.load(fitted, "cpu", network=network), toy_styles.sentences("formal", 1)[0]
    assert model.check(line, "casual") != [[]]
    model.rewriter.off_style.__self__.parts.classifier.weights[-1, model.domains.index("casual")] = 100
    assert model.check(line, "casual") == [[]]


def test_a_start_from_pairs_needs_some(data, tmp_path):
    assert "needs pairs" in run(train(data, tmp_path, "--start-from-pairs")).refusal()


@pytest.mark.parametrize(("pairs", "trusted"), [(499, False), (500, True)])
def test_with_many_pairs_the_network_may_change_what_the_classifier_cannot_see(fitted, monkeypatch, pairs, trusted):
    chooser = open_folder(fitted, "cpu").chooser
    parts, plain = chooser.proposer.parts, Source(("the", "and"), 0, 1)
    parts.state["pairs"] = pairs
    parts.classifier.weights.zero_()
    monkeypatch.setattr(parts.styles, "mark", lambda *_: 0.0)
    monkeypatch.setattr(assembly, "has_style", lambda *_: False)
    assert chooser.gate(plain, parts.profile) == trusted
    found = [(chooser.proposer.speller.ids(words)[:-1], -1.0) for words in (plain.words, ("a", "and"))]
    chooser.proposer.searcher = lambda queries, _: [found] * len(queries)
    proposed = chooser.proposer([plain], Search(0.5, checks=False))[0]
    assert [candidate.words for candidate in proposed] == [plain.words, ("a", "and")] * trusted
    parts.classifier.weights[-1, plain.target] = 0.6
    assert not chooser.gate(plain, parts.profile)


def test_steering_changes_what_is_found_and_not_its_score(fitted):
    proposer = open_folder(fitted, "cpu").chooser.proposer
    query = Query(proposer.speller.ids(["The", "soup", "was", "excellent", "."]), (1, 0), [])
    marks = torch.linspace(0, -40, proposer.speller.dictionary.size).index_fill(0, torch.arange(EOS + 1), 0)
    proposer.parts.steering._marks = lambda *_: marks
    plain, steered = (proposer.searcher([query], Search(strength, 2, 2))[0] for strength in (0, 1))
    assert [ids for ids, _ in plain] != [ids for ids, _ in steered]
    for found in (plain, steered):  # The end that the limit on the length forces costs the search nothing.
        ends = [len(ids) + 1 == int(1.3 * len(query.ids)) + 5 for ids, _ in found]
        network, memory = proposer.searcher.network, proposer.searcher.network.encode(sentences([query.ids], 1))
        scored = [network.log_likelihood(memory, sentences([[*ids, EOS]], 0)).sum().item() for ids, _ in found]
        for (_, score), expected, forced in zip(found, scored, ends, strict=True):
            assert expected - 0.5 < score < expected + 0.5 + 15 * forced


def test_a_term_of_several_pieces_is_banned_by_its_first_unless_another_word_needs_that(fitted):
    proposer, search = open_folder(fitted, "cpu").chooser.proposer, Search(0.5, avoid=Terms(["soup was"]))
    first = proposer.speller.ids(["soup"])[0]
    for text, banned in (("The soup was hot", [first]), ("The soup was hot soup", [])):
        assert proposer._query(Source(tuple(text.split()), 0, 1), search).banned == banned


@pytest.mark.parametrize("lost", ["base/config.json", "base/model.safetensors", "model.pt"])
def test_a_folder_that_lacks_a_file_is_refused_by_name(fitted, tmp_path, lost):
    shutil.copytree(fitted, tmp_path / "model")
    (tmp_path / "model" / lost).unlink()
    with pytest.raises(UserError, match=lost.partition("/")[0]):
        fairseq_dlsm.load(tmp_path / "model", "cpu")


def test_a_cache_that_holds_only_the_configuration_gives_no_empty_tokeniser(hub, tmp_path, monkeypatch):
    from transformers import AutoTokenizer

    shutil.copy(hub / "bart/config.json", tmp_path)
    with pytest.raises(UserError, match="no tokeniser"):
        sources.load_tokenizer(str(tmp_path))
    load = AutoTokenizer.from_pretrained

    def from_hub(name, local_files_only=False, **options):
        return load(name if local_files_only else hub / "bart", **options)

    monkeypatch.setattr(AutoTokenizer, "from_pretrained", from_hub)
    assert len(sources.load_tokenizer(str(tmp_path))) == len(load(hub / "bart"))


def test_a_fit_stops_where_its_pretrained_models_cannot_be_had(tmp_path):
    toy_styles.write_corpus(tmp_path / "corpus", size=60)
    assert "facebook/bart-base" in run("dlsm fit corpus --out a --preset pretrained", cwd=tmp_path).refusal()
    chosen = run("dlsm fit corpus --out b", cwd=tmp_path, before=probes.have_little_memory)
    assert "facebook/bart-base (560 MB, Apache-2.0)" in chosen.err and "--preset light" in chosen.refusal()
