# Author imitation. The annealing lasts 50 epochs of 36,790 sentences on one worker.
defaults: [_self_, paper]
hydra: {searchpath: ["pkg://fairseq_dlsm"]}
model: {pool_window: 5}
criterion: {kl_weight: 0.1, anneal_updates: 115000}
dataset: {batch_size: 16}
optimization: {max_epoch: 60}
