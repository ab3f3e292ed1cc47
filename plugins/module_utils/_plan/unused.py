"""Rules, consents and ignore entries that match nothing. Each may be a typo that switches a safeguard off."""

from __future__ import annotations

import fnmatch
from collections.abc import Collection, Iterator, Sequence

from .._findings import Finding
from .._kube import kinds
from .._kube.snapshot import Snapshot
from .._values import suggestion
from .._workloads.policy import Policy


def unused_findings(snapshot: Snapshot, policy: Policy, ignore: Sequence[str] = ()) -> Iterator[Finding]:
    """Warnings, since one inventory may serve clusters with different workloads."""
    cron_jobs = [item.key for item in snapshot.all(kinds.CRON_JOBS)]
    # A CronJob's Jobs have its name and a number.
    workloads = {*(identity.key for identity in snapshot.workloads), *(f"{key}-0" for key in cron_jobs)}
    unclaimed = set(workloads)
    for rule in policy.rules:
        if not (own := fnmatch.filter(unclaimed, rule.match)):
            shadowed = bool(fnmatch.filter(workloads, rule.match))
            cause = "An earlier rule takes every workload that it matches." if shadowed else ""
            yield unused("rule", rule.match, workloads, cause)
        unclaimed.difference_update(own)

    named = (kinds.PODS, kinds.DAEMON_SETS, kinds.REPLICA_SETS, kinds.JOBS, kinds.SERVICES, kinds.CLAIMS, kinds.NODES)
    consents = [(kind, pattern) for kind, pattern in policy.consents.entries if pattern]
    names = {*workloads, *cron_jobs, *(item.key for kind in named if consents or ignore for item in snapshot.all(kind))}
    for kind, pattern in consents:
        if not fnmatch.filter(names, pattern):
            yield unused("consent", pattern, workloads, prefix=f"{kind}:")
    for pattern in ignore:
        if pattern and not fnmatch.filter(names, pattern):
            yield unused("ignore", pattern, workloads)


def unused(what: str, pattern: str, workloads: Collection[str], cause: str = "", prefix: str = "") -> Finding:
    cause = cause or f"It matches nothing in this cluster.{suggestion(pattern, workloads, cutoff=0.8)}"
    subject = f"{'Ignore entry' if what == 'ignore' else what.capitalize()} {prefix}{pattern}"
    return Finding("warning", f"unused_{what}", subject, cause, "Correct it, or remove it.")
