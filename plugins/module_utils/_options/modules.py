"""The argument spec of each module, and so the set of `nodepool_*` variables."""

from __future__ import annotations

from .._declare import Spec, option
from .._providers.registry import PROVIDERS
from .common import CAN_GROW, CHANGING, CONNECTION, CONSENT, DRAIN, NAMESPACE, NODES
from .migration import APPROVED_BY, FLEET_JOB, HEALTH, MIGRATION_OWN, SHRINK

PROVIDER: Spec = {
    "provider": option(
        "Who runs the pools. Its settings are in the option of the same name.", choices=sorted(PROVIDERS)
    ),
    **{
        item.name: option(item.description, "dict", apply_defaults=True, options=item.options)
        for item in PROVIDERS.values()
    },
}
GDC: Spec = {"gdc": PROVIDER["gdc"]}
METAL: Spec = {
    **GDC,
    "kubeadm": PROVIDER["kubeadm"],
    "provider": option("Who runs the pools.", choices=["gdc", "kubeadm"]),
}
_JOINS = (
    "Makes this task a phase of a migration, with its record, lock, health checks, gates, hold and rollback. It has "
    "the options of M(bluegreen.nodepool.migration) that this module lacks. C(use_variables) fills them in, so V({}) "
    "may do."
)
POOL_JOIN: Spec = {"migration": option(_JOINS, "dict", options={**MIGRATION_OWN, **DRAIN})}
DRAIN_JOIN: Spec = {"migration": option(_JOINS, "dict", options={**MIGRATION_OWN, **PROVIDER})}

# What only one module has is described in that module.
_TEXT, _LIST = {"type": "str"}, {"type": "list", "elements": "str"}
_STATE = {"type": "str", "default": "present", "choices": ["present", "absent"]}
_DESIGN: Spec = {
    **dict.fromkeys(("like", "machine_type", "version"), _TEXT),
    "size": {"type": "int"},
    "spec": {"type": "dict", "default": {}},
}
_NAME: Spec = {"name": {"type": "str", "required": True}}
_JOB: Spec = {**CONNECTION, **PROVIDER, **CHANGING, **DRAIN}
GATES: Spec = {name: HEALTH[name] for name in ("gates", "health_grace")}
_EMBEDDED_POOL = {"type": "dict", "options": {"nodes": _LIST, "kubelet_config": {"type": "dict"}}}
CLUSTER_FIELDS: Spec = {
    **dict.fromkeys(("control_plane", "load_balancer"), _EMBEDDED_POOL),
    **{name: {"type": "list", "elements": "dict"} for name in ("address_pools", "documents")},
    **dict.fromkeys(("service_cidr", "login_user"), _TEXT),
    "prevent_deletion": {"type": "bool"},
    "bypass_preflight_check": {"type": "bool", "no_log": False},
    **{name: {"type": "dict"} for name in ("annotations", "spec")},
}
_PHASES = ["plan", "provision", "drain", "soak", "retire", "hold", "rollback", "lock", "release"]

SPECS: dict[str, Spec] = {
    "migration": {**_JOB, **MIGRATION_OWN, "phase": {**_TEXT, "default": "plan", "choices": _PHASES}, "reason": _TEXT},
    "node_pool": {**CONNECTION, **PROVIDER, **CHANGING, **POOL_JOIN, **_DESIGN, "name": _TEXT, "state": _STATE},
    "node_pool_info": {**CONNECTION, **PROVIDER, "name": _TEXT},
    "node_drain": {
        **(CONNECTION | CHANGING | DRAIN | NODES | CAN_GROW | DRAIN_JOIN),
        "state": {**_TEXT, "default": "drained", "choices": ["drained", "cordoned", "schedulable"]},
        "lift_foreign_cordons": {"type": "bool", "default": False},
    },
    "drain_plan_info": {
        **(CONNECTION | CONSENT | NAMESPACE | DRAIN | NODES | CAN_GROW),
        "check_permissions": {"type": "bool", "default": True},
    },
    "pool_convergence": {
        **(_JOB | FLEET_JOB | SHRINK | APPROVED_BY),
        "pools": {
            "type": "list",
            "elements": "dict",
            "options": {**_NAME, **_DESIGN, "revision": _TEXT, "max_age": _TEXT},
        },
        "revision": _TEXT,
    },
    "pool_scaling": {**_JOB, **FLEET_JOB, **SHRINK, "pool": _TEXT, "size": _TEXT},
    "node_maintenance": {
        **(_JOB | FLEET_JOB | NODES),
        **dict.fromkeys(("pool", "revision", "tasks", "name", "boot_id"), _TEXT),
        "nodes_at_once": {**_TEXT, "default": "1"},
        "phase": {**_TEXT, "default": "drain", "choices": ["drain", "return", "finish"]},
    },
    "wave_pause": {**CONNECTION, **PROVIDER, **NAMESPACE, **GATES, "wave_pause": {**_TEXT, "default": "0"}},
    "cluster_info": {**CONNECTION, **PROVIDER, **NAMESPACE},
    "fleet": {
        "step": {**_TEXT, "required": True, "choices": ["plan", "admit", "report", "status"]},
        "title": {**_TEXT, "default": "Fleet"},
    },
    "gdc_cluster": {**CONNECTION, **CHANGING, **GDC, **CLUSTER_FIELDS},
    "gdc_control_plane": {
        **(CONNECTION | CHANGING | GDC | DRAIN),
        "replace": {"type": "dict"},
        "force_remove": {"type": "bool", "default": False},
    },
    "gdc_maintenance": {**CONNECTION, **CHANGING, **GDC, **DRAIN, **NODES, "state": _STATE},
    "dead_node": {**CONNECTION, **CHANGING, **METAL, **_NAME},
    "kubeadm_token": {**CONNECTION, "state": _STATE, "lifetime": {**_TEXT, "default": "15m"}},
}

TASK_ONLY_OPTIONS = frozenset(
    ("step", "title", "boot_id", "phase", "reason", "state", "name", "like", "spec", "use_variables")
)
TASK_ONLY_OPTIONS |= {"lifetime", "migration", "planned", *CLUSTER_FIELDS}
"""Options that say what one task does, and that no variable sets."""
ROLE_VARIABLES = frozenset(
    ("wave", "wave_size", "canary_clusters", "max_failures", "fleet", "node", "reach_machines", "hosts", "result")
) | {"request", "require_limit", "only_wave"}
"""Variables that roles and playbooks read or set, and that are no module's option."""
