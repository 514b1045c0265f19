"""Pairs, from a corpus to the batches of the task."""

import shutil
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.dictionary import OpenDictionary
from fairseq_dlsm.models.latent.sentences import EOS, PAD
from fairseq_dlsm.pipeline.prepare import PrepareOptions, prepare, training_tokens
from fairseq_dlsm.tasks.data.dataset import PairedDataset, Part
from fairseq_dlsm.tasks.data.folder import DataFolder
from fairseq_dlsm.tasks.data.layout import read_prepared
from fairseq_dlsm.tasks.transfer_config import TransferConfig
from fairseq_dlsm.tasks.transfer_data import training_dataset
from fairseq_dlsm.tasks.transfer_state import TransferState
from fairseq_dlsm.text.corpus import Corpus

RUN = {"run_updates": 100, "run_epochs": 0, "run_update_freq": [1], "run_workers": 1}
RUN |= {"run_batch_size": 16, "run_max_tokens": None, "pair_views": 30, "pair_share": 0.5}
KEEP_RARE_WORDS = PrepareOptions(min_count=1)


def pairs(count):
    return [{"a": f"bad w{n} .", "b": f"good w{n} v{n} ."} for n in range(count)]


def epoch(folder, domains=("a", "b"), **run):
    """Each row of an epoch as (domain, text, domain of the counterpart, its text)."""
    shard = DataFolder(str(folder))
    words = OpenDictionary(shard.dictionary()[0])
    data = training_dataset(SimpleNamespace(domains=domains, cfg=SimpleNamespace(**RUN | run)), "train", shard)
    batch = data.collater([data[index] for index in data.ordered_indices()])
    if batch["target"] is None:
        return []
    rows = zip(batch["domain"], batch["net_input"]["src_tokens"], batch["target_domain"], batch["target"], strict=True)
    return [(domains[d], words.string(x[x != PAD]), domains[e], words.string(y[y != PAD])) for d, x, e, y in rows]


def both_ways(pairs):
    return {(one, pair[one], other, pair[other]) for pair in pairs for one, other in ("ab", "ba")}


@pytest.mark.parametrize("domains", [("a", "b"), ("b", "a")])
def test_batches_carry_each_pair_in_both_directions(tmp_path, domains):
    text = Corpus.from_texts({"a": ["bad food ."] * 100, "b": ["good food ."] * 100})
    prepare(text.with_pairs(pairs(10)), tmp_path, KEEP_RARE_WORDS)
    rows = epoch(tmp_path, domains)
    assert read_prepared(tmp_path)["pairs"] == 10 and len(rows) == 200
    assert {row for row in rows if row[3]} == both_ways(pairs(10))
    assert sum(bool(row[3]) for row in rows) == 200 * 30 * 20 / 1600
    assert all(row[0] == row[2] for row in rows if not row[3])
    assert epoch(tmp_path, pair_views=0) == []


@pytest.mark.parametrize(("domains", "views", "count"), [("a,b", 30, 10), ("a,b", 0, 0), ("a,c", 30, 0), ("", 30, 0)])
def test_a_pretrained_run_records_the_fewest_pairs_that_two_of_its_domains_learn_from(tmp_path, domains, views, count):
    text = Corpus.from_texts({name: [f"{name} food ."] * 100 for name in "abc"})
    prepare(text.with_pairs(pairs(10) * 2), tmp_path, KEEP_RARE_WORDS)
    folder = DataFolder(str(tmp_path))
    folder.prepared["pretrained"] = {"base": "any"}
    state = TransferState.from_flags(TransferConfig(domains=domains, pair_views=views), folder, folder.dictionary()[0])
    assert state.pretrained == {"base": "any", "pairs": count}


def test_pairs_alone_pair_every_row_and_can_be_prepared_again(tmp_path):
    for _ in range(2):
        prepare(Corpus.from_pairs(pairs(10)), tmp_path, KEEP_RARE_WORDS)
    assert sorted(epoch(tmp_path)) == sorted(both_ways(pairs(10)))


