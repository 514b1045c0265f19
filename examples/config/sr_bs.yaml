# Serbian and Bosnian. The annealing lasts 5 epochs of an assumed 400,000 sentences on one worker.
defaults: [_self_, paper]
hydra: {searchpath: ["pkg://fairseq_dlsm"]}
model: {pool_window: 1}
criterion: {kl_weight: 0.001, anneal_updates: 62500, word_shuffle: 3, word_dropout: 0.1, word_blanking: 0.2}
dataset: {batch_size: 32}
optimization: {max_epoch: 15}
