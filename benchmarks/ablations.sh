#!/usr/bin/env bash
# What each part of the pretrained preset's training adds; see docs/results.md. Run it again to resume.
#
#     ablations.sh CORPUS OUT ROW [FLAGS OF dlsm fit]
#
# The row `whole` comes first. `start` and `no_kl` go on from the end of its start, for about as long as its ELBO took.
# CORPUS holds test.<domain>, with no further suffix, for two domains.
# The rows `pairs` and `pairs_alone` need --pairs FILE. Each row writes its rewrites of the test split to OUT/test/ROW.
set -euo pipefail
corpus=$1 out=$2 row=$3
branch=270 text=("$corpus")
onwards="--restore-file $(printf %q "$out"/whole.work/checkpoints/checkpoint_*_$branch.pt) --disable-validation"
case $row in
  whole) updates=300 flags="--save-interval-updates $branch --validate-interval-updates 300 --keep-interval-updates 2" ;;
  start) updates=550 flags="$onwards --start-updates 550" ;;
  no_kl) updates=360 flags="$onwards --start-updates $branch --kl-weight 0" ;;
  pairs) updates=300 flags="--save-interval-updates 300 --validate-interval-updates 300" ;;
  pairs_alone) updates=700 flags=--disable-validation text=() ;;
  *) echo "$0 has no row '$row'; choose whole, start, no_kl, pairs or pairs_alone" >&2; exit 2 ;;
esac
if [[ $row = pairs* && "${*:4}" != *--pairs* ]]; then
  echo "the row '$row' needs --pairs FILE" >&2; exit 2
fi
[ -e "$out/$row/model.json" ] ||
  dlsm fit "${text[@]}" --out "$out/$row" --preset pretrained --updates $updates --train-flags="$flags" "${@:4}"

domains=$(python -c 'import json, sys; print(*json.load(sys.stdin)["domains"])' < "$out/$row/model.json")
read -r one other <<< "$domains"
rewrite() {
  [ -e "$out/test/$row/$1-$2" ] || dlsm transfer "$out/$row" "$corpus/test.$1" --from "$1" --to "$2" \
    --strength 0.5 --min-confidence 0.4 --out "$out/test/$row/$1-$2"
}
mkdir -p "$out/test/$row"
rewrite "$one" "$other"
rewrite "$other" "$one"
