"""Carries one instance group's change to the cloud: preview, store, preview again, then apply or take it back."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from ..._errors import NodePoolError
from ..._findings import Consents, Finding
from ..._run import Run
from ..._values import Json, count, some
from .balancers import detachments, left_without_targets
from .cli import Kops
from .inventory import Inventory
from .preview import Entry, parse_preview
from .sorting import Sorted, Sorter
from .stored import differences

_ENTRIES_SHOWN = 6
_DRIFT_REMEDY = "Read `kops update cluster`, and apply or revert that first. To apply it along with this, allow: drift"


def objections(sorter: Sorter, preview: Sorted, shrinking: str | None = None) -> list[Finding]:
    findings = []
    if preview.drift:
        cause = (
            f"kOps would also make {count(len(preview.drift), 'change')}, drift that is not this migration's: "
            f"{_listed(preview.drift, sorter)}."
        )
        findings.append(Finding("blocked", "kops_drift", "Cluster", cause, _DRIFT_REMEDY, "drift"))
    for name in sorter.shrunk_groups(preview.yours + preview.drift):
        if name != shrinking:
            cause = "The state store has it smaller than it is, and applying that would end nodes undrained."
            remedy = (
                f"With `kops edit instancegroup {name}`, raise maxSize to its number of machines; outside AWS, "
                "minSize too. On GCE, kops 1.32.1 or later leaves the size alone."
            )
            findings.append(Finding("blocked", "kops_pending_shrink", f"Pool {name}", cause, remedy))
    return [*findings, *detachments(preview.drift)]


def _listed(entries: Iterable[Entry], sorter: Sorter) -> str:
    """Deletions and whole groups first: they say the most."""
    ordered = sorted(entries, key=lambda entry: (entry.action != "delete", not sorter.owner(entry)))
    return some(map(str, ordered), _ENTRIES_SHOWN)


class Applier:
    def __init__(self, kops: Kops, run: Run, consents: Consents) -> None:
        self._kops, self._run, self._consents = kops, run, consents
        self._in_step: dict[str, Json] = {}
        """The specs that this process has seen the cloud to have."""
        self._tidied: set[str] = set()

    def preview(self) -> list[Entry]:
        return parse_preview(self._kops.preview())

    def apply(
        self, group: Json, stored: Mapping[str, Json], machines: Mapping[str, int], shrinks: bool = False
    ) -> bool:
        """Make the state store and the cloud hold `group`. Gives whether that took any command."""
        name = group["metadata"]["name"]
        old = stored.get(name)
        is_stored = old is not None and not differences(old["spec"], group["spec"])
        if is_stored and self._in_step.get(name) == group["spec"]:
            return False
        sorter, shrinking = Sorter(self._kops.name, {name: 0, **machines}), name if shrinks else None
        cluster, baseline = self._kops.cluster(), self.preview()
        before = sorter.before(baseline, name)
        if is_stored:  # A run may have been cut short between the state store and the cloud.
            if before.yours or before.side_effects:
                self._refuse(objections(sorter, before, shrinking))
                self._apply(sorter, before)
        else:
            self._refuse(item for item in objections(sorter, before, name) if item.code != "kops_pending_shrink")
            self._kops.store(group, is_new=old is None)

            def look_again() -> Sorted:
                after = sorter.after(before, self.preview(), name)
                self._check_alone(name, cluster, stored)
                self._refuse(objections(sorter, after, shrinking))
                return after

            self._apply(sorter, self._or_take_back(look_again, name, old))
        self._in_step[name] = group["spec"]
        return True

    def prepare_deletion(self, name: str, now: Inventory) -> Callable[[], None]:
        """Gives what deletes the group. A preview is slow, and the caller's last look at the nodes must follow it."""
        sorter, cluster, baseline = Sorter(self._kops.name, now.machines), self._kops.cluster(), self.preview()
        self._refuse(left_without_targets(baseline, self._kops.name, name, now.specs))
        before = sorter.before(baseline, name)

        def look_again() -> Sorted:
            after = sorter.after(before, self.preview(), name)
            self._check_alone(name, cluster, now.stored)
            return after

        def delete() -> None:
            self._kops.delete(name)
            self._tidy(name, sorter, look_again)

        return delete

    def tidy(self, name: str, now: Inventory) -> None:
        """For a group that is gone, in case the run that deleted it was cut short."""
        sorter = Sorter(self._kops.name, now.machines)
        self._tidy(name, sorter, lambda: sorter.before(self.preview(), name))

    def _tidy(self, name: str, sorter: Sorter, look: Callable[[], Sorted]) -> None:
        """The add-ons still name a deleted group, which the next run would take for drift. That harms nobody."""
        if name in self._tidied:
            return
        self._tidied.add(name)
        try:
            if (preview := look()).side_effects:
                self._refuse(objections(sorter, preview))
                self._apply(sorter, preview)
        except NodePoolError as error:
            self._run.warn(
                f"{name} is deleted, but the add-ons may name it until the next `kops update cluster`. {error}"
            )

    def _or_take_back(self, look: Callable[[], Sorted], name: str, old: Json | None) -> Sorted:
        try:
            return look()
        except NodePoolError as error:
            if old is not None:
                self._kops.store(old, is_new=False)
            elif Inventory.read(self._kops).machines.get(name):  # Deleting it would end them undrained.
                raise NodePoolError(f"Someone else has applied {name} meanwhile, so it stays. {error}") from None
            else:
                self._kops.delete(name)
            raise NodePoolError(f"Our change to {name} was taken back out of the state store. {error}") from None

    def _check_alone(self, name: str, cluster: Json, stored: Mapping[str, Json]) -> None:
        """An edit between the two previews would pass for a side effect of ours."""
        then, now = (
            {key: item["spec"] for key, item in groups.items() if key != name}
            for groups in (stored, self._kops.groups())
        )
        if then != now or cluster["spec"] != self._kops.cluster()["spec"]:
            raise NodePoolError("Someone else edited the state store meanwhile. Run again once they have finished.")

    def _refuse(self, findings: Iterable[Finding]) -> None:
        if blockers := [item for item in map(self._consents.applied_to, findings) if item.verdict == "blocked"]:
            text = " ".join(f"{item.subject}: {item.cause} {item.remedy}" for item in blockers)
            raise NodePoolError(f"Nothing was applied. {text}")

    def _apply(self, sorter: Sorter, preview: Sorted) -> None:
        if not (preview.yours or preview.side_effects):
            return
        for title, entries in (("yours", preview.yours), ("side effects", preview.side_effects)):
            self._run.say(f"kOps preview, {title}: {_listed(entries, sorter) or 'none'}")
        if preview.drift:
            self._run.warn(f"kOps also applies this drift, as allowed: {_listed(preview.drift, sorter)}.")
        self._kops.apply()
