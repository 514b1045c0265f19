#!/usr/bin/env bash
# Sentiment transfer on Yelp reviews.
source "$(dirname "$0")/../recipe.sh"

fit --preset pretrained --updates 700
transfer neg pos
dlsm evaluate "$corpus" "$out/outputs"
