"""Puts pods on chosen nodes, without a pin in their spec that would keep them there."""

import contextlib

from lab.api import unless_gone
from lab.objects import belongs_to_node, has_condition, is_terminating, node_of

CORDON_TAINT = "node.kubernetes.io/unschedulable"


@contextlib.contextmanager
def scheduler_held(lab):
    """Meanwhile new pods stay Pending for `place`, but for those of DaemonSets. Earlier cordons outlast it."""
    opened = {node["metadata"]["name"] for node in lab.api.list("nodes")} - lab.cordoned()
    _cordon(lab, opened, True)
    yield
    _cordon(lab, opened, False)
    # The scheduler's refusal of a pod can be written after its binding.
    for pod in lab.pods():
        if node_of(pod) and pod["status"].get("conditions") and not has_condition(pod, "PodScheduled"):
            patch = {"status": {"conditions": [{"type": "PodScheduled", "status": "True", "reason": None}]}}
            name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
            unless_gone(lab.api.patch, "pods", name, patch, namespace, subresource="status", kind="strategic")


def place(lab, app, nodes):
    """Bind one new pod of an app to each of these nodes, in the order of the pods' names. Return those names."""

    def unbound():
        pods = (pod for pod in lab.pods(app) if not (node_of(pod) or is_terminating(pod) or belongs_to_node(pod)))
        pods = (pod for pod in pods if pod["status"].get("conditions"))  # the scheduler has refused it
        return sorted((pod["metadata"]["name"], pod["metadata"]["namespace"]) for pod in pods)

    lab.wait_for(lambda: len(unbound()) >= len(nodes), f"{len(nodes)} new pods of {app}")
    chosen = unbound()[: len(nodes)]
    for (name, namespace), node in zip(chosen, nodes, strict=True):
        binding = {"apiVersion": "v1", "kind": "Binding", "metadata": {"name": name}, "target": {"name": node}}
        lab.api.request("POST", lab.api.path("pods", name, namespace) + "/binding", binding)
    return [name for name, _ in chosen]


def _cordon(lab, names, wanted):
    for name in names:
        lab.api.patch("nodes", name, {"spec": {"unschedulable": wanted}})

    def has_followed():
        nodes = (node for node in lab.api.list("nodes") if node["metadata"]["name"] in names)
        return all(any(t["key"] == CORDON_TAINT for t in node["spec"].get("taints", [])) == wanted for node in nodes)

    lab.wait_for(has_followed, "the nodes' taints to follow their cordons")
