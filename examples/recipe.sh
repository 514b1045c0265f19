# What the recipes share. A recipe is run as `run.sh CORPUS OUT [FLAGS OF dlsm fit]`, and resumes when run again.
set -euo pipefail
if [ $# -lt 2 ]; then
  echo "usage: $0 CORPUS OUT [flags of dlsm fit]" >&2
  exit 2
fi
corpus=$1 out=$2
shift 2
user_flags=("$@")
[[ " $* " != *" --cpu "* ]] || export CUDA_VISIBLE_DEVICES= # The commands after the fit keep off the GPU too.

# fit FLAGS...
fit() {
  dlsm fit "$corpus" --out "$out/model" "$@" ${user_flags[@]+"${user_flags[@]}"}
  mkdir -p "$out/outputs"
}

# transfer A B [FLAGS...]: the test set, in both directions.
transfer() {
  dlsm transfer "$out/model" --to "$2" "$corpus/test.$1" "${@:3}" > "$out/outputs/$1-$2"
  dlsm transfer "$out/model" --to "$1" "$corpus/test.$2" "${@:3}" > "$out/outputs/$2-$1"
}

# generate FROM TO [FLAGS...]: the test set through fairseq-generate, and word by word through the lexicon alone.
generate() {
  fairseq-generate "$out/model.work/data" --path "$out/model/model.pt" --user-dir fairseq_dlsm \
    --task latent_style_transfer --source-domain "$1" --target-domain "$2" --max-tokens 300 --num-workers 0 \
    "${@:3}" > "$out/generate.$1-$2.log" 2>&1 || { tail -n 3 "$out/generate.$1-$2.log" >&2; return 1; }
  grep -a '^D-' "$out/generate.$1-$2.log" | cut -c 3- | sort -n | cut -f 3- > "$out/outputs/$1-$2"
  mkdir -p "$out/lexicon"
  dlsm lexicon "$out/model" --from "$1" --to "$2" --apply "$corpus/test.$1" > "$out/lexicon/$1-$2"
}
