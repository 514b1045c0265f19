#!/usr/bin/env bash
# Sentiment transfer on Yelp by He et al.'s objective and start, and the other rows of their Tables 1, 4 and 5.
source "$(dirname "$0")/../paper.sh"
check_row priors elbo unmt bt_nll sample gumbel reinforce

[ -d "$out/data" ] || dlsm prepare "$corpus" --out "$out/data" --tokenize none --vocab-size 5000
priors neg pos
[ "$row" = priors ] && exit

updates=3000 branch=2500
common=(--arch dlsm_light --kl-weight 0.05 --start-updates 1000 --anneal-updates 2000 --lr 0.004
  --max-update $updates --total-num-update $updates)

case $row in
  elbo) model elbo "${common[@]}" ;;
  unmt | bt_nll) model "$row" "${common[@]}" --objective "$row" ;;
  sample) branch_off; model sample "${common[@]}" --latent sample ;;
  gumbel | reinforce) branch_off; model "$row" "${common[@]}" --reconstruction-gradient "$row" ;;
esac
generate neg pos
generate pos neg
