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

updates=3000
common=(--hidden-dim 128 --pool-window 1 --kl-weight 0.03 --anneal-updates 2000 "${noise[@]}" --batch-size 128
  --lr 0.004 --max-update $updates --total-num-update $updates --save-interval-updates 250 --keep-interval-updates 1)

case $row in
  elbo) model elbo "${common[@]}" ;;
  unmt) model unmt "${common[@]}" --objective unmt ;;
  untied) model untied "${common[@]}" --untie-directions ;;
esac
generate cipher plain
