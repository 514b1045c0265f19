# What the five style tasks of He et al. (2020) share. Each of them trains for ten epochs past its annealing.
defaults: [_self_, shared]
task:
  _name: latent_style_transfer
  data: ???
  priors: priors/{domain}/checkpoint_best.pt
  strength: 0
model:
  _name: dlsm_lstm
criterion:
  _name: elbo
optimizer:
  _name: adam
lr_scheduler:
  _name: fixed
optimization:
  lr: [0.001]
  clip_norm: 5
checkpoint:
  best_checkpoint_metric: elbo
  maximize_best_checkpoint_metric: true
