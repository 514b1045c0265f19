#!/usr/bin/env bash
# Unsupervised English-German translation from an XLM start (Table 2 of He et al. 2020). See README.md.
# Run it again to go on after a stop.
set -euo pipefail

if (($# < 2)); then
  echo "usage: [XLM=FILE CODES=FILE] $0 CORPUS OUT [more flags for the last fairseq-train]" >&2
  exit 2
fi
corpus=$1 out=$2
shift 2

: "${XLM:=$corpus/mlm_ende_1024.pth}" "${CODES:=$corpus/codes_ende}"
: "${UPDATES:=100000}" "${WARMUP:=4000}" "${MAX_TOKENS:=2000}" "${SAVE_EVERY:=2000}" "${KL_WEIGHT:=0.01}"
: "${PRIOR_UPDATES:=50000}" "${PRIOR_DIM:=512}" "${BEAM:=5}" "${FP16:=1}"

for name in {train,valid,test}.{en,de} test.{en-de,de-en}.ref0; do
  if [[ ! -f $corpus/$name && ! ($name == train.* && -f $corpus/$name.gz) ]]; then
    echo "$0: $corpus has no $name; download.sh beside this script fetches the files" >&2
    exit 1
  fi
done

# fairseq trains on every visible GPU. Without one, its fp32 copy of the weights cannot be flat.
training=(--user-dir fairseq_dlsm --optimizer adam
  --adam-betas '(0.9, 0.98)' --lr-scheduler inverse_sqrt --warmup-updates "$WARMUP" --clip-norm 5
  --save-interval-updates "$SAVE_EVERY" --keep-interval-updates 1 --no-epoch-checkpoints)
[[ $FP16 == 0 ]] || training+=(--fp16 --fp16-no-flatten-grads --fp16-init-scale 8)

python "$(dirname "$0")/moses.py" "$corpus" "$out/tokenised"
if [[ ! -d $out/data ]]; then
  dlsm convert "$XLM" --codes "$CODES" --domains en,de --out "$out/start" > /dev/null
  dlsm prepare "$out/tokenised" --out "$out/data" --tokenize none --dictionary "$out/start/dict.txt" \
    --subwords fastbpe --subword-model "$out/start/codes"
fi

# train FOLDER FLAGS... skips a finished run: fairseq would make one more update each time that it is resumed.
train() {
  local folder=$1
  shift
  [[ -f $folder/flags.done && $(< "$folder/flags.done") == "$*" ]] && return
  fairseq-train "${training[@]}" --save-dir "$folder" "$@"
  printf '%s' "$*" > "$folder/flags.done"
}

for language in en de; do
  train "$out/priors/$language" "$out/data/$language" --task language_modeling --sample-break-mode eos \
    --arch lstm_lm --decoder-embed-dim "$PRIOR_DIM" --decoder-hidden-size "$PRIOR_DIM" \
    --decoder-out-embed-dim "$PRIOR_DIM" --share-decoder-input-output-embed \
    --lr 1e-3 --max-tokens $((2 * MAX_TOKENS)) --max-update "$PRIOR_UPDATES"
done

if [[ -f $corpus/valid.en-de.ref0 ]]; then : "${SELECT:=bleu}"; else : "${SELECT:=round_trip_bleu}"; fi
train "$out/model" "$out/data" --task latent_style_transfer --criterion elbo \
  --arch dlsm_transformer --finetune-from-model "$out/start/converted.pt" --dropout 0.1 --attention-dropout 0.1 \
  --priors "$out/priors/{domain}/checkpoint_best.pt" --kl-weight "$KL_WEIGHT" --strength 0 \
  --word-shuffle 3 --word-dropout 0.1 --word-blanking 0.1 --anneal-updates 100000 --alpha-floor 0.1 \
  --lr 1e-4 --max-tokens "$MAX_TOKENS" --max-update "$UPDATES" \
  --best-checkpoint-metric "$SELECT" --maximize-best-checkpoint-metric "$@"

mkdir -p "$out/outputs" "$out/generated"
for direction in en-de de-en; do
  fairseq-generate "$out/data" --user-dir fairseq_dlsm --task latent_style_transfer \
    --path "$out/model/checkpoint_best.pt" --source-domain "${direction%-*}" --target-domain "${direction#*-}" \
    --beam "$BEAM" --max-tokens "$MAX_TOKENS" --results-path "$out/generated/$direction"
  grep -a '^D-' "$out/generated/$direction/generate-test.txt" | cut -c 3- | sort -n | cut -f 3- \
    > "$out/generated/$direction/tokens"
  sacremoses --quiet --language "${direction#*-}" detokenize < "$out/generated/$direction/tokens" \
    > "$out/outputs/$direction"
  # XLM's score is that of Moses' multi-bleu.perl: on tokens, with case, and without smoothing.
  sacrebleu "$out/tokenised/test.$direction.ref0" --input "$out/generated/$direction/tokens" --format text \
    --tokenize none --force --smooth-method none | sed "s/^/$direction tokenised /" | tee "$out/xlm-bleu.$direction"
  sacrebleu "$corpus/test.$direction.ref0" --input "$out/outputs/$direction" --format text \
    | sed "s/^/$direction /" | tee "$out/bleu.$direction"
done
