#!/usr/bin/env bash
# Serbian in Cyrillic and Bosnian in Latin script.
source "$(dirname "$0")/../recipe.sh"

# The languages share their word order. On valid, noise only adds errors, and a wider beam gains nothing.
fit --preset translate --prior-updates 600 --updates 800 --train-flags='--word-shuffle 0 --word-dropout 0 --strength 0.3'
generate srcyr bs --beam 1
generate bs srcyr --beam 1
dlsm evaluate "$corpus" "$out/outputs" "$out/lexicon" --metrics bleu1,bleu
