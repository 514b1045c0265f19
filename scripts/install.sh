#!/usr/bin/env bash
# Make a virtual environment and install this package into it, at the tested versions.
# Usage: scripts/install.sh VENV [PIP ARGUMENTS]    (default: this checkout)
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
venv=${1:?usage: scripts/install.sh VENV [PIP ARGUMENTS]}
shift
[ $# -gt 0 ] || set -- "$root"
[ -x "$venv/bin/python" ] || "${PYTHON:-python3}" -m venv "$venv"
install=("$venv/bin/python" -m pip install --constraint "$root/constraints.txt")

# fairseq and fastBPE import torch and Cython while they build. An isolated build would download a second torch.
"${install[@]}" --upgrade pip setuptools wheel cython numpy torch
# fairseq's source package lacks the CUDA files that it looks for when CUDA_HOME is set. Text tasks don't need them.
env -u CUDA_HOME CFLAGS="-O1 -g0" CXXFLAGS="-O1 -g0" "${install[@]}" --no-build-isolation "$@"

# fairseq looks for `--user-dir fairseq_dlsm` beside itself, where an editable install leaves nothing.
"$venv/bin/python" -I - <<'PYTHON'
import sysconfig
from pathlib import Path

import fairseq_dlsm

link = Path(sysconfig.get_path("purelib"), "fairseq_dlsm")
if not link.exists():
    link.unlink(missing_ok=True)
    link.symlink_to(Path(fairseq_dlsm.__file__).parent)
PYTHON
