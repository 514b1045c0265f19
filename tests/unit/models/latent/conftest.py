import pytest
import torch

from fairseq_dlsm.models.latent import rollout


@pytest.fixture
def same_noise_for_all_rows(monkeypatch):
    """Gumbel noise that depends on the step alone, so that a sentence gets the same latent in any batch."""
    gumbel, generator = rollout.gumbel, torch.Generator()

    def restart(temperature):
        generator.manual_seed(1)
        return gumbel(temperature)

    def noise(like):
        return -(-torch.rand(like.size(1), generator=generator).log()).log().repeat(len(like), 1)

    monkeypatch.setattr(rollout, "gumbel", restart)
    monkeypatch.setattr(rollout, "gumbel_noise", noise)
