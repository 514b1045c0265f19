"""The open dictionary, the dataset, data folders and checkpoint files."""

import pickle
import random
from multiprocessing.reduction import ForkingPickler

import numpy as np
import pytest
import torch

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.checkpoints import read_checkpoint, replacing, write_checkpoint
from fairseq_dlsm.models.dictionary import OpenDictionary, check_same_symbols
from fairseq_dlsm.models.latent.sentences import EOS, PAD, UNK
from fairseq_dlsm.models.vocabulary import hide_rare
from fairseq_dlsm.tasks import fixes
from fairseq_dlsm.tasks.data.dataset import DomainDataset, Part
from fairseq_dlsm.tasks.data.folder import DataFolder, evenly

SPECIALS = ["<s>", "<pad>", "</s>", "<unk>"]


def test_rare_words_and_spelt_symbols_come_back_but_networks_see_unk():
    dictionary = OpenDictionary([*SPECIALS, "good", "madeupword0000"])
    words = ["good", "Zoë", "</s>", "<unk>", "Zoë"]
    ids = dictionary.open_ids(words)
    assert hide_rare(ids).tolist() == [4, UNK, UNK, UNK, UNK, EOS]
    assert dictionary.string(ids) == " ".join(words) and ids[1] == ids[4]
    assert dictionary.banned().tolist() == [True, True, False, False, False, True]


def test_the_first_differing_symbol_is_named():
    with pytest.raises(UserError, match="id 1 is 'b' in one but 'c' in two; mend it"):
        check_same_symbols(["a", "b", "c"], "one", ["a", "c", "b"], "two", "mend it")
    with pytest.raises(UserError, match="id 1 is nothing in one"):
        check_same_symbols(["a"], "one", ["a", "b"], "two", "mend it")


def dataset(*sizes, **options):
    generator = random.Random(0)
    rows = [[torch.tensor([4 + d] * generator.randint(1, 9) + [EOS]) for _ in range(n)] for d, n in enumerate(sizes)]
    return DomainDataset([Part(domain, sentences) for domain, sentences in enumerate(rows)], **options)


@pytest.mark.parametrize("sizes", [(2, 1), (20, 3), (16, 16), (50, 7, 12)])
@pytest.mark.parametrize("limit", [{"max_sentences": 16}, {"max_sentences": 5}, {"max_tokens": 100}])
def test_an_epoch_has_every_sentence_once_with_its_domain(sizes, limit):
    fixes.apply()
    data = dataset(*sizes, shuffle=True)
    batches = data.batch_by_size(data.ordered_indices(), required_batch_size_multiple=8, **limit)
    assert sorted(np.concatenate(batches)) == list(range(sum(sizes)))
    for batch in (data.collater([data[index] for index in indices]) for indices in batches):
        tokens = batch["net_input"]["src_tokens"]
        assert (tokens[:, 0] == 4 + batch["domain"]).all() and batch["ntokens"] == (tokens != PAD).sum()
        assert len(tokens) <= limit.get("max_sentences", 99) and tokens.numel() <= limit.get("max_tokens", 999)


def test_a_reference_counts_even_beside_sentences_without_one():
    sentence, reference = torch.tensor([4, EOS]), torch.tensor([5, 6, EOS])
    data = DomainDataset([Part(0, [sentence], [reference]), Part(1, [sentence])])
    assert data.collater([data[0], data[1]])["target"].tolist() == [[5, 6, EOS], [PAD] * 3]
    assert data.collater([data[1]])["target"] is None and data.collater([]) == {}


def test_a_dataset_can_be_sent_to_a_spawned_loader(world):
    held_out = [torch.tensor([5, EOS]) for _ in range(3)]
    data = DomainDataset(
        [Part(0, DataFolder(str(world.data)).sentences("train", "formal")), Part(1, held_out, held_out)]
    )
    packed = ForkingPickler.dumps(data)
    assert len(packed) < 2000 and not any(tensor.is_shared() for tensor in held_out)  # Each would hold a descriptor.
    assert all(torch.equal(pickle.loads(packed)[index][2], data[index][2]) for index in (7, 61))


def test_evenly_spreads_distinct_indices():
    assert evenly(10, 5) == [0, 2, 4, 6, 8] and evenly(3, 10) == [0, 1, 2] and evenly(0, 5) == []


@pytest.mark.parametrize("text, message", [("{", "is damaged"), ("[]", "is damaged"), ('{"format": 9}', "upgrade")])
def test_a_bad_description_of_data_is_named(tmp_path, text, message):
    (tmp_path / "prepared.json").write_text(text)
    with pytest.raises(UserError, match=f"prepared.json.*{message}"):
        DataFolder(str(tmp_path))


def test_domains_with_dictionaries_of_their_own_are_refused(tmp_path):
    (tmp_path / "dict.a.txt").write_text("x 2\ny 1\n")
    (tmp_path / "dict.b.txt").write_text("y 2\nx 1\n")
    with pytest.raises(UserError, match="--joined-dictionary"):
        DataFolder(str(tmp_path)).dictionary()


def test_no_changed_byte_or_cut_gives_other_weights_or_a_traceback(tmp_path):
    path, weights = tmp_path / "model.pt", torch.arange(100.0)
    write_checkpoint({"model": {"weights": weights}}, path)
    whole, generator = path.read_bytes(), random.Random(0)
    places = generator.sample(range(len(whole)), 300)
    flipped = [whole[:at] + bytes([whole[at] ^ 1 << generator.randrange(8)]) + whole[at + 1 :] for at in places]
    refused = 0
    for content in [*flipped, *(whole[:at] for at in [0, 1, 2, *places[:50]])]:
        path.write_bytes(content)
        try:
            assert torch.equal(read_checkpoint(path)["model"]["weights"], weights)
        except UserError:
            refused += 1
    assert refused > 100  # The other bytes are padding and dates.


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(UserError, match="No space"), replacing(tmp_path / "file") as partial:
        partial.write_text("ne")
        raise OSError(28, "No space left on device")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"file": "old"}
