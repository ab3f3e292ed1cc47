"""What every provider answers. Providers know pools and nodes, and never pods.

Each step is a function of what it observes: it makes at most the next write and answers at once. The caller asks again
until the answer is `Done`, perhaps from another process after a kill. Call `run.before_write()` before every write
that does not go through the Kubernetes client, and translate an SDK's errors into `NodePoolError`.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Protocol

from .._declare import Spec
from .._errors import InputError
from .._findings import Consents, Finding
from .._kube.client import KubeClient
from .._kube.cluster import Cluster
from .._kube.connection import Connection
from .._kube.objects import Node
from .._run import Run
from .._values import Json, flattened


@dataclass(frozen=True)
class Pool:
    """A pool that exists, or the design of one. Sizes are totals."""

    name: str
    size: int
    """The number of machines asked for."""
    machine_type: str | None = None
    version: str | None = None
    spec: Json = field(default_factory=dict)
    """All of it, in the provider's own field names. Stored in the migration record, so free of credentials."""
    scaling: Json | None = None
    """What `set_scaling` needs to bring the autoscaling back; None when it is off."""
    min_size: int | None = None
    max_size: int | None = None
    identity: str = ""
    """Tells this pool from an earlier one of its name: a UID or a creation time. Empty if the provider has none."""
    machines: int = 0
    """The machines that the provider counts now, which may not all be Nodes yet."""
    nodes: tuple[Node, ...] = ()
    deleting: bool = False

    def design(self) -> Json:
        observed = ("identity", "machines", "nodes", "deleting")
        return {item.name: getattr(self, item.name) for item in fields(self) if item.name not in observed}


@dataclass(frozen=True)
class ListedMachine:
    """A worker machine, as the provider itself lists it."""

    name: str
    pool: str | None
    """None if it maps to no pool, nor to any other group that is known."""
    node: str | None = None
    """The name of its Node, found by ID or address and never by a pool label; None if it has none."""


@dataclass(frozen=True)
class PoolRequest:
    """What the user asked for. None means: as the pool is, or as the one it is copied from."""

    name: str
    size: int | None = None
    machine_type: str | None = None
    version: str | None = None
    spec: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Change:
    field: str
    before: Any
    after: Any
    fixed: bool = False
    """It takes a new pool."""


@dataclass(frozen=True)
class Intent:
    """What a run is about to do, for the provider to object to."""

    pools: Mapping[str, Pool]
    wanted: Pool | None = None
    """To be created, or changed if it is among `pools`."""
    leaving: Pool | None = None
    """To be emptied, and deleted if `managed`."""
    managed: bool = True


@dataclass(frozen=True)
class Batch:
    """One round of provision, drain, soak and retire."""

    green: Pool
    """Green as it must stand before this round's drain."""
    nodes: tuple[str, ...] | None = None
    """The nodes that leave blue; None for all that remain, and the pool with them."""


@dataclass(frozen=True)
class Permission:
    group: str
    resource: str
    verbs: tuple[str, ...]
    namespace: str = ""


@dataclass(frozen=True)
class Done:
    pass


@dataclass(frozen=True)
class Waiting:
    reason: str


@dataclass(frozen=True)
class RunTasks:
    """A module cannot use SSH: the role runs these tasks on these hosts, then asks again."""

    tasks: str
    """A task file of the `common` role, which gets `hosts` and `variables`. None of them may hold a secret."""
    hosts: tuple[Json, ...]
    """Each has a `receipt`, which comes back in the provider's `inventory` setting once the tasks have succeeded."""
    reason: str
    variables: Json = field(default_factory=dict)


@dataclass(frozen=True)
class ByHand:
    """The run stops here, without failure, and the next one continues."""

    instructions: str


Step = Done | Waiting | RunTasks | ByHand


@dataclass(frozen=True)
class ProviderContext:
    settings: Json
    """The provider's own option, such as `ovh`, with its defaults."""
    run: Run
    consents: Consents
    connect: Callable[[Connection | None], KubeClient]
    """A client for that connection; with None, for the cluster that the user's connection options name."""
    cluster_is_named: bool
    """False when the user gave no kubeconfig, context or host, so that the provider may supply the connection."""
    temp_dir: str
    patience: float = 1200.0
    """The seconds for which to ride out an outage of the cloud."""


