#!/usr/bin/env bash
# King James English and modern English, learned from disjoint verses. Usage: run.sh OUT [flags of dlsm fit]
set -- "${1:?usage: $0 OUT [flags of dlsm fit]}/corpus" "$@"
source "$(dirname "$0")/../recipe.sh"

[ -d "$corpus" ] || python "$(dirname "$0")/make_corpus.py" "$corpus"
fit --prior-updates 600 --updates 1400 --train-flags='--strength 0'
transfer archaic modern
for direction in archaic-modern modern-archaic; do
  printf '\n%s\n' "${direction/-/ to }"
  paste -d '\n' "$corpus/test.${direction%-*}" "$out/outputs/$direction" | sed -n '1,10{s/^/  /p;n;s/^/> /p;}'
done
echo
dlsm evaluate "$corpus" "$out/outputs" --metrics bleu,self_bleu,unchanged
