#!/usr/bin/env bash
# Word-substitution decipherment. Spelling would give the cipher away, so it is not looked at.
source "$(dirname "$0")/../recipe.sh"

# A cipher keeps the order and the number of words. On valid, noise and guidance only add errors.
fit --preset translate --no-spelling --tokenize none --prior-updates 600 --updates 600 \
  --train-flags='--word-shuffle 0 --word-dropout 0 --strength 0'
generate cipher plain
generate plain cipher
dlsm evaluate "$corpus" "$out/outputs" "$out/lexicon" --metrics bleu
