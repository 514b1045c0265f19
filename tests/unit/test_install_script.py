"""scripts/install.sh, with a stand-in for Python that installs nothing."""

import ast
import os
import re
import subprocess
from pathlib import Path

import pytest
from packaging.requirements import Requirement

SCRIPT = Path(__file__).parents[2] / "scripts/install.sh"
PYTHON = """#!/bin/sh
case "$1 $2 $3" in
  --version*) echo "Python 3.$MINOR.0" ;;
  "-I -c"*) echo "$HEADERS" ;;
  -c*) [ "$MINOR" = 11 ] ;;
  "-m venv"*) mkdir -p "$3/bin" && cp "$0" "$3/bin/python" ;;
  "-m pip install") echo "$*"; exit "$PIP_STATUS" ;;
esac
"""


@pytest.fixture
def install(tmp_path):
    (tmp_path / "python").write_text(PYTHON)
    (tmp_path / "python").chmod(0o755)
    (tmp_path / "uname").write_text('#!/bin/sh\n[ "$1" = -s ] && echo "${MACHINE% *}" || echo "$MACHINE"\n')
    (tmp_path / "uname").chmod(0o755)
    (tmp_path / "Python.h").touch()

    def install(*flags, minor=11, pip_status=0, **changes):
        settings = {"PYTHON": str(tmp_path / "python"), "MINOR": str(minor), "PIP_STATUS": str(pip_status)}
        settings |= {"PATH": f"{tmp_path}:{os.environ['PATH']}", "MACHINE": "Linux x86_64", "HEADERS": str(tmp_path)}
        settings |= {"CXX": "true", **changes}
        options = {"capture_output": True, "text": True, "stdin": subprocess.DEVNULL}
        return subprocess.run([SCRIPT, *flags, tmp_path / "my env"], env=os.environ | settings, **options)

    return install


def test_another_python_is_refused_before_anything_is_made(install, tmp_path):
    result = install(minor=10)
    assert result.returncode == 1 and "needs Python 3.11 or 3.12" in result.stderr and "3.10.0" in result.stderr
    assert not (tmp_path / "my env").exists()


@pytest.mark.parametrize(
    "lack, message",
    [
        ({"MACHINE": "Darwin x86_64"}, "Intel Mac"),
        ({"MACHINE": "MINGW64_NT-10.0 x86_64"}, "WSL"),
        ({"CXX": "false"}, "C++20"),
        ({"HEADERS": "nowhere"}, "python3-dev"),
    ],
)
def test_a_machine_that_cannot_work_is_told_so_before_any_download(install, tmp_path, lack, message):
    result = install(**lack)
    assert result.returncode == 1 and message in result.stderr and not (tmp_path / "my env").exists()


def test_torch_comes_without_cuda_only_on_request_and_on_linux(install):
    assert install("--cpu").stdout.splitlines()[0].endswith("/whl/cpu --no-deps torch")
    assert "/whl/cpu" not in install().stdout + install("--cpu", MACHINE="Darwin arm64").stdout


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


def test_the_gpu_check_knows_of_every_dependency():
    lists = re.findall(r"^(?:present|missing)=\((.*?)\)", SCRIPT.with_name("check_gpu.sh").read_text(), re.M | re.S)
    setup = ast.parse((SCRIPT.parents[1] / "setup.py").read_text())
    (needs,) = [node.value for node in ast.walk(setup) if getattr(node, "arg", "") == "install_requires"]
    requirements = map(Requirement, ast.literal_eval(needs))
    names = {one.name for one in requirements if not one.marker or one.marker.evaluate({"python_version": "3.12"})}
    assert not names - set(" ".join(lists).split()), "add them to a list in scripts/check_gpu.sh"
