import io
import logging
import shutil
import sys

import pytest
from forked import Result, words
from scripted_chat import Server

import fairseq_dlsm
from fairseq_dlsm.cli.main import main


@pytest.fixture
def server(script):
    with Server(script) as server:
        yield server


@pytest.fixture
def folder(llm_folder, tmp_path):
    """The model of the house style, moved, and without its work folder."""
    return shutil.copytree(llm_folder, tmp_path / "house")


@pytest.fixture
def load(folder, script):
    return lambda: fairseq_dlsm.load(folder, "cpu", base="base")


@pytest.fixture
def dlsm(script, capsys, caplog, monkeypatch):
    """Run the command in this process, where the script is."""
    caplog.set_level(logging.INFO, "fairseq_dlsm")  # It is set back afterwards.

    def dlsm(*parts, stdin=""):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
            patch.setattr(logging.root, "handlers", [])  # The command logs only where nothing else does.
            return Result(main(words(*parts)), *capsys.readouterr())

    return dlsm
