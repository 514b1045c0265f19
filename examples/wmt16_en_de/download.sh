#!/usr/bin/env bash
# Fetch the text and the model of XLM's English-German recipe, and lay them out for run.sh. See README.md.
# Run it again to go on after a stop.
set -euo pipefail
corpus=${1:?usage: [YEARS="2007 2008"] [SENTENCES=5000000] [MIRROR=URL] $0 CORPUS}
: "${YEARS:=2007 2008}" "${SENTENCES:=5000000}"
downloads=$corpus/downloads
mkdir -p "$downloads"

# fetch ADDRESS NAME FOLDER
fetch() {
  [[ -f $3/$2 ]] && return
  echo "fetching ${MIRROR:-$1}/$2" >&2
  curl --fail --location --continue-at - --output "$downloads/$2.part" "${MIRROR:-$1}/$2" || {
    echo "$0: cannot fetch $2; run again, or save it yourself as $3/$2" >&2
    exit 1
  }
  mv "$downloads/$2.part" "$3/$2"
}

# segments NAME: the lines of a test set.
segments() { tar -xzOf "$downloads/dev.tgz" "dev/$1.sgm" | sed -nE 's|^<seg[^>]*> *(.*[^ ])? *</seg>.*|\1|p'; }

for language in en de; do
  crawls=()
  for year in $YEARS; do
    fetch https://www.statmt.org/wmt14/training-monolingual-news-crawl "news.$year.$language.shuffled.gz" "$downloads"
    crawls+=("$downloads/news.$year.$language.shuffled.gz")
  done
  head -n "$SENTENCES" <(gzip -dc "${crawls[@]}") > "$downloads/sample" # Each year's file is shuffled already.
  if (($(wc -l < "$downloads/sample") < SENTENCES)); then
    echo "$0: ${crawls[*]} hold fewer than $SENTENCES lines; add to YEARS, or delete a damaged file" >&2
    exit 1
  fi
  mv "$downloads/sample" "$corpus/train.$language"
done

fetch https://data.statmt.org/wmt18/translation-task dev.tgz "$downloads"
segments newstest2013-ref.en | tee "$corpus/valid.en" > "$corpus/valid.de-en.ref0"
segments newstest2013-ref.de | tee "$corpus/valid.de" > "$corpus/valid.en-de.ref0"
segments newstest2016-deen-ref.en | tee "$corpus/test.en" > "$corpus/test.de-en.ref0"
segments newstest2016-ende-ref.de | tee "$corpus/test.de" > "$corpus/test.en-de.ref0"

fetch https://dl.fbaipublicfiles.com/XLM mlm_ende_1024.pth "$corpus"
fetch https://dl.fbaipublicfiles.com/XLM codes_ende "$corpus"
