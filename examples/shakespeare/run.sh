#!/usr/bin/env bash
# Shakespeare and modern English.
source "$(dirname "$0")/../recipe.sh"

fit --preset pretrained --updates 1000
transfer modern original
dlsm evaluate "$corpus" "$out/outputs"
