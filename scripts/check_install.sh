#!/usr/bin/env bash
# Prove that a plain `pip install` of a wheel and of a git URL gives a working product, outside the checkout.
# Only torch is pinned, so a new release of another dependency that breaks the product shows here.
# The git URL gives the last commit, not the working tree. With --cpu, torch comes without CUDA.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH PYTHONDONTWRITEBYTECODE

mkdir source
git -C "$root" ls-files -z --cached --others --exclude-standard | tar -C "$root" --null -T - -cf - | tar -C source -xf -
python -m pip wheel --quiet --no-deps --no-build-isolation --wheel-dir wheel ./source
python -m venv env
export PATH=$scratch/env/bin:$PATH
torch=$(grep '^torch==' "$root/constraints.txt")
if [ "${1:-}" = --cpu ] && [ "$(uname -s)" = Linux ]; then
  pip install --quiet --no-compile --no-deps --index-url https://download.pytorch.org/whl/cpu "$torch"
fi

for source in wheel/*.whl "git+file://$root"; do
  echo "== $source"
  env -u CUDA_HOME pip install --quiet --no-compile "$torch" "$source"
  if [[ $source == *.whl ]]; then # Pages, tables and weights are left out of a wheel unless setup.py names them.
    diff --recursive --exclude __pycache__ source/fairseq_dlsm env/lib/python3*/site-packages/fairseq_dlsm
    rm -rf source
  fi
  rm -rf model model.work
  dlsm fit --domain casual="$root/examples/tutorial/casual.txt" --domain formal="$root/examples/tutorial/formal.txt" \
    --out model --preset light --updates 100 --prior-updates 40
  echo "The talk was awesome." | dlsm transfer model --to formal | grep -Fx 'The talk was excellent.'
  echo "The talk was awesome." | fairseq-interactive model --path model/model.pt --user-dir fairseq_dlsm \
    --task latent_style_transfer --target-domain formal | grep -E '^D-0.*The talk was excellent\.$'
  pip uninstall --quiet --yes fairseq_dlsm
done
echo "Both installs work."
