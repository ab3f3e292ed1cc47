"""Autopilot's restrictions, as admission rules on the lab's real API server."""

from lab.api import Api, ApiError
from lab.waiting import wait_for

ADMISSION = "admissionregistration.k8s.io/v1"
WEBHOOK = "sasecret-redacter.config.common-webhooks.networking.gke.io"
MANAGED_NAMESPACES = ["kube-system", "gke-gmp-system"]
NO_NODE_UPDATES = "GKE Warden rejected the request: [denied by autogke-no-node-updates] "


def _kept(*fields):
    return " && ".join(f"object.{field} == oldObject.{field}" for field in fields)


def _rule(name, operations, resources, validations, **constraints):
    rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": operations, "resources": resources}
    spec = {
        "matchConstraints": {"resourceRules": [rule], **constraints},
        # Google's own controllers are the lab's `admin`.
        "matchConditions": [{"name": "customer", "expression": "request.userInfo.username in ['product', 'peer']"}],
        "validations": [{"reason": "Forbidden", **validation} for validation in validations],
    }
    header = {"apiVersion": ADMISSION, "metadata": {"name": name}}
    binding = {"policyName": name, "validationActions": ["Deny"]}
    return [
        header | {"kind": "ValidatingAdmissionPolicy", "spec": spec},
        header | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding},
    ]


def _node_rules():
    is_standard = "!object.metadata.name.startsWith('gk3-')"
    was_cordoned, is_cordoned = (f"{node}.spec.?unschedulable.orValue(false)" for node in ("oldObject", "object"))
    only_cordon = _kept("metadata.?labels", "metadata.?annotations", "spec.?taints")
    validations = [
        {
            "expression": f"{is_standard} || {is_cordoned} || !{was_cordoned}",
            "message": f"{NO_NODE_UPDATES}Uncordon on nodes is not allowed in Autopilot.",
        },
        {
            "expression": f"{is_standard} || ({only_cordon})",
            "message": f"{NO_NODE_UPDATES}Changes to nodes other than a cordon are not allowed in Autopilot.",
        },
    ]
    return _rule("autogke-no-node-updates", ["UPDATE"], ["nodes"], validations)


def _namespace_rules():
    message = (
        "'GKE Warden authz [denied by managed-namespaces-limitation]: the namespace \"' + request.namespace"
        " + '\" is managed and the request is denied'"
    )
    managed = {"key": "kubernetes.io/metadata.name", "operator": "In", "values": MANAGED_NAMESPACES}
    validations = [{"expression": "request.?namespace.orValue('') == ''", "messageExpression": message}]
    return _rule(
        "managed-namespaces-limitation",
        ["CREATE", "UPDATE", "DELETE"],
        ["*/*"],
        validations,
        namespaceSelector={"matchExpressions": [managed]},
    )


def restrict(lab, node, whole_cluster=True):
    """Put the rules in force; `node` is a `gk3-` one to try them on. A Standard cluster has only those for nodes."""
    objects = _node_rules()
    if whole_cluster:
        webhook = {"apiVersion": ADMISSION, "kind": "MutatingWebhookConfiguration", "metadata": {"name": WEBHOOK}}
        objects = [*_namespace_rules(), *objects, webhook]
    lab.apply(*objects, wait=False)
    peer = Api(lab.url, lab.control_plane.authority.cert_file, lab.tokens["peer"])
    trials = [peer.path("nodes", node), *[peer.path("serviceaccounts", "default", "kube-system")] * whole_cluster]

    def is_refused(path):
        try:
            patch, merge = {"metadata": {"labels": {"trial": "1"}}}, {"Content-Type": "application/merge-patch+json"}
            peer.request("PATCH", path, patch, query={"dryRun": "All"}, headers=merge)
        except ApiError as error:
            return "denied by" in str(error)
        return False

    wait_for(lambda: all(map(is_refused, trials)), "Autopilot's admission rules to take effect")
    peer.close()