def test_held_out_pairs_are_in_no_training_data(tmp_path):
    second_references = [{**pair, "b": f"very {pair['b']}"} for pair in pairs(100)]
    prepare(Corpus.from_pairs(pairs(100) + second_references), tmp_path, PrepareOptions(min_count=1))
    folder = DataFolder(str(tmp_path))
    words = OpenDictionary(folder.dictionary()[0])
    held, references = ([words.string(row) for row in folder.open_sentences("valid", n, words)] for n in ("a", "a-b"))
    assert len(held) == 20 and read_prepared(tmp_path)["pairs"] == 180
    assert all(source.split()[1] in reference.split() for source, reference in zip(held, references, strict=True))
    trained = {" ".join(row) for row in training_tokens(tmp_path, "a")} | {row[1] for row in epoch(tmp_path)}
    assert trained.isdisjoint(held)


def test_paragraphs_are_paired_by_sentence_where_their_numbers_agree(tmp_path, caplog):
    given = {"a": ["we go. We run.", "we eat. We sit.", "go " * 20], "b": ["us go. Us run.", "us eat, sit.", "go"]}
    prepare(Corpus.from_pairs(given), tmp_path, PrepareOptions(tokenize="raw", min_count=1, max_tokens=10))
    found = {(row[1].lower(), row[3].lower()) for row in epoch(tmp_path) if row[0] == "a" and row[3]}
    assert found == {("we go .", "us go ."), ("we run .", "us run ."), ("we eat . we sit .", "us eat , sit .")}
    assert "1 pairs of over 10 tokens" in caplog.text


def test_the_task_reads_references_of_the_train_split_in_any_binarised_folder(tmp_path):
    from fairseq.data import indexed_dataset

    def binarize(name, rows):
        (tmp_path / name).mkdir(exist_ok=True)
        builder = indexed_dataset.make_builder(str(tmp_path / name / "train.bin"), "mmap", 10)
        for row in rows:
            builder.add_item(torch.IntTensor([*row, EOS]))
        builder.finalize(str(tmp_path / name / "train.idx"))

    (tmp_path / "dict.txt").write_text("x 1\ny 1\nz 1\n")
    for name, rows in {"a": [[4]], "b": [[5], [6]], "b-a": [[], [4, 4]]}.items():
        binarize(name, rows)
    assert DataFolder(str(tmp_path)).domains() == ["a", "b"]
    assert {row for row in epoch(tmp_path) if row[3]} == both_ways([{"a": "x x", "b": "z"}])
    shutil.rmtree(tmp_path / "b-a")
    binarize("b-a", [[4]])
    with pytest.raises(UserError, match="1 references for 2 sentences"):
        epoch(tmp_path)


@pytest.mark.parametrize("planned, views", [(5_000, 30), (100_000, 30), (None, 30), (400, 10), (2_000_000, 100)])
def test_ten_pairs_in_a_large_corpus_are_seen_about_thirty_times(planned, views):
    """Unless that would take over half of the run, or less than once an epoch."""
    row = torch.tensor([4, EOS])
    data = PairedDataset([Part(0, [row] * 20_000)], [Part(0, [row] * 20, [row] * 20, 1)], 30, planned)
    indices = data.ordered_indices()
    seen = Counter(indices[indices >= 20_000].tolist())
    assert len(indices) == 20_000 and len(seen) == 20 and max(seen.values()) - min(seen.values()) <= 1
    assert np.mean(list(seen.values())) * (planned or 200_000) / 20_000 == pytest.approx(views, rel=0.05)


@pytest.mark.parametrize("most", [0.2, 0.85])
def test_repeats_of_the_pairs_fill_no_more_than_their_share(most):
    row = torch.tensor([4, EOS])
    data = PairedDataset([Part(0, [row] * 1000)], [Part(0, [row] * 20, [row] * 20, 1)], 30, 100, most)
    assert (data.ordered_indices() >= 1000).mean() == pytest.approx(most)
