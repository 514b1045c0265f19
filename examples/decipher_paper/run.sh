#!/usr/bin/env bash
# Decipherment from denoising and the priors alone, as in He et al., beside UNMT and untied directions (section 5.3).
source "$(dirname "$0")/../paper.sh"
check_row priors elbo unmt untied

if [ ! -d "$out/data" ]; then
  # The two sides of valid are parallel. As a reference, the plain one lets validation log BLEU.
  mkdir -p "$out/corpus"
  cp -f "$corpus"/{train,valid,test}.{cipher,plain} "$out/corpus"
  cp -f "$corpus/valid.plain" "$out/corpus/valid.cipher-plain.ref0"
  dlsm prepare "$out/corpus" --out "$out/data" --tokenize none --vocab-size 2000
fi
priors cipher plain

# Denoising gives a word and its cipher like vectors, as far as chance does not part them. So the vectors start small,
# the batches are large and the weights decay. Back-translation then mends few of the mistakes that are left.
common=(--arch dlsm_lstm --embed-dim 64 --hidden-dim 128 --pool-window 1 --dropout 0.1 --embed-range 0.02
  --bf16-products --kl-weight 0.03 --weight-decay 0.3)
start=start
[ "$row" = untied ] && start=untied_start common+=(--untie-directions)
model $start "${common[@]}" --start-updates 5500 --batch-size 192 --lr 0.007 --end-learning-rate 0.0005 \
  --warmup-updates 400 --max-update 5500 --total-num-update 5500 --save-interval-updates 500
[ "$row" = priors ] && exit

# At a low rate the network would go on copying.
common+=(--finetune-from-model "$out/$start/checkpoint_last.pt" --lr 0.004 --weight-decay 0.1
  --anneal-updates 1000 --max-update 1000 --total-num-update 1000 --save-interval-updates 125)
case $row in
  elbo | untied) model "$row" "${common[@]}" ;;
  unmt) model unmt "${common[@]}" --objective unmt ;;
esac
generate cipher plain
