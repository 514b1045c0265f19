#!/usr/bin/env bash
# run.sh in a few minutes: on the captions of ../en_de, from one layer of XLM-R. README.md has the figures to expect.
set -euo pipefail
if (($# < 2)); then
  echo "usage: [FP16=1] $0 CAPTIONS OUT [more flags for the last fairseq-train]" >&2
  exit 2
fi
captions=$1 out=$2 here=$(dirname "$0")
shift 2

if [[ ! -d $out/data ]]; then
  mkdir -p "$out/corpus"
  for name in {train,valid,test}.{en,de} test.{en-de,de-en}.ref0; do
    [[ $name == train.* ]] && last='$' || last=100
    sed -n "s/ &apos;/'/g; s/&quot;/\"/g; s/&amp;/\&/g; 1,${last}p" "$captions/$name" > "$out/corpus/$name"
  done
  python "$here/moses.py" "$out/corpus" "$out/tokenised"
  dlsm convert "${XLMR:-FacebookAI/xlm-roberta-base}" --domains en,de --trim "$out/tokenised" --words 3000 --layers 1 \
    --copy --out "$out/start" > /dev/null
  dlsm prepare "$out/tokenised" --out "$out/data" --tokenize none --dictionary "$out/start/dict.txt"
fi

export FP16=${FP16:-0} UPDATES=${UPDATES:-70} PRIOR_UPDATES=${PRIOR_UPDATES:-100}
export WARMUP=10 SAVE_EVERY=35 MAX_TOKENS=240 PRIOR_DIM=64 BEAM=2
"$here/run.sh" "$out/corpus" "$out" --lr 0.001 --dropout 0 --attention-dropout 0 --valid-sentences 50 \
  --word-shuffle 0 --word-dropout 0 --word-blanking 0.3 --start-updates 20 --anneal-updates 0 --alpha-floor 0 "$@"
