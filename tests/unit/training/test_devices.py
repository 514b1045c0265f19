import pytest
import torch

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.training.devices import prepare_bfloat16, within_memory


def adder(most, error):
    def work(first, second):
        if len(first) > most:
            raise error
        return (first + second).tolist()

    return work


@pytest.mark.parametrize("error", [torch.OutOfMemoryError("CUDA out of memory"), MemoryError()])
@pytest.mark.parametrize("most", [1, 3, 7])
def test_a_batch_that_does_not_fit_is_halved_until_it_does(most, error):
    assert within_memory(adder(most, error), torch.arange(7), 10 * torch.arange(7)) == list(range(0, 77, 11))


def test_one_sentence_that_does_not_fit_is_one_line():
    with pytest.raises(UserError, match="lower --beam"):
        within_memory(lambda rows: torch.empty(2**60, dtype=torch.uint8), torch.arange(2))


def test_other_errors_pass():
    with pytest.raises(RuntimeError, match="shapes"):
        within_memory(adder(1, RuntimeError("shapes differ")), torch.arange(2), torch.arange(2))


def test_an_old_gpu_has_no_bfloat16(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (7, 0))
    with pytest.raises(UserError, match="use --fp16"):
        prepare_bfloat16.__wrapped__("cuda")
