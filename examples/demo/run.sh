#!/usr/bin/env bash
# King James English and modern English, learned from disjoint verses. Usage: run.sh OUT [flags of dlsm fit]
set -- "${1:?usage: $0 OUT [flags of dlsm fit]}/corpus" "$@"
source "$(dirname "$0")/../recipe.sh"

[ -d "$corpus" ] || python "$(dirname "$0")/make_corpus.py" "$corpus"
fit
for direction in archaic-modern modern-archaic; do
  printf '\n%s\n' "${direction/-/ to }"
  python -c 'import random, sys; print(*random.sample(list(sys.stdin), 8), sep="", end="")' \
    < "$corpus/test.${direction%-*}" > "$out/sample"
  dlsm transfer "$out/model" --to "${direction#*-}" "$out/sample" > "$out/outputs/$direction"
  paste -d '\n' "$out/sample" "$out/outputs/$direction" | sed 's/^/  /;n;s/^/> /'
done
