#!/usr/bin/env bash
# Make a virtual environment and install this package into it, at the tested versions.
# Usage: scripts/install.sh [--cpu] VENV [PIP ARGUMENTS]    (default: this checkout)
# With --cpu, torch comes without CUDA, which saves about 3 GB of downloads on Linux.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
torch_index=()
if [ "${1:-}" = --cpu ]; then
  [ "$(uname -s)" != Linux ] || torch_index=(--index-url https://download.pytorch.org/whl/cpu)
  shift
fi
venv=${1:?usage: scripts/install.sh [--cpu] VENV [PIP ARGUMENTS]}
shift
[ $# -gt 0 ] || set -- "$root"

fail() {
  echo "error: $*" >&2
  exit 1
}
# The tested numpy needs Python 3.11, and the fairseq fork is made for 3.11 and 3.12.
is_supported() { "$1" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 12))' 2>/dev/null; }

case $(uname -sm) in
  "Darwin x86_64") fail "torch 2.6 and later have no build for an Intel Mac, or for a terminal under Rosetta; use Linux" ;;
  MINGW* | MSYS* | CYGWIN*) fail "fairseq_dlsm does not run on Windows; use Linux, for example under WSL" ;;
esac

# fairseq and fastBPE are compiled, which pip would find out only after it has downloaded torch.
check_compiler() {
  local compiler=${CXX:-c++} headers
  headers=$("$1" -I -c 'import sysconfig; print(sysconfig.get_path("include"))')
  $compiler -std=c++20 -fsyntax-only -x c++ - <<< '#include <concepts>' 2>/dev/null \
    || fail "this install needs a compiler for C++20, such as g++ 10 or later; on Debian or Ubuntu, install g++"
  [ -f "$headers/Python.h" ] \
    || fail "this install needs Python's headers in $headers; on Debian or Ubuntu, install python3-dev"
}

# The mark stays in an environment that this script began until all is installed. Only such a one is ever removed.
mark=$venv/unfinished-install
if [ -e "$mark" ] || [ -z "$(ls -A "$venv" 2>/dev/null)" ]; then
  for python in "${PYTHON:-python3}" "${PYTHON:-python3.11}" "${PYTHON:-python3.12}" ""; do
    [ -n "$python" ] || fail "this install needs Python 3.11 or 3.12, and ${PYTHON:-python3} is" \
      "$("${PYTHON:-python3}" --version 2>&1 || true); name one, as in: PYTHON=python3.11 make install"
    if is_supported "$python"; then break; fi
  done
  check_compiler "$python"
  mkdir -p "$venv"
  touch "$mark"
  find "$venv/" -mindepth 1 -maxdepth 1 ! -name "${mark##*/}" -exec rm -rf {} +
  "$python" -m venv "$venv" || fail "$python cannot make an environment; on Debian or Ubuntu, install python3-venv"
elif ! is_supported "$venv/bin/python" || ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
  fail "$venv is no working environment of Python 3.11 or 3.12 with pip; remove it, or name another folder"
fi
install=("$venv/bin/python" -m pip install --constraint "$root/constraints.txt")

[ ${#torch_index[@]} = 0 ] || "${install[@]}" "${torch_index[@]}" --no-deps torch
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
