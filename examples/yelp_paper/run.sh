#!/usr/bin/env bash
# Sentiment transfer on Yelp by He et al.'s objective and start, and the other rows of their Tables 1, 4 and 5.
source "$(dirname "$0")/../paper.sh"
check_row priors elbo unmt bt_nll sample gumbel reinforce

[ -d "$out/data" ] || dlsm prepare "$corpus" --out "$out/data" --tokenize none --vocab-size 5000
priors neg pos
[ "$row" = priors ] && exit

updates=3000 branch=2000
common=(--hidden-dim 256 --pool-window 5 --kl-weight 0.05 --anneal-updates 2000 --batch-size 128 --lr 0.003
  --max-update $updates --total-num-update $updates --save-interval-updates 250
  --best-checkpoint-metric joint --maximize-best-checkpoint-metric)

# The estimators go on from one checkpoint of the ELBO's run.
if [[ $row =~ sample|gumbel|reinforce && ! -e $out/$row/checkpoint_last.pt ]]; then
  compgen -G "$out/elbo/checkpoint_*_$branch.pt" > /dev/null || model elbo "${common[@]}"
  mkdir -p "$out/$row"
  cp "$out"/elbo/checkpoint_*_$branch.pt "$out/$row/checkpoint_last.pt"
fi

case $row in
  elbo) model elbo "${common[@]}" ;;
  unmt | bt_nll) model "$row" "${common[@]}" --objective "$row" ;;
  sample) model sample "${common[@]}" --latent sample ;;
  gumbel | reinforce) model "$row" "${common[@]}" --reconstruction-gradient "$row" ;;
esac
generate neg pos &
generate pos neg
wait $!
