#!/usr/bin/env bash
# Unsupervised translation between English and German image captions.
source "$(dirname "$0")/../recipe.sh"

fit --preset translate --prior-updates 1000 --updates 2000
generate en de
generate de en
dlsm evaluate "$corpus" "$out/outputs" "$out/lexicon" --metrics bleu
