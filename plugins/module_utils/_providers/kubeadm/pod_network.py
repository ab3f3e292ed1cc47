"""What `kubeadm reset` leaves of a pod network. Like `host`, it runs on the machine, whose Python may be 3.9.

A new Node gets a new pod range. With a bridge that still has the old one, it is Ready and no pod can start on it.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable
from typing import Any

from ..._errors import NodePoolError

_BRIDGES = ("cni0", "kube-bridge", "cbr0")
# Each has the old range, from which the first pod would make the bridge again. Its DaemonSet writes it anew.
_FILES = (
    "/run/flannel/subnet.env",
    "/etc/cni/net.d/10-kuberouter.conf",
    "/etc/cni/net.d/10-kuberouter.conflist",
    "/etc/cni/net.d/10-kindnet.conflist",
)


def clear(run: Callable[..., Any], find: Callable[[str], Any]) -> None:
    """Only for a machine that is in no cluster."""
    for path in _FILES:
        with contextlib.suppress(FileNotFoundError):
            os.remove(path)
    for bridge in filter(_carries_only_pods, _BRIDGES):
        program = find("ip")
        status, _stdout, stderr = run([program, "link", "delete", bridge]) if program else (1, "", "it has no ip")
        if status:
            raise NodePoolError(
                f"The old pod bridge {bridge} cannot be deleted ({stderr.strip()}), and would keep pods from starting. "
                "Install iproute2, or reboot the machine."
            )


def _carries_only_pods(bridge: str) -> bool:
    """One with any other port may be the machine's own way to the network."""
    ports = f"/sys/class/net/{bridge}/brif"
    return os.path.exists(ports) and all(port.startswith("veth") for port in os.listdir(ports))
