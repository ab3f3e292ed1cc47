"""Runs a workload's own commands on the controller. Names from the cluster reach them only as variables."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from .._errors import InputError
from .._kube.objects import Pod
from .._kube.snapshot import Workload, WorkloadId
from .._programs import run_program
from .._run import Run
from .._workloads.policy import Policy

COMMAND_TIMEOUT = 300.0


def refuse_missing_programs(policy: Policy, moving: Iterable[WorkloadId]) -> None:
    """In the plan, and not when the nodes are cordoned and the command is due."""
    keys = [identity.key for identity in moving]
    for rule in policy.rules:
        for argv in filter(None, (rule.before_evict, rule.ready_check)):
            if not shutil.which(argv[0]) and any(fnmatchcase(key, rule.match) for key in keys):
                raise InputError(
                    f"The command {argv[0]} for {rule.match} is not an executable file on PATH or in {os.getcwd()}. "
                    "Correct its path, or make it executable."
                )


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
