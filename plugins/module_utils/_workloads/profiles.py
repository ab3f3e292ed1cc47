"""What is known of an app: how to recognise it, who leads, when it is whole, and how it hands over."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace

from .._kube.objects import Pod
from .._kube.selectors import keys_of, matches, parse_selector
from .._values import Json
from .apps import etcd, patroni, redis
from .apps.members import Members


@dataclass(frozen=True)
class InPod:
    argv: tuple[str, ...]
    container: str = ""


Command = tuple[str, ...] | InPod
"""Plain words run on the controller, and none are no command."""


@dataclass(frozen=True)
class Client:
    """An app's own client, run in its pods. It does the work of `ready_check`, `leader_check` and `hand_over`."""

    runs_in: Callable[[Pod, Iterable[Pod]], bool]
    """Whether a pod, among those of its namespace, looks like this app."""
    is_server: Callable[[Json], bool]
    """Whether a container does."""
    leaders: Callable[[Members], list[Pod]]
    """Raises NotYetError unless the app is whole."""
    hand_over: Callable[[Members, Pod], None]


@dataclass(frozen=True)
class Profile:
    """docs/apps.md describes the fields."""

    name: str
    selector: Callable[[Pod], bool] | None = None
    leader: Callable[[Pod], bool] | None = None
    joined: Callable[[Pod, Sequence[Pod]], bool] | None = None
    resource: str = ""
    resource_label: str = ""
    whole: dict[str, str] = field(default_factory=dict, hash=False)
    settle: float = 0.0
    operator_hands_over: str = ""
    restart_annotation: str = ""
    warning: str = ""
    advice: str = ""
    ready_check: Command = ()
    leader_check: Command = ()
    hand_over: Command = ()
    client: Client | None = None

    @property
    def has_commands(self) -> bool:
        return bool(self.ready_check or self.leader_check or self.hand_over or self.client)

    @property
    def has_leader(self) -> bool:
        return bool(self.leader or self.leader_check or self.client)

    def over(self, other: Profile) -> Profile:
        """The other's fields, where this one leaves them open."""
        return replace(other, **{item.name: value for item in fields(self) if (value := getattr(self, item.name))})


def labelled(*selectors: object) -> Callable[[Pod], bool]:
    """By any of them."""
    parsed = list(map(parse_selector, selectors))
    return lambda pod: any(matches(selector, pod.labels) for selector in parsed)


def joined_by(selector: object) -> Callable[[Pod, Sequence[Pod]], bool]:
    """An app that sets no such label on any pod is not waited for."""
    parsed = parse_selector(selector)
    keys = keys_of(parsed)
    return lambda pod, peers: matches(parsed, pod.labels) or not any(keys & peer.labels.keys() for peer in peers)


NONE = Profile("none")
BUILT_IN = (
    Profile(
        "cloudnative-pg",
        selector=labelled("cnpg.io/cluster"),
        leader=labelled("cnpg.io/instanceRole=primary", "role=primary"),
        resource="clusters.postgresql.cnpg.io",
        resource_label="cnpg.io/cluster",
        whole={
            "status.phase": "Cluster in healthy state",
            "status.readyInstances": "=spec.instances",
            "status.currentPrimary": "=status.targetPrimary",
        },
        operator_hands_over="last",
    ),
    Profile(
        "zalando",
        selector=labelled("spilo-role"),
        leader=patroni.leads,
        joined=patroni.has_joined,
        resource="postgresqls.acid.zalan.do",
        resource_label="cluster-name",
        whole={"status.PostgresClusterStatus": "Running"},
        operator_hands_over="first",
        warning="Its operator switches over when the node is cordoned, within its maintenance windows and only once.",
    ),
    Profile("patroni-labels", selector=patroni.reports, leader=patroni.leads, joined=patroni.has_joined),
    Profile(
        "strimzi",
        selector=labelled("strimzi.io/kind=Kafka,strimzi.io/cluster"),
        resource="kafkas.kafka.strimzi.io",
        resource_label="strimzi.io/cluster",
        whole={"status.conditions.Ready.status": "True"},
        restart_annotation="strimzi.io/manual-rolling-update",
    ),
    Profile(
        "eck",
        selector=labelled("elasticsearch.k8s.elastic.co/cluster-name"),
        resource="elasticsearches.elasticsearch.k8s.elastic.co",
        resource_label="elasticsearch.k8s.elastic.co/cluster-name",
        whole={"status.health": "green"},
        settle=30.0,  # The operator polls for the health, so it is stale at first.
    ),
    Profile(
        "rabbitmq",
        selector=labelled("app.kubernetes.io/part-of=rabbitmq,app.kubernetes.io/component=rabbitmq"),
        resource="rabbitmqclusters.rabbitmq.com",
        resource_label="app.kubernetes.io/name",
        whole={
            "status.conditions.AllReplicasReady.status": "True",
            "status.conditions.ClusterAvailable.status": "True",
            "status.quorumStatus?": "ok*",
        },
        settle=10.0,  # Its probe only opens a port.
    ),
    Profile(
        "vault",
        selector=labelled("vault-active", "vault-sealed", "app.kubernetes.io/name=vault,component=server"),
        leader=labelled("vault-active=true"),
        joined=joined_by("vault-sealed=false"),
        warning="Without auto-unseal each new pod comes back sealed, and the drain waits for a person to unseal it.",
        advice="if it is sealed, a person must run: kubectl -n $(NODEPOOL_NAMESPACE) exec -it $(NODEPOOL_POD) -- "
        "vault operator unseal",
    ),
    Profile(
        "redis-cluster",
        client=Client(redis.in_cluster, redis.is_server, redis.cluster_leaders, redis.cluster_hand_over),
    ),
    Profile(
        "redis-sentinel",
        client=Client(redis.under_sentinel, redis.is_server, redis.sentinel_leaders, redis.sentinel_hand_over),
    ),
    Profile("patroni", client=Client(patroni.runs_in, patroni.is_server, patroni.leaders, patroni.hand_over)),
    Profile("etcd", client=Client(etcd.runs_in, etcd.is_server, etcd.leaders, etcd.hand_over)),
)
