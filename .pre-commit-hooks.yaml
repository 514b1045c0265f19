- id: dlsm-check
  name: dlsm check
  description: Find sentences that are not in the wanted style. Give the model and --to as args.
  entry: dlsm check
  language: system
  files: (?i)\.(txt|md|markdown|mdx|rmd|qmd|html?|docx|po|srt|vtt)$
  exclude: (^|/)([^/]*requirements[^/]*|constraints|CMakeLists|robots)\.txt$
  require_serial: true
