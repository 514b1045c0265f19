#!/usr/bin/env bash
# Formal and informal English.
source "$(dirname "$0")/../recipe.sh"

fit --minutes 45
transfer formal informal
dlsm evaluate "$corpus" "$out/outputs"
