#!/usr/bin/env bash
# Word-substitution decipherment. Spelling would give the cipher away, so it is not looked at.
source "$(dirname "$0")/../recipe.sh"

fit --preset translate --no-spelling --tokenize none --prior-updates 600 --updates 600
generate cipher plain
generate plain cipher
dlsm evaluate "$corpus" "$out/outputs" "$out/lexicon" --metrics bleu
