#!/usr/bin/env bash
# King James English and modern English, learned from disjoint verses. Usage: run.sh OUT [flags of dlsm fit]
set -- "${1:?usage: $0 OUT [flags of dlsm fit]}/corpus" "$@"
source "$(dirname "$0")/../recipe.sh"

# show COMMAND...: random held-out verses, each with the rewrite that COMMAND DOMAIN makes of it.
show() {
  for direction in archaic-modern modern-archaic; do
    printf '\n%s\n' "${direction/-/ to }"
    python -c 'import random, sys; print(*random.sample(list(sys.stdin), 6), sep="", end="")' \
      < "$corpus/test.${direction%-*}" > "$out/sample"
    "$@" "${direction#*-}" < "$out/sample" | paste -d '\n' "$out/sample" - | sed 's/^/  /;n;s/^/> /'
  done
}
student() {
  fairseq-interactive "$out/student" --path "$out/student/model.pt" --user-dir fairseq_dlsm \
    --task latent_style_transfer --buffer-size 6 --target-domain "$1" 2> "$out/interactive.log" | grep -a '^D-' | cut -f 3
}

[ -d "$corpus" ] || python "$(dirname "$0")/make_corpus.py" "$corpus"
fit
printf '\nThe language model, through dlsm transfer:\n'
show dlsm transfer "$out/model" --to

dlsm fit "$corpus" --out "$out/student" --preset pretrained --teacher "$out/model" --minutes 14
printf '\nIts student, through fairseq-interactive:\n'
show student
