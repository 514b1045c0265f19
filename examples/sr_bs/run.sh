#!/usr/bin/env bash
# Serbian in Cyrillic and Bosnian in Latin script.
source "$(dirname "$0")/../recipe.sh"

fit --preset translate --prior-updates 600 --updates 800
generate srcyr bs
generate bs srcyr
dlsm evaluate "$corpus" "$out/outputs" "$out/lexicon" --metrics bleu1,bleu
