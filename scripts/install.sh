#!/usr/bin/env bash
# Make a virtual environment and install this package into it, at the tested versions.
# Usage: scripts/install.sh VENV [PIP ARGUMENTS]    (default: this checkout)
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
venv=${1:?usage: scripts/install.sh VENV [PIP ARGUMENTS]}
shift
[ $# -gt 0 ] || set -- "$root"

fail() {
  echo "error: $*" >&2
  exit 1
}
# The tested numpy needs Python 3.11, and the fairseq fork is made for 3.11 and 3.12.
is_supported() { "$1" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 12))' 2>/dev/null; }

# The mark stays in an environment that this script began until all is installed. Only such a one is ever removed.
mark=$venv/unfinished-install
if [ -e "$mark" ] || [ -z "$(ls -A "$venv" 2>/dev/null)" ]; then
  for python in "${PYTHON:-python3}" "${PYTHON:-python3.11}" "${PYTHON:-python3.12}" ""; do
    [ -n "$python" ] || fail "this install needs Python 3.11 or 3.12, and ${PYTHON:-python3} is" \
      "$("${PYTHON:-python3}" --version 2>&1 || true); name one, as in: PYTHON=python3.11 make install"
    if is_supported "$python"; then break; fi
  done
  mkdir -p "$venv"
  touch "$mark"
  find "$venv/" -mindepth 1 -maxdepth 1 ! -name "${mark##*/}" -exec rm -rf {} +
  "$python" -m venv "$venv" || fail "$python cannot make an environment; on Debian or Ubuntu, install python3-venv"
elif ! is_supported "$venv/bin/python" || ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
  fail "$venv is no working environment of Python 3.11 or 3.12 with pip; remove it, or name another folder"
fi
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
rm -f "$mark"
