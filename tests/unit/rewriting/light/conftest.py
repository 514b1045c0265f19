import pytest
import torch


@pytest.fixture
def no_gradient():
    with torch.no_grad():
        yield
