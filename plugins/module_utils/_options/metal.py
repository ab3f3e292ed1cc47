"""The options of the bare-metal providers, and of `gdc_cluster`."""

from __future__ import annotations

from .common import Spec

_MACHINES: Spec = {
    "spares": {"type": "list", "elements": "str", "default": []},
    "hand_over_tasks": {"type": "path"},
    "inventory": {"type": "dict"},
}

GDC: Spec = {
    "cluster": {"type": "str"},
    "namespace": {"type": "str"},
    "admin_kubeconfig": {"type": "path"},
    "admin_context": {"type": "str"},
    "config_file": {"type": "path"},
    "route": {"type": "str", "choices": ["api", "bmctl"]},
    "bmctl": {"type": "path", "default": "bmctl"},
    "bmctl_timeout": {"type": "str", "default": "30m"},
    **_MACHINES,
}

KUBEADM: Spec = {
    "pool_label": {"type": "str", "default": "node-pool"},
    "cri_socket": {"type": "str"},
    "ignore_preflight_errors": {"type": "list", "elements": "str", "default": []},
    "join_tasks": {"type": "path"},
    "reset_tasks": {"type": "path"},
    **_MACHINES,
}

_EMBEDDED_POOL: Spec = {"nodes": {"type": "list", "elements": "str"}, "kubelet_config": {"type": "dict"}}

CLUSTER_FIELDS: Spec = {
    "control_plane": {"type": "dict", "options": _EMBEDDED_POOL},
    "load_balancer": {"type": "dict", "options": _EMBEDDED_POOL},
    "address_pools": {"type": "list", "elements": "dict"},
    "service_cidr": {"type": "str"},
    "prevent_deletion": {"type": "bool"},
    "bypass_preflight_check": {"type": "bool", "no_log": False},
    "login_user": {"type": "str"},
    "documents": {"type": "list", "elements": "dict"},
    "spec": {"type": "dict"},
}
