#!/usr/bin/env bash
# What each part of the pretrained preset's training adds; see docs/results.md. Run it again to resume.
#
#     ablations.sh CORPUS OUT ROW [FLAGS OF dlsm fit]
#
# The row `whole` comes first. `start` and `no_kl` go on from the end of its start, for about as long as its ELBO took.
set -euo pipefail
corpus=$1 out=$2 row=$3
branch=270
onwards="--restore-file $(printf %q "$out"/whole/work/checkpoints/checkpoint_*_$branch.pt) --disable-validation"
case $row in
  whole) updates=300 flags="--save-interval-updates $branch --validate-interval-updates 300 --keep-interval-updates 2" ;;
  start) updates=550 flags="$onwards --start-updates 550" ;;
  no_kl) updates=360 flags="$onwards --start-updates $branch --kl-weight 0" ;;
  *) echo "$0 has no row '$row'; choose whole, start or no_kl" >&2; exit 2 ;;
esac
dlsm fit "$corpus" --out "$out/$row" --preset pretrained --updates $updates --train-flags="$flags" "${@:4}"
