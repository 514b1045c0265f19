import importlib
from pathlib import Path

import pytest


@pytest.fixture
def examples():
    return Path(__file__).parents[3] / "examples"


@pytest.fixture
def script(examples, monkeypatch):
    """Import a script of `examples`, given as `folder/name`, as running it would."""

    def load(path):
        monkeypatch.syspath_prepend((examples / path).parent)
        return importlib.import_module(Path(path).name)

    return load
