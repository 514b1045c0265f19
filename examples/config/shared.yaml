# What every configuration here starts from. Relative paths are read from the folder of the command.
# They name it after `_self_`, because fairseq fills their own file with its defaults, which would otherwise win.
hydra:
  run: {dir: .}
  job: {chdir: false}
  output_subdir: null
common:
  user_dir: fairseq_dlsm
  log_format: json
dataset:
  num_workers: 0
checkpoint:
  no_epoch_checkpoints: true
