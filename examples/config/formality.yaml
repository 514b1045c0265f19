# Formality. The annealing lasts 3 epochs of GYAFC's 104,000 sentences on one worker.
defaults: [_self_, paper]
hydra: {searchpath: ["pkg://fairseq_dlsm"]}
model: {pool_window: 5}
criterion: {kl_weight: 0.1, anneal_updates: 19500}
dataset: {batch_size: 16}
optimization: {max_epoch: 13}
