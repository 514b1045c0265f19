- id: dlsm-check
  name: dlsm check
  description: Find sentences that are not in the wanted style. Give the model and --to as args.
  entry: dlsm check
  language: system
  files: \.(txt|md|markdown|mdx|[Rr]md|qmd|html?|docx|po|srt|vtt)$
  require_serial: true
