#!/usr/bin/env bash
# Formal and informal English.
source "$(dirname "$0")/../recipe.sh"

# With no fixed schedule, the length of training follows the corpus: GYAFC is 15 times as large as the public set.
fit --minutes 45
# On the public set's valid, the joint of accuracy and self-BLEU rises up to the top strength.
transfer formal informal --strength 1
dlsm evaluate "$corpus" "$out/outputs"
