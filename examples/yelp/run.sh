#!/usr/bin/env bash
# Sentiment transfer on Yelp reviews.
source "$(dirname "$0")/../recipe.sh"

# The weights of guidance were tuned on valid at this strength. The wider beam gains there too.
fit --prior-updates 8000 --updates 4500 --train-flags='--strength 0.5'
transfer neg pos --beam 12
dlsm evaluate "$corpus" "$out/outputs"
