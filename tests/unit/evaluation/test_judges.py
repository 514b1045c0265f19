import numpy as np
import pytest
import torch

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.evaluation import Judges, classifier, judges
from fairseq_dlsm.evaluation.words import Vocabulary, split_words

GOOD, BAD = ["i think the tea was good today ."], ["i think the tea was awful today ."]


def test_judges_tell_domains_apart_in_tokenised_and_raw_text(corpus):
    trained = Judges.load(corpus)
    assert trained.accuracy(GOOD + BAD + ["The tea was GOOD.", " "], "pos") == 50
    assert trained.accuracy(BAD + [""], "neg") == 50
    assert trained.perplexity(GOOD, "pos") < trained.perplexity(BAD, "pos") < trained.perplexity(["was the i"], "pos")
    assert trained.perplexity(["I think the tea was good today."], "pos") == trained.perplexity(GOOD, "pos")
    with pytest.raises(UserError, match="neg, pos"):
        trained.accuracy(GOOD, "positive")


def test_three_unbalanced_domains(tmp_path):
    trained = Judges({"a": ["x a"] * 200, "b": ["x b"] * 5, "c": ["x c"] * 20}, tmp_path)
    assert [trained.accuracy([f"x {domain}"], domain) for domain in "abc"] == [100] * 3


def test_training_is_seeded_and_leaves_the_global_generator_alone():
    state = torch.get_rng_state()
    first, second = (classifier.train_classifier([[[2, 3]], [[4]]], 5) for _ in range(2))
    assert all(map(torch.equal, first.parameters(), second.parameters()))
    assert torch.equal(state, torch.get_rng_state())


def test_padding_does_not_change_logits():
    torch.manual_seed(0)
    model = classifier.Classifier(9, 2).eval()
    assert torch.allclose(model(torch.tensor([[3, 4]])), model(torch.tensor([[3, 4, 0, 0, 0, 0]])), atol=1e-6)


def test_cache_follows_content_and_spares_training(corpus, monkeypatch):
    first = Judges.load(corpus)
    expected = first.accuracy(GOOD, "pos")
    monkeypatch.setattr(classifier, "train_classifier", None)
    path = corpus / "train.pos"
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert Judges.load(corpus).accuracy(GOOD, "pos") == expected
    path.write_text("other text\n")
    assert Judges.load(corpus).folder != first.folder


def test_damaged_or_pickled_cache_files_are_replaced(corpus, tmp_path):
    first = Judges.load(corpus, tmp_path / "cache")
    expected = first.perplexity(GOOD, "pos")
    (first.folder / "ngrams1.npz").write_bytes((first.folder / "ngrams1.npz").read_bytes()[:200])
    np.savez(first.folder / "vocabulary.npz", json=np.array([print], dtype=object))
    assert Judges.load(corpus, tmp_path / "cache").perplexity(GOOD, "pos") == expected


def test_an_unusable_cache_only_warns(corpus, caplog):
    assert Judges.load(corpus, corpus / "train.pos").perplexity(GOOD, "pos") < 2
    assert "--cache" in caplog.text


def test_large_domains_are_sampled_throughout(monkeypatch):
    monkeypatch.setattr(judges, "MAX_LINES", 100)
    kept = [int(line) for line in judges._sample(map(str, range(10_000)))]
    assert len(set(kept)) == 100 and 4000 < np.mean(kept) < 6000


def test_words():
    assert split_words("It's $12.50... 好吃😀") == ["It's", "$", "12.50", "...", "好", "吃", "😀"]
    assert split_words("it 's _num_ , is n't it") == ["it", "'s", "_num_", ",", "is", "n't", "it"]
    vocabulary = Vocabulary.count([["LOL", "LOL", "lol", "lol", "Tea", "tea", "once"]])
    assert vocabulary.encode(["LOL", "Lol", "TEA", "once"]) == [2, 3, 4, Vocabulary.UNKNOWN]
