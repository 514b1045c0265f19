"""The figures of validation."""

import pytest
import sacrebleu
import torch
from fairseq.logging import metrics

from fairseq_dlsm.tasks.transfer import seeded
from fairseq_dlsm.tasks.transfer_validation import WordJudge, bleu_counts, log_transfer_metrics, round_trip_counts

REFERENCES = ["the soup was awesome today .", "we grabbed some tea and cake .", "my buddy is late ."]


def figures(*batches):
    logs = [
        {
            **bleu_counts("bleu", *batch),
            **bleu_counts("self_bleu", *batch),
            "transferred": 1,
            "judged": 1,
            "accurate": 1,
        }
        for batch in batches
    ]
    with metrics.aggregate(new_root=True) as meters:
        log_transfer_metrics(logs)
    return meters.get_smoothed_values()


def test_bleu_summed_over_batches_is_corpus_bleu():
    outputs = ["the soup was awesome .", "we grabbed some tea and pie .", "my buddy is late ."]
    expected = sacrebleu.corpus_bleu(outputs, [REFERENCES], tokenize="none", force=True).score
    found = figures((outputs[:1], REFERENCES[:1]), ([], []), (outputs[1:], REFERENCES[1:]))
    assert found["bleu"] == pytest.approx(expected, abs=0.01)
    assert found["joint"] == pytest.approx((100 * expected) ** 0.5, abs=0.01)


def test_a_model_that_emits_nothing_scores_zero():
    found = figures(([""] * 3, REFERENCES))
    assert found["bleu"] == found["joint"] == 0


@pytest.mark.parametrize("arrived", [0, 2, 3])
def test_a_round_trip_counts_only_the_lines_that_left_their_domain(arrived):
    counts = round_trip_counts(REFERENCES, REFERENCES, [index < arrived for index in range(3)])
    with metrics.aggregate(new_root=True) as meters:
        log_transfer_metrics([{**counts, "transferred": 3}])
    outputs = REFERENCES[:arrived] + [""] * (3 - arrived)
    expected = sacrebleu.corpus_bleu(outputs, [REFERENCES], tokenize="none", force=True).score
    assert meters.get_smoothed_values()["round_trip_bleu"] == pytest.approx(expected, abs=0.01)


def test_the_judge_goes_by_rates_and_not_by_the_size_of_a_domain():
    judge = WordJudge([torch.tensor([4, 4, 4, 5, 2] * 100), torch.tensor([4, 5, 5, 5, 2])], 6)
    assert [judge.domain_of(torch.tensor([word, 3, 2])) for word in (4, 5)] == [0, 1]


def test_seeded_numbers_depend_on_their_key_alone_and_disturb_no_others():
    def draw(*key):
        with seeded(torch.device("cpu"), *key):
            return torch.rand(1).item()

    state = torch.get_rng_state()
    assert draw(1, 2) == draw(1, 2) != draw(2, 1)
    assert torch.equal(state, torch.get_rng_state())
