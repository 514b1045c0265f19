"""Run a shell script whose `dlsm` and fairseq commands are forked as in `forked.py`, which saves 6 seconds on each."""

import functools
import json
import os
import re
import socketserver
import subprocess
import sys
import sysconfig
import tempfile
import threading
from pathlib import Path

import forked

ROOT = Path(__file__).parents[1]
COMMANDS = [
    "dlsm",
    *map("fairseq-{}".format, ["preprocess", "train", "hydra-train", "validate", "generate", "interactive"]),
]
CLIENT = f"""#!{sys.executable} -SI
import json, os, socket, sys
name, folder = os.path.basename(sys.argv[0]), os.path.dirname(sys.argv[0])
with socket.socket(socket.AF_UNIX) as server:
    server.connect(f"{{folder}}/socket")
    server.sendall(json.dumps([[name, *sys.argv[1:]], os.getcwd(), sys.stdin.read()]).encode() + b"\\n")
    status, out, err = json.load(server.makefile())
sys.stderr.write(err), sys.stdout.write(out), sys.exit(status)
"""


def blocks(page, language="sh"):
    """The code blocks of a page of the repository."""
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


class _Command(socketserver.StreamRequestHandler):
    def __init__(self, before, *arguments):
        self.before = before
        super().__init__(*arguments)

    def handle(self):
        argv, cwd, stdin = json.loads(self.rfile.readline())
        self.wfile.write(json.dumps(forked.run(argv, cwd=Path(cwd), stdin=stdin, before=self.before)).encode())


def run_shell(script, *arguments, cwd, before=None, **variables):
    """It stops at the first command that fails. `before` runs first in each forked command."""
    with tempfile.TemporaryDirectory() as folder:
        for name in COMMANDS:
            Path(folder, name).write_text(CLIENT)
            Path(folder, name).chmod(0o755)
        path = os.pathsep.join([folder, sysconfig.get_path("scripts"), os.environ["PATH"]])
        environment = os.environ | forked.ENVIRONMENT | forked.NO_GPU | {"PATH": path, **variables}
        command = ["bash", "-euo", "pipefail", "-c", script, "bash", *map(str, arguments)]
        with socketserver.UnixStreamServer(f"{folder}/socket", functools.partial(_Command, before)) as server:
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            try:
                done = subprocess.run(command, input="", cwd=cwd, env=environment, capture_output=True, text=True)
            finally:
                server.shutdown()
    return forked.Result(done.returncode, done.stdout, done.stderr)
