"""scripts/install.sh, with a stand-in for Python that installs nothing."""

import os
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts/install.sh"
PYTHON = """#!/bin/sh
case "$1 $2 $3" in
  --version*) echo "Python 3.$MINOR.0" ;;
  -c*) [ "$MINOR" = 11 ] ;;
  "-m venv"*) mkdir -p "$3/bin" && cp "$0" "$3/bin/python" ;;
  "-m pip install") exit "$PIP_STATUS" ;;
esac
"""


@pytest.fixture
def install(tmp_path):
    (tmp_path / "python").write_text(PYTHON)
    (tmp_path / "python").chmod(0o755)

    def install(minor=11, pip_status=0):
        settings = {"PYTHON": str(tmp_path / "python"), "MINOR": str(minor), "PIP_STATUS": str(pip_status)}
        options = {"capture_output": True, "text": True, "stdin": subprocess.DEVNULL}
        return subprocess.run([SCRIPT, tmp_path / "my env"], env=os.environ | settings, **options)

    return install


def test_another_python_is_refused_before_anything_is_made(install, tmp_path):
    result = install(minor=10)
    assert result.returncode == 1 and "needs Python 3.11 or 3.12" in result.stderr and "3.10.0" in result.stderr
    assert not (tmp_path / "my env").exists()


def test_a_half_made_environment_is_made_anew_and_a_finished_one_is_kept(install, tmp_path):
    leftover = tmp_path / "my env/leftover"
    assert install(pip_status=1).returncode == 1
    leftover.touch()
    assert install().returncode == 0 and not leftover.exists()
    leftover.touch()
    assert install(pip_status=1).returncode == 1 and install().returncode == 0 and leftover.exists()


def test_a_folder_that_the_script_did_not_make_is_left_alone(install, tmp_path):
    (tmp_path / "my env").mkdir()
    (tmp_path / "my env/notes.txt").touch()
    assert "is no working environment" in install().stderr
    assert os.listdir(tmp_path / "my env") == ["notes.txt"]
