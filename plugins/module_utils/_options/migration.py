"""What describes a migration, and the safeguards that the other jobs share with it."""

from __future__ import annotations

from .._declare import Spec, option
from .common import FAIL_ON, STOPS, WINDOW

APPROVABLE = ("drain", "retire")

HOOKS = [f"{when}_{phase}" for phase in (*STOPS, "rollback") if phase != "canary" for when in ("before", "after")] + [
    "on_failure"
]
_GATE: Spec = {
    "name": option("Its name in messages.", required=True),
    "url": option("The page to get; with C(query) or C(alerts), the Prometheus server.", required=True),
    "status": option("The HTTP statuses that pass.", "list", elements="int", default=[200]),
    "contains": option("Text that the page must hold."),
    "query": option("A PromQL query. One with no data never passes."),
    "alerts": option(
        "Label matchers, as a map of labels, or as PromQL's text or a list of that. The gate fails while such an alert "
        "fires.",
        "raw",
    ),
    "min": option("The least value that any series of the query may have.", "float"),
    "max": option("The greatest value that any series of the query may have.", "float"),
    "headers": option("Headers to send. Credentials among them are never shown.", "dict", no_log=True),
    "validate_certs": option("Whether to verify the server's certificate.", "bool", default=True),
    "ca_cert": option("A CA certificate's file.", "path"),
    "interval": option("The time between two readings.", default="10s"),
    "grace": option("How long it may fail before the run does.", default="1m"),
}
HEALTH: Spec = {
    "health_grace": option(
        "How long a workload may be short of pods, or a node of green unwell, before the run fails.", default="5m"
    ),
    "health_ignore": option(
        "Workloads (C(namespace/name)) and nodes whose health is not judged, with globs.",
        "list",
        elements="str",
        default=[],
    ),
    "gates": option(
        "Checks of your own, read through drain and soak. Machines are removed only while all pass.",
        "list",
        elements="dict",
        default=[],
        options=_GATE,
    ),
}
_HOOKS: Spec = {
    "hooks": option(
        "The task files that the roles run, under C(before_PHASE), C(after_PHASE) and C(on_failure).",
        "dict",
        default={},
    ),
}
APPROVED_BY: Spec = {
    "approved_by": option(
        "Who approves. It passes the one stop at which a migration was waiting when this run began, and is recorded. "
        "Where nothing waits, the run changes nothing."
    ),
}
MIGRATION_OWN: Spec = {
    "blue": option("The pool to replace. Required, except to hold or roll back the only unfinished migration."),
    "green": option("The name of the new pool. Required when C(blue) is."),
    "machine_type": option("Green's machine type. By default blue's."),
    "size": option(
        "Green's total number of nodes. By default the number that blue has now. V(auto) takes the fewest that hold "
        "blue's pods and leave C(headroom) free."
    ),
    "headroom": option(
        "With C(size=auto), the share of green's CPU and memory that stays unrequested, from 0 to 90%.", default="20%"
    ),
    "surge": option(
        "The most extra nodes at a time, as a number or as a share of green such as V(25%). Green then grows and blue "
        "shrinks in steps. By default all of green is made at once."
    ),
    "version": option("Green's Kubernetes version, where the provider lets one choose. By default blue's."),
    "green_spec": option("Further differences from blue, under the provider's own field names.", "dict", default={}),
    "manage_pools": option(
        "Set it to V(false) when Terraform or the like owns the pools. Green must then exist, no pool is written, and "
        "the run ends with blue empty and cordoned.",
        "bool",
        default=True,
    ),
    "repin": option(
        "In the drain phase, edit workloads that select blue by name to run on both pools. A rollback undoes that. "
        "Objects that Argo CD, Flux or an operator owns are never edited.",
        "bool",
        default=False,
    ),
    "report_dir": option(
        "A directory for this cluster's report, as JSON and as one HTML page. It is written in check mode too.", "path"
    ),
    "canary": option(
        "Start successors for a few stateless pods on green before blue is cordoned.", "bool", default=True
    ),
    "first": option(
        "Workloads (C(namespace/name), with globs) that move wholly before any other, as the canary.",
        "list",
        elements="str",
        default=[],
    ),
    "last": option("Workloads that move after all others.", "list", elements="str", default=[]),
    "gap_window": option(
        "When a workload's gap may begin, in the syntax of C(window). If it opens later than the timeout allows, the "
        "run ends as paused."
    ),
    "only_green": option(
        "Close the other pools' nodes while pods move, so that all go to green.", "bool", default=False
    ),
    "soak": option(
        "How long blue stays, empty, while health is watched. By default 10m, or what an earlier run recorded. A "
        "variable shortens a recorded soak only if it is given with C(-e)."
    ),
    "stop_after": option(
        "The last phase to run. V(canary) ends once the workloads of C(first) have moved.",
        default="retire",
        choices=list(STOPS),
    ),
    "on_failure": option(
        "V(hold) re-attaches pods, makes blue schedulable and able to grow, and keeps both pools. V(rollback) also "
        "moves the workloads back and deletes green.",
        default="hold",
        choices=["hold", "rollback"],
    ),
    "approve_before": option(
        "The phases before which every run stops until one is given C(approved_by). It is kept in the record, so a "
        "later run can add a stop and cannot take one away.",
        "list",
        elements="str",
        default=[],
        choices=list(APPROVABLE),
    ),
    **APPROVED_BY,
    "approved_stop": option("C(approved_by) counts only for this stop.", choices=list(APPROVABLE)),
    "approved_plan": option(
        "The C(terms) of an earlier plan. A plan with other pools, sizes, consents or soak is refused.", "dict"
    ),
    "notify": option(
        "Webhooks that are told of each phase, wait for approval, hold and rollback, and of the end.",
        "list",
        elements="dict",
        default=[],
        options={
            "url": option("Where to post. It is never shown.", required=True),
            "format": option("V(slack) suits an incoming webhook of Slack.", default="json", choices=["json", "slack"]),
        },
    ),
    "revision": option("A migration does not read it, and only says so when it has nothing to do."),
    **HEALTH,
    **_HOOKS,
    **WINDOW,
    **FAIL_ON,
}
FLEET_JOB: Spec = {
    **WINDOW,
    **HEALTH,
    **_HOOKS,
    "stop_after": option(
        "With V(plan), nothing is written. With V(provision) or V(canary), no node is drained. With V(drain) or "
        "V(soak), drained nodes are neither removed nor handed to the tasks.",
        default="retire",
        choices=list(STOPS),
    ),
    "planned": option(
        "The C(steps) that an earlier call in check mode returned. Any other work is listed and not done. With it, "
        "the module also pauses for C(hooks), which the roles run.",
        "list",
        elements="str",
    ),
    "reason": option("Instead of going on, fail for this reason. For tasks or a hook that failed."),
}
SHRINK: Spec = {
    "soak": option(
        "How long drained nodes stay, while health is watched, before a shrink removes them.", default="30s"
    ),
    "manage_pools": option(
        "With V(false), another tool owns the pools, and any difference is an error that names it.",
        "bool",
        default=True,
    ),
}
