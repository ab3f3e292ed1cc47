"""The options that several modules share. Light enough for the action plugins to import."""

from __future__ import annotations

from .._declare import Spec, option

STOPS = ("plan", "provision", "canary", "drain", "soak", "retire")
CONNECTION: Spec = {
    "kubeconfig": option(
        "The path of a kubeconfig, several paths joined by C(:), or its content as a map or as text. Falls back to "
        "E(K8S_AUTH_KUBECONFIG), E(KUBECONFIG) and C(~/.kube/config), and never to the cluster in which Ansible itself"
        " runs. An empty value is an error, as it is for O(kubeconfig_content), O(context) and O(host).",
        "raw",
        env=["K8S_AUTH_KUBECONFIG"],
    ),
    "kubeconfig_content": option("The text of a kubeconfig. It takes the place of O(kubeconfig).", no_log=True),
    "context": option(
        "The kubeconfig's context. Falls back to E(K8S_AUTH_CONTEXT), then to its current context.",
        env=["K8S_AUTH_CONTEXT"],
    ),
    "host": option("The API server's URL, instead of a kubeconfig.", env=["K8S_AUTH_HOST"]),
    "api_key": option("A bearer token.", env=["K8S_AUTH_API_KEY"], no_log=True),
    "validate_certs": option(
        "Whether to verify the server's certificate.",
        "bool",
        env=["K8S_AUTH_VALIDATE_CERTS", "K8S_AUTH_VERIFY_SSL"],
        aliases=["verify_ssl"],
    ),
    "ca_cert": option(
        "The CA certificate's file.", "path", env=["K8S_AUTH_CA_CERT", "K8S_AUTH_SSL_CA_CERT"], aliases=["ssl_ca_cert"]
    ),
    "client_cert": option(
        "The client certificate's file.",
        "path",
        env=["K8S_AUTH_CLIENT_CERT", "K8S_AUTH_CERT_FILE"],
        aliases=["cert_file"],
    ),
    "client_key": option(
        "The client key's file.",
        "path",
        env=["K8S_AUTH_CLIENT_KEY", "K8S_AUTH_KEY_FILE"],
        no_log=False,
        aliases=["key_file"],
    ),
    "proxy": option("The URL of an HTTP, HTTPS or SOCKS5 proxy.", env=["K8S_AUTH_PROXY"]),
    "no_proxy": option("Hosts to reach without the proxy, separated by commas.", env=["K8S_AUTH_NO_PROXY"]),
    "impersonate_user": option("A user to act as.", env=["K8S_AUTH_IMPERSONATE_USER"]),
    "impersonate_groups": option("Groups to act as.", "list", env=["K8S_AUTH_IMPERSONATE_GROUPS"], elements="str"),
    "api_outage": option(
        "How long to wait for an API server that has answered before and is now away. That time does not count towards"
        " any timeout.",
        default="20m",
    ),
    "use_variables": option(
        "Take each option that the task does not set from the host's variable C(nodepool_OPTION), as the roles do. A "
        "misspelt C(nodepool_*) variable is then an error.",
        "bool",
        default=False,
    ),
}
CONSENT: Spec = {
    "allow": option(
        "Consents, each C(KIND) or C(KIND:namespace/name) with globs. A finding prints the one that lifts it. The "
        "kinds are C(downtime), C(pause), C(unmanaged_pods), C(local_data), C(left_behind), C(interrupt), "
        "C(strict_budget), C(other_evictor), C(node_limit), "
        "C(override_budget) (only with a name), C(unschedulable), C(irreversible_cordon), C(drift) and "
        "C(downgrade).",
        "list",
        elements="str",
        default=[],
    ),
}
NAMESPACE: Spec = {
    "namespace": option("Where the lock and the records of migrations are kept.", default="kube-system"),
}
CHANGING: Spec = {
    **CONSENT,
    **NAMESPACE,
    "timeout": option(
        "How long the work may take; in a migration, each phase but the soak. A timeout is a failure.", default="1h"
    ),
}
NODES: Spec = {
    "nodes": option("The nodes' names. Set either this or O(selector).", "list", elements="str"),
    "selector": option("A label selector as for kubectl, or a map of labels. It must match a node.", "raw"),
}
CAN_GROW: Spec = {
    "can_grow": option(
        "An autoscaler replaces these nodes with others like them, so a lack of room is only a warning.",
        "bool",
        default=False,
    ),
}
_RULE: Spec = {
    "match": option("The workload's C(namespace/name), with globs.", required=True),
    "strategy": option(
        "V(auto) starts a successor first wherever that is possible. V(evict) never does, and moves one pod at a time "
        "or within the budget. V(restart) asks for a rollout restart, which also replaces pods on other nodes.",
        default="auto",
        choices=["auto", "evict", "restart"],
    ),
    "settle": option("How long a new pod must have been Ready before the next one moves.", default="0"),
    "profile": option(
        "The app that it is: V(redis-cluster), V(redis-sentinel), V(patroni), V(etcd), or the name of an entry of "
        "C(profiles). Its followers then move first, and its leader hands over. V(none) turns off the profile that its"
        " labels would give it."
    ),
    "before_evict": option(
        "A command like C(ready_check), that runs after it and just before each eviction of a Ready pod; with C(exec),"
        " in that pod. Both find the pod in E(NODEPOOL_POD), and those that have moved in E(NODEPOOL_MOVED_PODS).",
        "raw",
    ),
    "ready_check": option(
        "A command that must succeed before each eviction and after the last move, and is repeated until it does. A "
        "list or words run on the controller. A map of C(exec) and, optionally, C(container) runs in every Ready pod. "
        "Neither has a shell.",
        "raw",
    ),
}
_PROFILE: Spec = {
    "name": option("What a rule's C(profile) calls it. It replaces a built-in profile of that name.", required=True),
    "selector": option("The labels of its pods. A profile with no command then needs no rule.", "raw"),
    "leader": option("The labels of a pod that leads, and so moves last.", "raw"),
    "leader_check": option("A command that exits with 0 for a pod that leads, and with 1 for any other.", "raw"),
    "joined": option("The labels that a Ready pod gets once it has caught up.", "raw"),
    "resource": option("The custom resource that has its status, as C(PLURAL.GROUP)."),
    "resource_label": option("The pods' label that holds that resource's name, if it is not the workload's."),
    "whole": option(
        "Dotted paths in that resource, each with a glob or with C(=PATH). No pod moves until all agree.", "dict"
    ),
    "settle": option("How long a new pod must have been Ready before that status is believed.", default="0"),
    "ready_check": option("A command, as in a rule.", "raw"),
    "hand_over": option("A command that makes the leader a follower. It is repeated until the pod is one.", "raw"),
    "operator_hands_over": option(
        "Its operator moves the lead off a cordoned node: V(first), before any follower may move, or V(last).",
        choices=["first", "last"],
    ),
    "restart_annotation": option("Set to C(true) on a pod in place of its eviction, for its operator to restart it."),
    "warning": option("What the plan says of it."),
    "advice": option("What the progress line says while a new pod has started and does not serve."),
}
DRAIN: Spec = {
    "workloads": option(
        "Rules for single workloads. The first that matches applies.",
        "list",
        elements="dict",
        default=[],
        options=_RULE,
    ),
    "profiles": option(
        "Your own descriptions of apps, beside the built-in ones.",
        "list",
        elements="dict",
        default=[],
        options=_PROFILE,
    ),
    "max_in_flight": option("The most pods that may be starting at once because of the drain.", "int", default=80),
    "max_stateful_in_flight": option(
        "The same, for pods of StatefulSets and operators, and for pods with a claim.", "int", default=10
    ),
    "batch_size": option(
        "How many nodes are emptied at a time, or V(0) for all. All are cordoned first either way.", "int", default=0
    ),
    "batch_pause": option("A pause between two batches.", default="0"),
    "pull_nodes": option(
        "The most nodes onto which the images of a pod that gets no successor are pulled before it is evicted, or V(0)"
        " to pull none.",
        "int",
        default=20,
    ),
    "taint_first": option(
        "Taint the nodes, and cordon each only once it is empty or one of its pods is refused. For load balancers that"
        " drop a cordoned node.",
        "bool",
        default=False,
    ),
    "balancer_delay": option(
        "Behind C(externalTrafficPolicy: Local), a host port, or a load balancer that targets pods with no readiness "
        "gate, how long a pod stays beside its successor.",
        default="60s",
    ),
    "balancer_drain": option(
        "How long an emptied node is kept after it has left the external load balancers. A soak counts towards it. It "
        "applies only if the cluster has a LoadBalancer or NodePort Service. A pod that a load balancer targets is "
        "kept as long after it has left its Services.",
        default="60s",
    ),
    "endpoint_drain": option(
        "How long a pod with no preStop hook is out of its Services, with its successor serving, before it is evicted."
        " This removes a label from the pod, and only where no budget or network policy depends on it. V(0) turns it "
        "off.",
        default="5s",
    ),
}
WINDOW: Spec = {
    "window": option(
        "When work may start, as C([DAYS] HH:MM-HH:MM [ZONE]), such as C(Mon-Fri 22:00-04:00 Europe/Paris). The zone "
        "is UTC by default. Semicolons separate several. Outside it nothing starts or resumes. A step that has begun "
        "runs to its end, and a hold or a rollback never waits."
    ),
}
FAIL_ON: Spec = {
    "fail_on": option(
        "What makes a playbook that did all that it was asked end with a failure all the same, for pipelines.",
        "list",
        elements="str",
        default=[],
        choices=["drift", "attention", "paused", "warning"],
    ),
}
