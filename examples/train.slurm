#!/usr/bin/env bash
# Run a training command on several nodes, with one worker for each GPU. The flags of sbatch win over those below.
# Usage: sbatch --nodes 2 examples/train.slurm fairseq-train DATA FLAGS...    (or fairseq-hydra-train)
# A job that is requeued or submitted again goes on from checkpoint_last.pt.
#SBATCH --job-name dlsm
#SBATCH --nodes 2
#SBATCH --ntasks-per-node 1
#SBATCH --gpus-per-node 8
#SBATCH --cpus-per-task 16
#SBATCH --time 72:00:00
#SBATCH --requeue
#SBATCH --open-mode append
set -euo pipefail
: "${1:?usage: sbatch train.slurm fairseq-train DATA FLAGS...}"

hosts=$(scontrol show hostnames "$SLURM_JOB_NODELIST")
export MASTER_ADDR=${hosts%%$'\n'*} MASTER_PORT=$((20000 + SLURM_JOB_ID % 10000)) WORKERS=${WORKERS:-gpu}

# Only each node's own shell knows its number. If one node fails, the others are stopped.
srun --kill-on-bad-exit=1 bash -c 'exec torchrun --nnodes "$SLURM_NNODES" --node-rank "$SLURM_NODEID" \
  --nproc-per-node "$WORKERS" --master-addr "$MASTER_ADDR" --master-port "$MASTER_PORT" --no-python "$@"' bash "$@"
