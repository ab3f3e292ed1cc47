"""Runs a workload's own commands on the controller. Names from the cluster reach them only as variables."""

from __future__ import annotations

from collections.abc import Sequence

from .._kube.objects import Pod
from .._kube.snapshot import Workload
from .._programs import run_program
from .._run import Run

COMMAND_TIMEOUT = 300.0


def run_command(run: Run, name: str, argv: Sequence[str], workload: Workload, pod: Pod | None) -> str:
    """Why it failed, or an empty string."""
    if not argv:
        return ""
    peers = sorted((peer for peer in workload.pods if peer.ready and not peer.terminating), key=lambda peer: peer.name)
    environment = {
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
    failure = run_program(run, argv, COMMAND_TIMEOUT, environment=environment).failure
    return failure and f"its {name} command {failure}"
