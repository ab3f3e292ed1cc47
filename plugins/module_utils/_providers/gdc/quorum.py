"""Which changes of the control plane etcd survives. Pure."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ..._errors import InputError
from ..._values import count


def check_members(before: Sequence[str], after: Sequence[str], healthy: Collection[str]) -> None:
    changed = set(before) ^ set(after)
    if len(changed) > 1:
        raise InputError(
            f"That changes {len(changed)} control-plane machines at once ({', '.join(sorted(changed))}). Add or remove "
            "one at a time, or use the playbook replace_control_plane_node."
        )
    if not changed:
        return
    staying = [address for address in before if address in after]
    up = [address for address in staying if address in healthy]
    # The machine that comes or goes counts as a member, and cannot be relied on to vote.
    members = len(staying) + 1
    needed = members // 2 + 1
    if len(up) < needed:
        down = [address for address in staying if address not in healthy]
        remedy = (
            f"Repair {', '.join(down)} first."
            if len(staying) >= needed
            else "Only a control plane of three or more can change a machine safely."
        )
        raise InputError(
            f"{'Adding' if len(after) > len(before) else 'Removing'} {min(changed)} could cost etcd its quorum: of "
            f"{count(members, 'member')} {needed} must be up, and the others have {len(up)} Ready. {remedy}"
        )
