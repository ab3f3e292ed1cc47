"""What Cluster API would refuse, hold back or leave undone. Read-only."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..._findings import Finding
from ..._kube.client import ApiError, KubeClient
from ..._kube.objects import KubeObject
from ..._kube.selectors import matches
from ..._values import Json, at, release, some
from ..base import Intent, Pool
from .management import Management, group_of
from .names import CAPACITY, CLUSTER_NAME, DELETE_MACHINE, DEPLOYMENT_NAME, GROUP, KUBEADM_TEMPLATE
from .spec import BOOTSTRAP_REF, INFRASTRUCTURE_REF, changes, is_entry
from .steps import name_refusal
from .survey import Group, Survey, bounds_in
from .writes import Writes

_ACCESS_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
_SKIP_CHECKS = f"machineset.{GROUP}/skip-preflight-checks"
_MOST_SKEW = 3
_GIT_MARKS = ("meta.helm.sh/", "argocd.argoproj.io/", "kustomize.toolkit.fluxcd.io/", "helm.toolkit.fluxcd.io/")


@dataclass(frozen=True)
class Review:
    management: Management
    workload: KubeClient
    survey: Survey
    intent: Intent

    def findings(self) -> Iterator[Finding]:
        wanted, leaving = self.intent.wanted, self.intent.leaving
        old = self.survey.groups.get(leaving.name) if leaving else None
        if old:
            yield from self._drain_rules(old)
        if not self.intent.managed:
            return
        pools = [pool for pool in (wanted, leaving) if pool and not pool.deleting]
        lacking = list(self._permissions(pools))
        yield from lacking
        for pool in pools:
            yield from self._will_act(self.survey.groups.get(pool.name) or Group(pool.name, self.survey.cluster), pool)
        if old:
            yield from self._owner_in_git(old)
        if wanted:
            yield from () if lacking else self._rehearsal(wanted)
            yield from self._version(wanted)
            yield from self._marks(wanted)
        if wanted and leaving and old:
            yield from self._left_behind(wanted, leaving, old)

    def _permissions(self, pools: list[Pool]) -> Iterator[Finding]:
        needs = {(GROUP, "machines"): {"patch"}, (GROUP, "machinedeployments"): {"patch"}}
        for pool in pools:
            if is_entry(pool.spec):
                needs[GROUP, "clusters"] = {"patch"}
            elif reference := at(pool.spec, INFRASTRUCTURE_REF):
                templates = needs.setdefault((group_of(reference), self.management.resource(reference)[1]), set())
                for verbs in (templates, needs[GROUP, "machinedeployments"]):
                    verbs.update(() if pool.name in self.survey.groups else ["create"])
                    verbs.update(["list", "delete"] if self.intent.leaving else ())
        for (group, resource), verbs in needs.items():
            action = {"group": group, "resource": resource, "namespace": self.management.namespace}
            if missing := [verb for verb in sorted(verbs) if not self._is_allowed({**action, "verb": verb})]:
                cause = (
                    f"This user may not {', '.join(missing)} them in the management cluster's {action['namespace']}."
                )
                remedy = "Grant the role of docs/providers/cluster_api.md there, or use other credentials."
                yield Finding("blocked", "permission", f"{resource}.{group}", cause, remedy)

    def _is_allowed(self, action: Json) -> bool:
        answer = self.management.kube.ask(_ACCESS_REVIEWS, {"spec": {"resourceAttributes": action}})
        return bool(answer["status"]["allowed"])

    def _will_act(self, group: Group, pool: Pool) -> Iterator[Finding]:
        subject = f"Pool {pool.name}"
        if group.paused_by:
            cause = f"{group.paused_by} is paused, so Cluster API would take each change and do nothing."
            yield Finding("blocked", "paused", subject, cause, "Find out who paused it, and resume it.")
        if is_entry(pool.spec) and bounds_in(self._class(pool.spec["class"]).get("metadata")):
            cause = f"Its class {pool.spec['class']} sets the autoscaler's bounds, so it cannot be held at a size."
            remedy = "Move both annotations from the ClusterClass to the entries of the Cluster's topology."
            yield Finding("blocked", "class_autoscaling", subject, cause, remedy)

    def _class(self, name: str) -> Json:
        topology = self.survey.cluster.spec["topology"]
        reference = topology.get("classRef") or {"name": topology["class"], "namespace": topology.get("classNamespace")}
        path = self.management.path("clusterclasses", reference["name"], reference.get("namespace") or "")
        classes = at(self.management.kube.get(path), "spec.workers.machineDeployments") or ()
        found: Json = next((item for item in classes if item["class"] == name), {})
        return dict(found.get("template", found))  # v1beta1 nests it.

    def _owner_in_git(self, group: Group) -> Iterator[Finding]:
        owned = group.cluster if group.is_generated else group.deployment
        keys = [key for key in ({**owned.labels, **owned.annotations} if owned else ()) if key.startswith(_GIT_MARKS)]
        if keys:
            cause = f"The tool that set {keys[0]} may bring it back, and under a ClusterClass remove the new pool."
            remedy = (
                "Suspend it until its source has the change, or let it make the pools: nodepool_manage_pools: false."
            )
            warning = Finding("warning", "owned_elsewhere", f"Pool {group.name}", cause, remedy)
            endangers_green = group.is_generated and self.intent.wanted
            yield replace(warning, verdict="blocked", consent="drift") if endangers_green else warning

    def _rehearsal(self, wanted: Pool) -> Iterator[Finding]:
        management, group, current = (
            self.management,
            self.survey.groups.get(wanted.name),
            self.intent.pools.get(wanted.name),
        )
        writes, subject = Writes(management), f"Pool {wanted.name}"
        if group and current:
            differences = changes(current.spec, wanted.spec)
            in_place = differences and not any(change.fixed for change in differences)
            trials = [writes.change(group, current.spec, wanted.spec)] if in_place else []
        elif refusal := name_refusal(management, wanted):
            cause, _stop, remedy = refusal.rpartition(". ")
            yield Finding("blocked", "name_taken", subject, f"{cause}.", remedy)
            return
        else:
            trials = writes.creation(wanted, self.survey.cluster)
            reference = at(wanted.spec, BOOTSTRAP_REF) or {}
            if reference.get("kind") == KUBEADM_TEMPLATE and not management.template(reference):
                cause = f"Its bootstrap template {reference.get('name')} does not exist, so no Machine would come."
                yield Finding("blocked", "no_template", subject, cause, f"Create it, or correct {BOOTSTRAP_REF}.")
        for write in trials:
            try:
                write.send(management.kube, dry_run=True)
            except ApiError as error:
                cause = f"The management cluster refuses it: {error.message.rstrip('.')}."
                yield Finding("blocked", "pool_refused", subject, cause, "Change the spec.")

    def _version(self, wanted: Pool) -> Iterator[Finding]:
        """Cluster API takes such a pool, and its preflight checks then hold every Machine back."""
        current = self.intent.pools.get(wanted.name)
        skipped = (at(wanted.spec, "metadata.annotations") or {}).get(_SKIP_CHECKS, "")
        if is_entry(wanted.spec) or not wanted.version or wanted.size <= (current.size if current else 0):
            return
        theirs = str(self.workload.get("/version").get("gitVersion", ""))
        if len(release(theirs)) < 2 or "All" in skipped:
            return
        lag = release(theirs)[1] - release(wanted.version)[1]
        is_kubeadm = at(wanted.spec, f"{BOOTSTRAP_REF}.kind") == KUBEADM_TEMPLATE
        failed = {"KubernetesVersionSkew": not 0 <= lag <= _MOST_SKEW, "KubeadmVersionSkew": is_kubeadm and lag}
        if check := next((name for name, fails in failed.items() if fails and name not in skipped), None):
            cause = (
                f"Its version is {wanted.version} and the control plane's {theirs}, so {check} lets no Machine come."
            )
            remedy = f"Set the control plane's version, with an image for it; or name that check in {_SKIP_CHECKS}."
            yield Finding("blocked", "version_skew", f"Pool {wanted.name}", cause, remedy)

    def _marks(self, wanted: Pool) -> Iterator[Finding]:
        group = self.survey.groups.get(wanted.name)
        if group and 0 < wanted.size < group.size and (marked := [item.name for item in group.marked_by_others]):
            cause = f"The Machines {some(marked)} are marked for deletion, and might go in place of the emptied ones."
            yield Finding("blocked", "marked_machine", f"Pool {group.name}", cause, f"Remove their {DELETE_MACHINE}.")

    def _left_behind(self, wanted: Pool, leaving: Pool, old: Group) -> Iterator[Finding]:
        """What the original has, and a copy does not get."""
        subject = f"Pool {wanted.name}"
        notes, old_notes = (at(pool.spec, "metadata.annotations") or {} for pool in (wanted, leaving))
        if wanted.min_size == 0 and f"{CAPACITY}cpu" in old_notes.keys() - notes.keys():
            cause = f"The capacity annotations describe {leaving.name}, and are not copied. It may not scale from zero."
            yield Finding("warning", "no_capacity", subject, cause, f"Give its own {CAPACITY}* in the spec.")
        if is_entry(wanted.spec):
            return
        image_fields = [item for item in changes(leaving.spec, wanted.spec) if item.field.startswith("infrastructure.")]
        if wanted.version != leaving.version and all(item.after == wanted.machine_type for item in image_fields):
            cause = f"Its version is {wanted.version} and its image that of {leaving.name}. A version installs nothing."
            remedy = "Set the image under infrastructure in the spec, unless the provider looks it up by version."
            yield Finding("warning", "same_image", subject, cause, remedy)
        labels = {CLUSTER_NAME: self.management.name, DEPLOYMENT_NAME: wanted.name}
        labels |= at(wanted.spec, "template.metadata.labels") or {}
        checks = self._optional("machinehealthchecks", self.management.name)
        covering = [
            item.name for item in checks if any(matches(item.spec.get("selector"), own.labels) for own in old.machines)
        ]
        if covering and not any(matches(item.spec.get("selector"), labels) for item in checks):
            cause = f"The MachineHealthCheck {some(covering)} covers {leaving.name}, and none would cover this pool."
            yield Finding("warning", "no_health_check", subject, cause, "Widen its selector, or add one.")

    def _drain_rules(self, group: Group) -> Iterator[Finding]:
        def selects(term: Json) -> bool:
            return matches(term.get("clusterSelector", {}), group.cluster.labels) and any(
                matches(term.get("selector", {}), machine.labels) for machine in group.machines
            )

        rules = self._optional("machinedrainrules")
        if names := [rule.name for rule in rules if any(map(selects, rule.spec.get("machines") or [{}]))]:
            cause = f"The MachineDrainRules {some(names)} are for Cluster API's drain, and this one does not read them."
            remedy = f"Say the same with the pod label {GROUP}/drain, nodepool_first and nodepool_last."
            yield Finding("warning", "drain_rules", f"Pool {group.name}", cause, remedy)

    def _optional(self, plural: str, cluster: str | None = None) -> list[KubeObject]:
        try:
            return [item for item in self.management.every(plural) if cluster in (None, item.spec.get("clusterName"))]
        except ApiError as error:
            if error.status == 403:
                self.workload.run.warn(
                    f"This user may not list {plural} in the management cluster, so none was checked."
                )
            elif error.status != 404:  # An older release has no such resource.
                raise
            return []
