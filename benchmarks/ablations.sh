#!/usr/bin/env bash
# What the unpaired text adds to a student's pairs at equal time; see docs/results.md. Run it again to resume.
#
#     ablations.sh CORPUS MODEL OUT
#
# MODEL is a student of CORPUS, with MODEL.work beside it. OUT/pairs learns from the same pairs alone, for as long as
# MODEL trained. Both rewrite CORPUS/test.<domain> into OUT/test, and withhold nothing, so that only the networks differ.
set -euo pipefail
corpus=$1 model=$2 out=$3
mkdir -p "$out/test/whole" "$out/test/pairs"

plan=$(python - "$model" "$out/pairs.jsonl" <<'END'
import json, sys
from pathlib import Path
from fairseq_dlsm.pipeline.teaching.answers import Answers
from fairseq_dlsm.pipeline.teaching.asking import pairs_of

model, file = map(Path, sys.argv[1:])
domains = json.loads((model / "model.json").read_text())["domains"]
file.write_text("".join(f"{json.dumps(pair)}\n" for pair in pairs_of(Answers(Path(f"{model}.work/teacher.json")), domains)))
log = [record for record in map(json.loads, (model / "training.jsonl").open()) if record["split"] == "train"]
first, *_, last = (record for record in log if not record["latent_words"])
rate = (last["update"] - first["update"]) / (last["wall"] - first["wall"])
print(round(last["update"] + rate * (log[-1]["wall"] - last["wall"])), *domains)
END
)
read -r updates one other <<< "$plan"
[ -e "$out/pairs/model.json" ] || dlsm fit "$corpus" --pairs "$out/pairs.jsonl" --out "$out/pairs" --preset pretrained \
  --teacher none --updates "$updates" --train-flags="--start-updates $updates"

rewrite() {
  [ -e "$out/test/$1/$3-$4" ] ||
    dlsm transfer "$2" "$corpus/test.$3" --from "$3" --to "$4" --min-confidence 0 --out "$out/test/$1/$3-$4"
}
rewrite whole "$model" "$one" "$other"
rewrite whole "$model" "$other" "$one"
rewrite pairs "$out/pairs" "$one" "$other"
rewrite pairs "$out/pairs" "$other" "$one"
