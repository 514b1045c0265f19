#!/usr/bin/env bash
# What the ELBO adds to a student's pairs at equal time; see docs/results.md. Run it again to resume.
#
#     ablations.sh CORPUS PAIRS OUT ROW
#
# The row `whole` comes first. `pairs` goes on from the end of its start with pairs alone, for as long as its ELBO took.
# CORPUS holds test.<domain> for two domains. Each row writes its rewrites of the test split to OUT/test/ROW.
set -euo pipefail
corpus=$1 pairs=$2 out=$3 row=$4
branch=446
case $row in
  whole) updates=480 flags="--save-interval-updates $branch --keep-interval-updates 3" ;;
  pairs)
    updates=680
    flags="--restore-file $(printf %q "$out"/whole.work/checkpoints/checkpoint_*_$branch.pt) --start-updates $updates"
    ;;
  *) echo "$0 has no row '$row'; choose whole or pairs" >&2; exit 2 ;;
esac
[ -e "$out/$row/model.json" ] || dlsm fit "$corpus" --pairs "$pairs" --out "$out/$row" --preset pretrained \
  --updates $updates --train-flags="--disable-validation $flags"

domains=$(python -c 'import json, sys; print(*json.load(sys.stdin)["domains"])' < "$out/$row/model.json")
read -r one other <<< "$domains"
rewrite() {
  [ -e "$out/test/$row/$1-$2" ] ||
    dlsm transfer "$out/$row" "$corpus/test.$1" --from "$1" --to "$2" --out "$out/test/$row/$1-$2"
}
mkdir -p "$out/test/$row"
rewrite "$one" "$other"
rewrite "$other" "$one"
