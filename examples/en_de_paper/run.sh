#!/usr/bin/env bash
# English and German captions from XLM-R's first layers, by He et al.'s objective beside UNMT, with no lexicon.
source "$(dirname "$0")/../paper.sh"
check_row priors elbo unmt

if [ ! -d "$out/data" ]; then
  # The two sides of valid are parallel. As references, they let validation log BLEU; they choose nothing.
  mkdir -p "$out/corpus"
  cp -f "$corpus"/{train,valid,test}.{en,de} "$out/corpus"
  cp -f "$corpus/valid.de" "$out/corpus/valid.en-de.ref0"
  cp -f "$corpus/valid.en" "$out/corpus/valid.de-en.ref0"
  dlsm convert "${XLMR:-FacebookAI/xlm-roberta-base}" --domains en,de --trim "$out/corpus" --words 3000 \
    --layers 1 --copy --out "$out/converted" > /dev/null
  dlsm prepare "$out/corpus" --out "$out/data" --tokenize none --dictionary "$out/converted/dict.txt"
fi
PRIOR_UPDATES=${PRIOR_UPDATES:-450} priors en de

# Shuffled words would undo the attention that --copy has set, so the noise leaves the order alone.
common=(--arch dlsm_transformer --adam-betas '(0.9, 0.98)' --batch-size 16 --word-shuffle 0 --valid-round-trip
  --valid-sentences 150 --batch-size-valid 32 --keep-interval-updates 1 --log-interval 20)

# The start denoises, and then back-translates. A KL would make the latents forget their source while they are poor.
model start "${common[@]}" --finetune-from-model "$out/converted/converted.pt" --objective unmt --dropout 0 \
  --word-dropout 0 --word-blanking 0.3 --start-updates 20 --anneal-updates 0 --lr 0.0005 --end-learning-rate 0.0005 \
  --warmup-updates 5 --max-update 80 --total-num-update 80 --save-interval-updates 20
[ "$row" = priors ] && exit

updates=480
model "$row" "${common[@]}" --finetune-from-model "$out/start/checkpoint_last.pt" --objective "$row" --kl-weight 0.08 \
  --word-dropout 0.05 --word-blanking 0.25 --anneal-updates $updates --lr 0.0006 --warmup-updates 20 \
  --max-update $updates --total-num-update $updates --save-interval-updates 60
generate en de
generate de en
