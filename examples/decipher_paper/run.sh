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
[ "$row" = priors ] && exit

# Denoising gives a word and its cipher like vectors, as far as chance does not part them. So the vectors start small,
# the batches are large and the weights decay. Back-translation then mends few of the mistakes that are left.
updates=3500 branch=3000
common=(--arch dlsm_lstm --embed-dim 64 --hidden-dim 128 --pool-window 1 --dropout 0.1 --embed-range 0.05
  --bf16-products --kl-weight 0.03 --start-updates $branch --anneal-updates 2000 --batch-size 192 --lr 0.007
  --end-learning-rate 0.0007 --weight-decay 0.1 --max-update $updates --total-num-update $updates)

case $row in
  elbo) model elbo "${common[@]}" ;;
  unmt) branch_off; model unmt "${common[@]}" --objective unmt ;;
  untied) model untied "${common[@]}" --untie-directions ;;
esac
generate cipher plain
