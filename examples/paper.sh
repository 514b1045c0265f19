# What the recipes of the paper's own method share. One is run as `run.sh CORPUS OUT [ROW [FLAGS OF fairseq-train]]`,
# and resumes when run again. The row `priors` also trains any shared start; once it is done, rows may run side by side.
set -euo pipefail
if [ $# -lt 2 ]; then
  echo "usage: $0 CORPUS OUT [ROW [flags of fairseq-train]]" >&2
  exit 2
fi
corpus=$1 out=$2 row=${3:-elbo}
user_flags=("${@:4}")
export MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=1073741824 # As in fairseq_dlsm/backbones/allocator.py.
noise=(--word-shuffle 3 --word-dropout 0.1 --word-blanking 0.2)

# logged FILE COMMAND...
logged() {
  mkdir -p "$(dirname "$1")"
  "${@:2}" >> "$1" 2>&1 || { tail -n 5 "$1" >&2; return 1; }
}

# train FOLDER DATA FLAGS...
train() {
  [ -e "$1/done" ] && return
  echo "training $1" >&2
  logged "$1/train.log" fairseq-train "$2" --user-dir fairseq_dlsm --save-dir "$1" --optimizer dlsm_adam --clip-norm 5 \
    --lr-scheduler polynomial_decay --warmup-updates 50 --no-epoch-checkpoints --save-interval 100000 \
    --validate-interval 100000 --distributed-world-size 1 --num-workers 0 --log-format json --log-interval 50 \
    "${@:3}" ${user_flags[@]+"${user_flags[@]}"}
  touch "$1/done"
}

# priors DOMAIN...: a language model of each, trained on that domain alone.
priors() {
  local user_flags=() updates=${PRIOR_UPDATES:-1000} domain
  for domain; do
    train "$out/priors/$domain" "$out/data/$domain" --task language_modeling --sample-break-mode eos --arch lstm_lm \
      --decoder-embed-dim 128 --decoder-hidden-size 256 --decoder-out-embed-dim 128 --share-decoder-input-output-embed \
      --dropout 0.1 --lr 0.008 --max-tokens 1000 --max-update "$updates" --total-num-update "$updates" \
      --no-save-optimizer-state
  done
}

# model ROW FLAGS...
model() {
  train "$out/$1" "$out/data" --task latent_style_transfer --criterion elbo --kl-estimator stepwise "${noise[@]}" \
    --priors "$out/priors/{domain}/checkpoint_last.pt" --strength 0 --batch-size 64 --save-interval-updates 250 \
    --valid-sentences 300 --batch-size-valid 512 "${@:2}"
}

# branch_off: let the row go on from update $branch of the row `elbo`, which is trained first if need be.
branch_off() {
  [ -e "$out/$row/checkpoint_last.pt" ] && return
  model elbo "${common[@]}"
  mkdir -p "$out/$row"
  cp "$out"/elbo/checkpoint_*_"$branch".pt "$out/$row/checkpoint_last.pt"
}

# generate FROM TO: the test set, by greedy search.
generate() {
  local log=$out/$row/generate.$1-$2.log
  rm -f "$log"
  logged "$log" fairseq-generate "$out/data" --user-dir fairseq_dlsm --task latent_style_transfer --beam 1 \
    --path "$out/$row/checkpoint_last.pt" --source-domain "$1" --target-domain "$2" --batch-size 512 --num-workers 0
  mkdir -p "$out/$row/outputs"
  grep -a '^D-' "$log" | cut -c 3- | sort -n | cut -f 3- > "$out/$row/outputs/$1-$2"
}

# check_row ROW...: the rows that the recipe has.
check_row() {
  [[ " $* " == *" $row "* ]] || { echo "$0 has no row '$row'; choose one of: $*" >&2; exit 2; }
}
