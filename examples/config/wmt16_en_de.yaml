# The model of ../wmt16_en_de/run.sh, to be run in the folder where that script left start/, data/ and priors/.
defaults: [_self_, shared]
hydra: {searchpath: ["pkg://fairseq_dlsm"]}
common: {fp16: true, fp16_no_flatten_grads: true, fp16_init_scale: 8}
task:
  _name: latent_style_transfer
  data: data
  priors: priors/{domain}/checkpoint_best.pt
  strength: 0
model: {_name: dlsm_transformer, dropout: 0.1, attention_dropout: 0.1}
criterion:
  _name: elbo
  kl_weight: 0.01
  word_shuffle: 3
  word_dropout: 0.1
  word_blanking: 0.1
  anneal_updates: 100000
  alpha_floor: 0.1
dataset: {max_tokens: 2000}
optimizer: {_name: adam, adam_betas: [0.9, 0.98]}
lr_scheduler: {_name: inverse_sqrt, warmup_updates: 4000}
optimization: {lr: [0.0001], clip_norm: 5, max_update: 100000}
checkpoint:
  save_dir: model
  finetune_from_model: start/converted.pt
  save_interval_updates: 2000
  keep_interval_updates: 1
  best_checkpoint_metric: bleu
  maximize_best_checkpoint_metric: true
