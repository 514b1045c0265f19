#!/usr/bin/env bash
# Shakespeare and modern English.
source "$(dirname "$0")/../recipe.sh"

fit --prior-updates 2000 --updates 2000
transfer modern original
dlsm evaluate "$corpus" "$out/outputs"
