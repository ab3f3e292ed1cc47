"""Runs a workload's own commands on the controller. Names from the cluster reach them only as variables."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence

from .._kube.objects import Pod
from .._kube.snapshot import Workload
from .._run import Run
from .._values import format_duration, one_line

COMMAND_TIMEOUT = 300.0


def run_command(run: Run, name: str, argv: Sequence[str], workload: Workload, pod: Pod | None) -> str:
    """Why it failed, or an empty string."""
    if not argv:
        return ""
    peers = sorted((peer for peer in workload.pods if peer.ready and not peer.terminating), key=lambda peer: peer.name)
    environment = {
        **os.environ,
        "NODEPOOL_CLUSTER": run.cluster,
        "NODEPOOL_NAMESPACE": workload.id.namespace,
        "NODEPOOL_WORKLOAD": workload.id.name,
        "NODEPOOL_POD": pod.name if pod else "",
        "NODEPOOL_POD_IP": pod.status.get("podIP", "") if pod else "",
        "NODEPOOL_NODE": pod.node if pod else "",
        "NODEPOOL_PODS": " ".join(peer.name for peer in peers),
        "NODEPOOL_POD_IPS": " ".join(peer.status.get("podIP", "") for peer in peers),
    }
    run.before_write()
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.Popen(
                argv, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
            )
        except OSError as error:
            return f"its {name} command {argv[0]} cannot be started: {error.strerror}"
        end = time.monotonic() + COMMAND_TIMEOUT
        while process.poll() is None and time.monotonic() < end and not run.cancelled:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.25)
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            return f"its {name} command did not end within {format_duration(COMMAND_TIMEOUT)}"
        output.seek(max(0, output.seek(0, os.SEEK_END) - 300))
        said = one_line(output.read().decode(errors="replace"))
    return f"its {name} command exits with {process.returncode}: {said}".rstrip(": ") if process.returncode else ""
