"""What the user has said about how pods may move."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property

from .._findings import Consents
from .._kube.objects import PREFIX
from .._kube.snapshot import Workload, WorkloadId
from .._values import try_duration
from .foreign_policies import ForeignPolicies
from .profiles import BUILT_IN, NONE, Command, InPod, Profile

STRATEGIES = ("auto", "evict", "restart")
STRATEGY_ANNOTATION = PREFIX + "strategy"
SETTLE_ANNOTATION = PREFIX + "settle"
# Poolers, exporters and backups carry their app's labels too.
_NO_MEMBERS = ("Deployment", "ReplicaSet", "DaemonSet", "Job", "Pod")


@dataclass(frozen=True)
class WorkloadRule:
    match: str = "*"
    strategy: str = "auto"
    settle: float = 0.0
    """How long a new pod must have been Ready before it counts."""
    before_evict: Command = ()
    ready_check: Command = ()
    profile: Profile | None = None
    """The one that the rule names."""
    recognised: Profile | None = field(default=None, compare=False)
    """The one that the workload's pods show."""

    @cached_property
    def app(self) -> Profile | None:
        """Both together, so that a named profile does not forget an operator's habits."""
        if self.profile and self.recognised:
            return self.profile.over(self.recognised)
        return None if self.profile is NONE else self.profile or self.recognised

    @property
    def commands(self) -> list[Command]:
        app = self.app or NONE
        given = (self.before_evict, self.ready_check, app.ready_check, app.leader_check, app.hand_over)
        return [command for command in given if command]

    @property
    def has_commands(self) -> bool:
        return bool(self.before_evict or self.ready_check or (self.app and self.app.has_commands))

    @property
    def has_check(self) -> bool:
        return bool(self.ready_check or (self.app and (self.app.ready_check or self.app.client)))

    @property
    def execs(self) -> bool:
        return bool(self.app and self.app.client) or any(isinstance(command, InPod) for command in self.commands)


_DEFAULT_RULE = WorkloadRule()


@dataclass(frozen=True)
class Policy:
    consents: Consents = field(default_factory=Consents)
    rules: tuple[WorkloadRule, ...] = ()
    profiles: tuple[Profile, ...] = BUILT_IN
    max_in_flight: int = 80
    max_stateful_in_flight: int = 10
    batch_size: int = 0
    """Nodes emptied at a time; 0 for all."""
    batch_pause: float = 0.0
    taint_first: bool = False
    balancer_delay: float = 60.0
    balancer_drain: float = 60.0
    endpoint_drain: float = 5.0
    """How long a detached pod with no preStop hook is out of its Services before it is evicted."""
    pull_nodes: int = 20
    """The most nodes onto which one pod's images are pulled ahead."""
    destination: frozenset[str] = frozenset()
    """The names of the nodes that are meant to take the pods, if any are."""
    no_surge: Mapping[WorkloadId, str] = field(default_factory=dict)
    """Workloads whose successor the plan found no room for beside the old pod, and why."""
    floors: Mapping[WorkloadId, int] = field(default_factory=dict)
    """Workloads that move by consent though some pods have no place, and how many of their pods will still run."""
    foreign: ForeignPolicies = field(default_factory=ForeignPolicies)
    repinned: frozenset[WorkloadId] = frozenset()
    """Workloads that can start on the new nodes only once their template is edited."""
    own_pod: str | None = None
    """The `namespace/name` of the pod that runs the playbook; `*/name` if its namespace is unknown."""
    managed_namespaces: frozenset[str] = frozenset()
    """Namespaces whose pods only the cluster's provider may evict."""
    resident: frozenset[str] = frozenset()
    """The UIDs of pods that stay: in a rollback, those that the migration did not bring to green."""
    nodes_return: bool = False
    """The nodes come back with their disks, as after a reboot."""
    machines_end: bool = False
    """The job goes on to remove or reset the nodes' machines. `node_drain` knows neither this nor the above."""

    def rule_for(self, workload: Workload) -> WorkloadRule:
        rule = self._stated_rule(workload)
        if rule.profile is NONE or rule.strategy == "restart":
            return rule
        for profile in self._for_any_kind if workload.id.kind in _NO_MEMBERS else self._automatic:
            if profile.selector and any(map(profile.selector, workload.pods)):
                return replace(rule, recognised=profile)
        return rule

    @cached_property
    def _automatic(self) -> list[Profile]:
        """Whoever may label a pod must not be able to start a command."""
        return [profile for profile in self.profiles if not profile.has_commands]

    @cached_property
    def _for_any_kind(self) -> list[Profile]:
        return [profile for profile in self._automatic if profile not in BUILT_IN]

    def _stated_rule(self, workload: Workload) -> WorkloadRule:
        """The first rule that matches; else what the workload's own annotations ask, which cannot be commands."""
        for rule in self.rules:
            if fnmatchcase(workload.id.key, rule.match):
                return rule
        annotations = workload.owner.annotations if workload.owner else {}
        if STRATEGY_ANNOTATION not in annotations and SETTLE_ANNOTATION not in annotations:
            return _DEFAULT_RULE
        strategy = annotations.get(STRATEGY_ANNOTATION, "auto").strip().lower()
        settle = try_duration(annotations.get(SETTLE_ANNOTATION, 0)) or 0.0
        # A misspelt opt-out still opts out.
        return WorkloadRule(strategy=strategy if strategy in STRATEGIES else "evict", settle=settle)
