"""Stops that are kept in the record, and the plan that a person has approved."""

from __future__ import annotations

import time

from .._errors import InputError
from .._kube.client import ApiError
from .._state.record import Approval
from .._values import Json, digest, format_duration, shown
from .migration import Migration
from .remaining import RemainingSteps

_WHO_AM_I = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}


def is_approval_in_vain(migration: Migration) -> bool:
    """Whether this run was started to approve, and nothing waited for it. It then changes nothing."""
    request, record, run = migration.request, migration.unfinished, migration.run
    if not request.approved_by or _can_approve(migration):
        return False
    if record and any(approval.run == run.holder for approval in record.approvals):
        return False
    state = f"the migration of {record.describe()} is not at that stop" if record else "no such migration is unfinished"
    label = migration.session.label("approved_by")
    run.say(f"nothing waits for this approval: {state}. This run changes nothing; to go on, run without {label}")
    return True


def _can_approve(migration: Migration) -> bool:
    record, request = migration.unfinished, migration.request
    if not (record and request.approved_by and record.notes.advanced_by != migration.run.holder):
        return False
    return record.awaited_approval is not None and request.approved_stop in (None, record.awaited_approval)


def has_new_stops(migration: Migration) -> bool:
    record = migration.unfinished
    return record is not None and not set(migration.request.approve_before) <= set(record.approve_before)


def note_approvals(migration: Migration) -> None:
    """The approval first: a stop that this very run adds was not waiting when it began."""
    record, run = migration.record, migration.run
    if _can_approve(migration) and (phase := record.awaited_approval):
        by = migration.request.approved_by
        record.approvals.append(Approval(phase, record.batch, by, time.time(), _user(migration), run.holder))
        run.say(f"{phase} is approved by {by}")
    record.approve_before = sorted({*record.approve_before, *migration.request.approve_before})
    migration.save()


def _user(migration: Migration) -> str:
    try:
        answer = migration.session.kube.ask("/apis/authentication.k8s.io/v1/selfsubjectreviews", _WHO_AM_I)
    except ApiError:  # Before Kubernetes 1.28.
        return "unknown"
    return str(answer["status"]["userInfo"].get("username", "unknown"))


def waits(migration: Migration) -> bool:
    """Says so, if the migration stands at a stop that this run cannot pass."""
    record = migration.unfinished
    if not (record and record.awaited_approval) or _can_approve(migration):
        return False
    label = migration.session.label("approved_by")
    migration.run.say(f"{record.stage}. To give it, run the same command with -e {label}=NAME")
    return True


def terms_of(migration: Migration, remaining: RemainingSteps) -> Json:
    """What whoever approves a plan agrees to."""
    blue, green, entries = migration.pools.get(migration.blue), remaining.green, migration.session.consents.entries
    return {
        "blue": migration.blue,
        "blue_size": blue.size if blue else 0,
        "green": migration.green,
        "green_size": green.size,
        "surge": migration.request.surge,
        "machine_type": green.machine_type,
        "version": green.version,
        "green_spec": digest(migration.request.green.spec) if migration.request.green.spec else None,
        "allow": sorted({f"{kind}:{pattern}" if pattern else kind for kind, pattern in entries}),
        "soak": format_duration(migration.soak_seconds),
    }


def refuse_other_terms(migration: Migration, terms: Json) -> None:
    approved = migration.request.approved_plan
    if approved is None:
        return
    differing = [
        f"{name} is {shown(value)}, not {shown(approved.get(name))}"
        for name, value in terms.items()
        if value != approved.get(name)
    ]
    if differing:
        cause = "; ".join(differing) if "blue" in approved else "that had no work for this cluster"
        raise InputError(
            f"This is not the plan that was approved: {cause}. Nothing was changed. Have a new plan approved.",
            outcome="blocked",
        )
