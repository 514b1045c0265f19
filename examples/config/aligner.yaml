# The CRF autoencoder, on a bitext from fairseq-preprocess.
defaults: [_self_, shared]
hydra: {searchpath: ["pkg://fairseq_dlsm"]}
common: {cpu: true}
task: {_name: crf_alignment, data: "???"}
model: {_name: crf_autoencoder}
criterion: {_name: crf_alignment}
dataset: {batch_size: 64}
optimizer: {_name: adagrad, lr: "${optimization.lr}", weight_decay: 0}
lr_scheduler: {_name: fixed}
optimization: {lr: [0.05], max_epoch: 4}
distributed_training: {distributed_world_size: 1}
