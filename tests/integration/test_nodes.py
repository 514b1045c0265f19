"""Two nodes, as two network namespaces that only a cable joins, through examples/train.slurm and the real torchrun."""

import contextlib
import os
import shutil
import signal
import subprocess
import sysconfig
import time

import forked
import pytest
from shell import ROOT
from training import assert_same_weights, read

FIRST_NODE = "192.0.2.1"
FLAGS = "--batch-size 4 --optimizer sgd --momentum 0.5 --lr 0.01 --save-interval-updates 2 --save-interval 9999"
FLAGS += " --keep-interval-updates 1 --disable-validation"
SLURM = {
    "scontrol": f"echo {FIRST_NODE}; echo 192.0.2.2",
    "srun": """shift
for node in 0 1; do
  SLURM_NNODES=2 SLURM_NODEID=$node ip netns exec "$SLURM_JOB_NODELIST-$node" "$@" & tasks+=($!)
done
for task in "${tasks[@]}"; do wait "$task" || status=1; done
exit "${status:-0}"
""",
}
"""Stand-ins. This srun leaves a surviving node to notice by itself that the other has died."""


def ip(command):
    return subprocess.run(["ip", *command.split()], check=True, capture_output=True, text=True).stdout


def kill(node):
    for process in ip(f"netns pids {node}").split():
        with contextlib.suppress(ProcessLookupError):
            os.kill(int(process), signal.SIGKILL)


@pytest.fixture
def cluster():
    """The name of a cluster, whose nodes are NAME-0 and NAME-1."""
    if os.geteuid() or not shutil.which("ip"):
        pytest.skip("network namespaces need root and iproute2")
    name = f"dlsm{os.getpid()}"
    with contextlib.ExitStack() as stack:
        for node in (f"{name}-0", f"{name}-1"):
            ip(f"netns add {node}")
            stack.callback(ip, f"netns delete {node}")
            stack.callback(kill, node)
        ip(f"link add cable netns {name}-0 type veth peer name cable netns {name}-1")
        for number in (0, 1):
            for command in (f"address add 192.0.2.{number + 1}/24 dev cable", "link set cable up", "link set lo up"):
                ip(f"-n {name}-{number} {command}")
        yield name


def test_a_job_whose_node_was_killed_goes_on_to_what_one_process_learns(cluster, world, tmp_path):
    for name, text in SLURM.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{text}")
        (tmp_path / name).chmod(0o755)
    path = os.pathsep.join([str(tmp_path), sysconfig.get_path("scripts"), os.environ["PATH"]])
    settings = {"PATH": path, "SLURM_JOB_NODELIST": cluster, "SLURM_JOB_ID": "7", "WORKERS": "1"}
    environment = os.environ | forked.ENVIRONMENT | forked.NO_GPU | settings | {"GLOO_SOCKET_IFNAME": "cable"}
    log, folder = tmp_path / "log", tmp_path / "nodes"

    def submit(updates):
        command = [ROOT / "examples/train.slurm", *world.command(folder, FLAGS, "--max-update", updates)]
        with log.open("w") as file:
            return subprocess.Popen(command, env=environment, cwd=tmp_path, stdout=file, stderr=file)

    job, deadline = submit(500), time.monotonic() + forked.PATIENCE
    while not (folder / "checkpoint_last.pt").exists():
        assert job.poll() is None and time.monotonic() < deadline, log.read_text()[-4000:]
        time.sleep(0.02)
    kill(f"{cluster}-1")
    assert job.wait(forked.PATIENCE) != 0
    saved = read(folder)["optimizer_history"][-1]["num_updates"]

    assert submit(saved + 2).wait(forked.PATIENCE) == 0, log.read_text()[-4000:]
    records = forked.Result(0, log.read_text(), "").records("train_inner")
    assert [record["num_updates"] for record in records] == [saved + 1, saved + 2]
    assert read(folder)["cfg"]["distributed_training"]["distributed_world_size"] == 2
    world.train(tmp_path / "alone", FLAGS, "--update-freq 2 --max-update", saved + 2).ok()
    assert_same_weights(read(folder), read(tmp_path / "alone"), 1e-5)
