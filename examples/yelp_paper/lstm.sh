#!/usr/bin/env bash
# He et al.'s Table 1 with a narrow form of their network. It has no pointer, so it cannot settle on copying so easily.
source "$(dirname "$0")/../paper.sh"
check_row priors elbo unmt bt_nll

[ -d "$out/data" ] || dlsm prepare "$corpus" --out "$out/data" --tokenize none --vocab-size 5000
priors neg pos

common=(--arch dlsm_lstm --embed-dim 96 --hidden-dim 192 --pool-window 5 --dropout 0.1 --embed-range 0.2
  --bf16-products --kl-weight 0.05 --weight-decay 0.1 --lr 0.004)
model start "${common[@]}" --start-updates 2000 --max-update 2000 --total-num-update 8000 --save-interval-updates 500
[ "$row" = priors ] && exit
model "$row" "${common[@]}" --objective "$row" --finetune-from-model "$out/start/checkpoint_last.pt" --lr 0.003 \
  --anneal-updates 1000 --max-update 1000 --total-num-update 1000
generate neg pos
generate pos neg
