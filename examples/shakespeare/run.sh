#!/usr/bin/env bash
# Shakespeare and modern English.
source "$(dirname "$0")/../recipe.sh"

fit --prior-updates 1800 --updates 1500
transfer modern original
dlsm evaluate "$corpus" "$out/outputs"
