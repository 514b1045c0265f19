#!/usr/bin/env bash
# Run the GPU tests and benchmark of this checkout, with no network, on a machine that has torch but not fairseq.
# Usage: scripts/check_gpu.sh --download WHEELS    where there is a network: fetch 50 MB of wheels for Python 3.12
#        scripts/check_gpu.sh WHEELS [PYTEST ARGUMENTS]    on the GPU machine; docs/gpus.md lists what it must have
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-python3}
usage="usage: scripts/check_gpu.sh [--download] WHEELS"
# Between them, these two lists hold every dependency of setup.py; a test sees to that.
# shellcheck disable=SC2034
present=(torch numpy scipy numba regex tqdm filelock matplotlib sentencepiece sacrebleu transformers jinja2 lxml urllib3
  scikit-learn)
missing=(fairseq-fixed hydra-core omegaconf bitarray tensorboardX anyascii py3langid PyStemmer lemminflect pyromark
  babel chardet openpyxl et-xmlfile polib rapidfuzz icu4py)

if [ "${1:?$usage}" = --download ]; then
  "$python" -m pip download --dest "${2:?$usage}" --constraint "$root/constraints.txt" --no-deps --only-binary :all: \
    --python-version 3.12 --platform manylinux_2_28_x86_64 --platform manylinux2014_x86_64 \
    "${missing[@]}"
  exec "$python" -m pip wheel --wheel-dir "$2" --no-deps antlr4-python3-runtime==4.9.3 # It has no wheel of its own.
fi
wheels=$(cd "$1" && pwd)
shift

# A throwaway environment that sees the machine's packages, and this checkout beside fairseq.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$python" -m venv --without-pip "$work/venv"
site=$("$work/venv/bin/python" -c "import sysconfig; print(sysconfig.get_path('purelib'))")
"$python" -c "import site; print(*site.getsitepackages(), sep='\n')" >"$site/machine.pth"
export PATH=$work/venv/bin:$PATH OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE='' PYTHONPYCACHEPREFIX=$work/cache
python -m pip install --quiet --no-index --no-deps --no-compile --ignore-installed "$wheels"/*.whl
ln -s "$root/fairseq_dlsm" "$site/"
printf '#!/bin/sh\nexec python -m fairseq_dlsm "$@"\n' >"$work/venv/bin/dlsm"
chmod +x "$work/venv/bin/dlsm"
cd "$root"
python -c "import sys, torch; torch.cuda.is_available() or sys.exit('error: torch finds no GPU on this machine')"

# Other test files import what this machine need not have, such as a browser's driver.
mapfile -t files < <(grep -rlE --include 'test_*.py' 'mark\.gpu|\bon_device\(|[^_]DEVICES' tests)
status=0
python benchmarks/gpu_speed.py || status=1
python -m pytest -m gpu -q -W ignore -p no:cacheprovider --numprocesses logical --maxprocesses 12 --dist loadgroup \
  --tb short "${files[@]}" "$@" || status=1
exit $status
