"""The argument spec of each module, and so the set of `nodepool_*` variables."""

from __future__ import annotations

from .common import CHANGING, CONNECTION, CONSENT, DRAIN, NODES, Spec
from .metal import CLUSTER_FIELDS
from .providers import PROVIDER

HOOKS = [
    f"{when}_{phase}"
    for phase in ("plan", "provision", "drain", "soak", "retire", "rollback")
    for when in ("before", "after")
]

_GATE: Spec = {
    "name": {"type": "str", "required": True},
    "url": {"type": "str", "required": True},
    "status": {"type": "list", "elements": "int", "default": [200]},
    "contains": {"type": "str"},
    "query": {"type": "str"},
    "min": {"type": "float"},
    "max": {"type": "float"},
    "headers": {"type": "dict", "no_log": True},
    "validate_certs": {"type": "bool", "default": True},
    "ca_cert": {"type": "path"},
    "interval": {"type": "str", "default": "10s"},
    "grace": {"type": "str", "default": "1m"},
}

MIGRATION: Spec = {
    **CONNECTION,
    **PROVIDER,
    **CONSENT,
    **CHANGING,
    **DRAIN,
    "phase": {
        "type": "str",
        "default": "plan",
        "choices": ["plan", "provision", "drain", "soak", "retire", "hold", "rollback", "lock", "release"],
    },
    "reason": {"type": "str"},
    "blue": {"type": "str"},
    "green": {"type": "str"},
    "machine_type": {"type": "str"},
    "size": {"type": "str"},
    "headroom": {"type": "str", "default": "20%"},
    "version": {"type": "str"},
    "green_spec": {"type": "dict", "default": {}},
    "manage_pools": {"type": "bool", "default": True},
    "repin": {"type": "bool", "default": False},
    "report_dir": {"type": "path"},
    "canary": {"type": "bool", "default": True},
    "soak": {"type": "str"},
    "stop_after": {"type": "str", "default": "retire"},
    "on_failure": {"type": "str", "default": "hold"},
    "health_grace": {"type": "str", "default": "5m"},
    "health_ignore": {"type": "list", "elements": "str", "default": []},
    "gates": {"type": "list", "elements": "dict", "default": [], "options": _GATE},
    "hooks": {"type": "dict", "default": {}},
}

NODE_POOL: Spec = {
    **CONNECTION,
    **PROVIDER,
    **CONSENT,
    **CHANGING,
    "name": {"type": "str", "required": True},
    "state": {"type": "str", "default": "present", "choices": ["present", "absent"]},
    "like": {"type": "str"},
    "machine_type": {"type": "str"},
    "size": {"type": "int"},
    "version": {"type": "str"},
    "spec": {"type": "dict", "default": {}},
}

NODE_POOL_INFO: Spec = {**CONNECTION, **PROVIDER, "name": {"type": "str"}}

NODE_DRAIN: Spec = {
    **CONNECTION,
    **CONSENT,
    **CHANGING,
    **DRAIN,
    **NODES,
    "state": {"type": "str", "default": "drained", "choices": ["drained", "cordoned", "schedulable"]},
    "lift_foreign_cordons": {"type": "bool", "default": False},
    "can_grow": {"type": "bool", "default": False},
}

DRAIN_PLAN_INFO: Spec = {
    **CONNECTION,
    **CONSENT,
    **DRAIN,
    **NODES,
    "namespace": CHANGING["namespace"],
    "can_grow": NODE_DRAIN["can_grow"],
    "check_permissions": {"type": "bool", "default": True},
}

_FLEET_JOB: Spec = {
    **CONNECTION,
    **PROVIDER,
    **CONSENT,
    **CHANGING,
    **DRAIN,
    "window": {"type": "str"},
    "stop_after": MIGRATION["stop_after"],
}

POOL_CONVERGENCE: Spec = {
    **_FLEET_JOB,
    "pools": {
        "type": "list",
        "elements": "dict",
        "options": {
            **{name: NODE_POOL[name] for name in ("name", "like", "machine_type", "size", "version", "spec")},
            "revision": {"type": "str"},
        },
    },
    "revision": {"type": "str"},
    "manage_pools": MIGRATION["manage_pools"],
}

POOL_SCALING: Spec = {
    **_FLEET_JOB,
    "pool": {"type": "str"},
    "size": {"type": "str"},
    "manage_pools": MIGRATION["manage_pools"],
}

NODE_MAINTENANCE: Spec = {
    **_FLEET_JOB,
    **NODES,
    "pool": {"type": "str"},
    "revision": {"type": "str"},
    "tasks": {"type": "str"},
    "nodes_at_once": {"type": "str", "default": "1"},
    "health_ignore": MIGRATION["health_ignore"],
    "phase": {"type": "str", "default": "drain", "choices": ["drain", "return", "finish"]},
    "name": {"type": "str"},
    "boot_id": {"type": "str"},
    "reason": {"type": "str"},
}

CLUSTER_INFO: Spec = {**CONNECTION, **PROVIDER, "namespace": CHANGING["namespace"]}

FLEET: Spec = {
    "step": {"type": "str", "required": True, "choices": ["plan", "admit", "report", "status"]},
    "title": {"type": "str", "default": "Fleet"},
}

_ON_GDC: Spec = {**CONNECTION, **CONSENT, **CHANGING, "gdc": PROVIDER["gdc"]}
GDC_CLUSTER: Spec = {**_ON_GDC, **CLUSTER_FIELDS}
GDC_CONTROL_PLANE: Spec = {
    **_ON_GDC,
    **DRAIN,
    "replace": {"type": "dict"},
    "force_remove": {"type": "bool", "default": False},
}
GDC_MAINTENANCE: Spec = {**_ON_GDC, **DRAIN, **NODES, "state": NODE_POOL["state"]}
DEAD_NODE: Spec = {
    **CONNECTION,
    **CONSENT,
    **CHANGING,
    **{name: PROVIDER[name] for name in ("provider", "gdc", "kubeadm")},
    "name": {"type": "str", "required": True},
}
KUBEADM_TOKEN: Spec = {
    **CONNECTION,
    "state": NODE_POOL["state"],
    "lifetime": {"type": "str", "default": "15m"},
}

SPECS: dict[str, Spec] = {
    "fleet": FLEET,
    "cluster_info": CLUSTER_INFO,
    "node_maintenance": NODE_MAINTENANCE,
    "pool_convergence": POOL_CONVERGENCE,
    "pool_scaling": POOL_SCALING,
    "drain_plan_info": DRAIN_PLAN_INFO,
    "dead_node": DEAD_NODE,
    "gdc_cluster": GDC_CLUSTER,
    "gdc_control_plane": GDC_CONTROL_PLANE,
    "gdc_maintenance": GDC_MAINTENANCE,
    "kubeadm_token": KUBEADM_TOKEN,
    "migration": MIGRATION,
    "node_drain": NODE_DRAIN,
    "node_pool": NODE_POOL,
    "node_pool_info": NODE_POOL_INFO,
}

TASK_ONLY_OPTIONS = frozenset(
    ("step", "title", "boot_id", "phase", "reason", "state", "name", "like", "spec", "use_variables")
)
TASK_ONLY_OPTIONS |= {"lifetime", *CLUSTER_FIELDS}
"""Options that say what one task does, and that no variable sets."""
ROLE_VARIABLES = frozenset(
    ("wave", "wave_size", "canary_clusters", "max_failures", "fleet", "node", "reach_machines", "hosts", "result")
) | {"request", "blank_ok"}
"""Variables that roles and playbooks read or set, and that are no module's option."""
