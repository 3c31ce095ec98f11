"""A script as two real ranks on loopback, with the environment that torchrun gives them."""

import os
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack


def run_two_ranks(script, *arguments, cwd=None):
    """What each rank printed. Both must succeed."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "OMP_NUM_THREADS": "1"}
    group |= {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "GROUP_RANK": "0"}
    group |= {"TORCHELASTIC_RUN_ID": "test", "PYTHONPATH": os.pathsep.join(sys.path)}
    if sys.platform == "linux":
        group["GLOO_SOCKET_IFNAME"] = "lo"
    with ExitStack() as stack:
        logs = [stack.enter_context(tempfile.TemporaryFile("w+")) for _ in range(2)]
        ranks = []
        for rank, log in enumerate(logs):
            env = os.environ | group | {"RANK": str(rank), "LOCAL_RANK": str(rank)}
            command = [sys.executable, script, *arguments]
            ranks.append(subprocess.Popen(command, cwd=cwd, env=env, stdout=log, stderr=log))
            stack.callback(ranks[-1].kill)
        codes = [process.wait(600) for process in ranks]
        for log in logs:
            log.seek(0)
        outputs = [log.read() for log in logs]
    assert codes == [0, 0], "\n".join(outputs)
    return outputs
