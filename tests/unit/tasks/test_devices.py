import pytest
import torch

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.tasks.devices import prepare_bfloat16


def test_an_old_gpu_has_no_bfloat16(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (7, 0))
    with pytest.raises(UserError, match="use --fp16"):
        prepare_bfloat16.__wrapped__("cuda")
