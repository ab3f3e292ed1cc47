"""Carries one instance group's change to the cloud: preview, store, preview again, then apply or take it back."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from ..._errors import NodePoolError
from ..._findings import Consents, Finding
from ..._run import Run
from ..._values import Json, count, some
from .cli import Kops
from .inventory import Inventory
from .preview import Entry, parse_preview
from .sorting import Sorted, Sorter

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
            cause = "A lower maxSize is waiting in the state store, and applying it would end nodes undrained."
            remedy = f"Put it back with `kops edit instancegroup {name}`."
            findings.append(Finding("blocked", "kops_pending_shrink", f"Pool {name}", cause, remedy))
    return findings


def _listed(entries: Iterable[Entry], sorter: Sorter) -> str:
    """Deletions and whole groups first: they say the most."""
    ordered = sorted(entries, key=lambda entry: (entry.action != "delete", not sorter.owner(entry)))
    return some(map(str, ordered), _ENTRIES_SHOWN)


class Applier:
    def __init__(self, kops: Kops, run: Run, consents: Consents) -> None:
        self._kops, self._run, self._consents = kops, run, consents
        self._in_step: dict[str, Json] = {}
        """The specs that this process has seen the cloud to have."""

    def preview(self) -> list[Entry]:
        return parse_preview(self._kops.preview())

    def apply(
        self, group: Json, stored: Mapping[str, Json], machines: Mapping[str, int], shrinks: bool = False
    ) -> bool:
        """Make the state store and the cloud hold `group`. Gives whether that took any command."""
        name = group["metadata"]["name"]
        old = stored.get(name)
        is_stored = old is not None and old["spec"] == group["spec"]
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
            self._refuse([item for item in objections(sorter, before, name) if item.consent])
            self._kops.store(group, is_new=old is None)

            def look_again() -> Sorted:
                after = sorter.after(before, self.preview(), name)
                self._check_alone(name, cluster, stored)
                self._refuse(objections(sorter, after, shrinking))
                return after

            self._apply(sorter, self._or_take_back(look_again, name, old))
        self._in_step[name] = group["spec"]
        return True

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

    def _refuse(self, findings: list[Finding]) -> None:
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
