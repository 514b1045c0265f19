"""Only `make test-models` runs these tests. They download real models, and fail if one cannot be had."""

import pytest


@pytest.fixture(autouse=True)
def hugging_face(monkeypatch):
    """The commands that a test starts may use the hub and its usual cache."""
    for name in ("HF_HUB_OFFLINE", "HF_HUB_CACHE"):
        monkeypatch.delenv(name)
