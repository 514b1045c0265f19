#!/usr/bin/env bash
# Formal and informal English. GYAFC is 15 times as large as the public set: give it more --updates.
source "$(dirname "$0")/../recipe.sh"

fit --preset pretrained --updates 400
transfer formal informal
dlsm evaluate "$corpus" "$out/outputs"