class Provider(Protocol):
    """Subclass it to get the defaults. The constructor takes a `ProviderContext`."""

    kube: KubeClient
    """The cluster whose pods move."""
    makes_machines: bool = True
    """Whether a new pool means fresh machines, and not ones that the user must supply."""
    counts_on_autoscaler: bool = True
    """Whether a plan may count on nodes that green's autoscaler adds only once pods wait for them."""

    def pools(self, nodes: Sequence[Node]) -> dict[str, Pool]:
        """Every pool, each with its share of the cluster's `nodes`. Refuses nodes that are another cluster's."""

    def machines(self, pool: Pool, nodes: Sequence[Node]) -> Sequence[ListedMachine] | None:
        """At least the pool's, with those on their way out, and any that map to no pool. None if it has no list.

        Asked after `pools` and before a removal, which waits until they and the pool's Nodes agree. Read-only.
        """
        return None

    def why_not_a_pool(self, name: str) -> str | None:
        """Why `pools` left out a group of this name, such as the control plane's, with the remedy."""
        return None

    def design(self, request: PoolRequest, base: Pool | None) -> Pool:
        """The pool asked for: `base` changed if it has that name, else a copy of it. Raises `InputError`."""

    def changes(self, current: Pool, wanted: Pool) -> list[Change]:
        """How they differ, leaving out what the provider sets or moves by itself."""

    def review(self, intent: Intent) -> list[Finding]:
        """Quota, limits, version skew, and the like. Read-only."""

    def predict_nodes(self, wanted: Pool, like: Pool | None) -> list[Node]:
        """The nodes that `wanted` will have. One with no `status.allocatable` is of unknown size."""

    def create(self, wanted: Pool, nodes: Sequence[Node]) -> Step:
        """Make it exist, with its machines. Never shrinks a pool that exists, and never sends a create twice."""

    def update(self, wanted: Pool, nodes: Sequence[Node]) -> Step:
        """Change what is mutable. The caller has seen that no node it could lose holds a pod."""

    def set_scaling(self, pool: Pool, scaling: Json | None) -> Step:
        """Turn autoscaling off, or back to an earlier `Pool.scaling`, without changing the size."""

    def keep_still(self, name: str, partner: str | None) -> None:
        """Stop the provider's own replacing of a pool's nodes, for a migration with `partner`; None puts that back.

        It keeps the originals itself, and does nothing to a pool that is not there.
        """
        return

    def delete(self, name: str, nodes: Sequence[Node]) -> Step:
        """Done once the pool and its Nodes are gone. The caller has just seen them empty."""

    def choose_victims(self, current: Pool, wanted: Pool) -> list[Node] | None:
        """The nodes that `remove_nodes` should take to shrink `current`; None if the provider picks them itself."""
        return None

    def remove_nodes(self, name: str, victims: Sequence[str], nodes: Sequence[Node]) -> Step:
        """Shrink a pool by exactly these empty nodes. Only asked of providers that choose victims or batches."""
        return ByHand(f"Remove the empty nodes {', '.join(victims)} from pool {name}.")

    def batches(self, blue: Pool, green: Pool) -> list[Batch]:
        return [Batch(green)]

    def released(self, leaving: Sequence[Node], staying: Sequence[Node]) -> Step:
        """Whether the cloud agrees that nothing depends on `leaving`: volumes, balancer members. Read-only."""
        return Done()

    def machines_gone(self, provider_ids: Sequence[str]) -> Step:
        """Whether the machines behind deleted Nodes have really ended. Read-only."""
        return Done()

    def permissions(self) -> list[Permission]:
        """What the provider's writes need of the Kubernetes API."""
        return []


class ManagedNodes:
    """Nodes and pods that a cloud keeps for itself. As it stands here there are none, as on most clusters."""

    namespaces: frozenset[str] = frozenset()
    """Those whose pods only the cloud may evict."""

    def manages(self, node: Node) -> bool:
        """Such a node takes a cordon, for good, and no other change."""
        return False

    def findings(self, leaving: Collection[str], every: Sequence[Node], must_return: bool = False) -> Iterator[Finding]:
        """Against a cordon of the nodes `leaving`."""
        return iter(())

    def refuse_to_reopen(self, nodes: Sequence[Node]) -> None:
        """Raises if one of them is cordoned for good."""

    def what_is_left(self, pods: Sequence[str], every: Sequence[Node], warn: Callable[[str], None]) -> Json:
        """For a module's result, of the `pods` that a drain has had to leave."""
        return {}


@dataclass(frozen=True)
class Registration:
    name: str
    description: str
    options: Spec
    load: Callable[[ProviderContext], Provider]
    pool_labels: tuple[str, ...]
    """The node labels that may name a node's pool."""
    targets: tuple[str, ...] = ()
    """Its options that say where to work, and so may not be blank."""
    runs: Callable[[KubeClient, Sequence[Node]], bool] | None = None
    """Whether it runs this cluster, if a pool label alone does not prove that."""
    managed_nodes: Callable[[Cluster], ManagedNodes | None] | None = None
    writes_pools: bool = True
    """If not, every migration is as with `manage_pools` off."""
    replaces_nodes: bool = False
    """It replaces any node with its pool label when it likes, so that nothing done to one in place lasts."""
    pool_of: Callable[[Node], str | None] | None = None
    """A node's pool for the inventory, where no label names it."""


def deleted_meanwhile(name: str) -> InputError:
    return InputError(f"Pool {name} was deleted meanwhile. Run again to create it.")


def spec_changes(before: Json, after: Json, is_fixed: Callable[[str], bool]) -> list[Change]:
    """The leaves that differ between two specs, by dotted path."""
    old, new = flattened(before), flattened(after)
    paths = sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))
    return [Change(path, old.get(path), new.get(path), is_fixed(path)) for path in paths]
