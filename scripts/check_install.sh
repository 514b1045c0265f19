#!/usr/bin/env bash
# Prove that a wheel and a git URL each install a working product, in a new environment outside the checkout.
# The git URL gives the last commit, not the working tree.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

mkdir source
git -C "$root" ls-files -z --cached --others --exclude-standard | tar -C "$root" --null -T - -cf - | tar -C source -xf -
python -m pip wheel --quiet --no-deps --no-build-isolation --wheel-dir wheel ./source
rm -rf source
for dish in soup pizza bread salad coffee; do
  for verb in was is seemed looked; do
    printf 'The %s %s %s.\n' "$dish" "$verb" great "$dish" "$verb" lovely >> glad.txt
    printf 'The %s %s %s.\n' "$dish" "$verb" awful "$dish" "$verb" stale >> sad.txt
  done
done

for source in wheel/*.whl "git+file://$root"; do
  echo "== $source"
  [ ! -d env ] || env/bin/pip uninstall --quiet --yes fairseq_dlsm
  "$root/scripts/install.sh" env --quiet "$source"
  rm -rf model
  env/bin/dlsm fit --domain glad=glad.txt --domain sad=sad.txt --out model --updates 60 --prior-updates 60
  echo "The soup was awful." | env/bin/dlsm transfer model --to glad | grep -E '^The soup was (great|lovely)\.$'
  echo "The soup was awful." | env/bin/fairseq-interactive model --path model/model.pt --user-dir fairseq_dlsm \
    --task latent_style_transfer --target-domain glad | grep -E '^D-0.*The soup was (great|lovely)\.$'
done
echo "Both installs work."
