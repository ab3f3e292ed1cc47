"""Cluster API's resources as far as the stand-in needs them, and those of the lab's own providers."""

from lab.binaries import KUBERNETES_VERSION

GROUP = "cluster.x-k8s.io"
INFRASTRUCTURE, BOOTSTRAP, CONTROL_PLANE = (
    f"{name}.{GROUP}" for name in ("infrastructure", "bootstrap", "controlplane")
)
NAMESPACE, CLUSTER, CLASS = "fleet", "shop", "standard"
VERSION = f"v{KUBERNETES_VERSION}"

CLUSTER_NAME, DEPLOYMENT_NAME = f"{GROUP}/cluster-name", f"{GROUP}/deployment-name"
ENTRY_NAME, OWNED = f"topology.{GROUP}/deployment-name", f"topology.{GROUP}/owned"
DELETE_MACHINE = f"{GROUP}/delete-machine"
MIN_SIZE, MAX_SIZE = (f"{GROUP}/cluster-api-autoscaler-node-group-{end}-size" for end in ("min", "max"))

ANY = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
TEXT, NUMBER, FLAG = {"type": "string"}, {"type": "integer", "minimum": 0}, {"type": "boolean"}
LIST = {"type": "array", "items": ANY}


def _object(required=(), **fields):
    return {"type": "object", "properties": fields, **({"required": list(required)} if required else {})}


def _definition(group, kind, version, spec, contract=False):
    plural = kind.lower() + ("es" if kind.endswith("s") else "s")
    schema = {"openAPIV3Schema": _object(spec=spec, status=ANY)}
    served = {"name": version, "served": True, "storage": True, "schema": schema, "subresources": {"status": {}}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}", "labels": {f"{GROUP}/v1beta2": version} if contract else {}},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [served],
        },
    }


def core_definitions(version):
    """Each version has only its own fields, so a strict write of the other's fails."""
    is_new = version == "v1beta2"
    never_empty = {"minProperties": 1} if is_new else {}
    texts = {"type": "object", "additionalProperties": TEXT}
    metadata = _object(labels=texts, annotations=texts) | never_empty
    where = {"apiGroup": TEXT} if is_new else {"apiVersion": TEXT, "namespace": TEXT}
    reference = _object(["kind", "name", next(iter(where))], kind=TEXT, name=TEXT, **where)
    limits = {"deletion": ANY | never_empty, "taints": LIST} if is_new else {"nodeDrainTimeout": TEXT}
    rollout = {"rollout": ANY | never_empty} if is_new else {"strategy": ANY}
    machine = _object(
        ["clusterName", "bootstrap", "infrastructureRef"],
        **dict.fromkeys(("clusterName", "version", "failureDomain", "providerID"), TEXT),
        bootstrap=_object(configRef=reference, dataSecretName=TEXT),
        infrastructureRef=reference,
        **limits,
    )
    deployment = _object(
        ["clusterName", "template"],
        clusterName=TEXT,
        replicas=NUMBER,
        paused=FLAG,
        selector=ANY,
        template=_object(metadata=metadata, spec=machine),
        **rollout,
        **({"deletion": ANY} if is_new else {"rolloutAfter": TEXT}),
    )
    entry = _object(
        ["class", "name"],
        **dict.fromkeys(("class", "name", "failureDomain"), TEXT),
        replicas=NUMBER,
        metadata=metadata,
        variables=_object(overrides=LIST | {"minItems": int(is_new)}) | never_empty,
        **limits | rollout,
    )
    rule = f"!has(self.replicas) || !has(self.metadata) || !has(self.metadata.annotations) || !('{MIN_SIZE}' in self.metadata.annotations)"  # noqa: E501
    entry["x-kubernetes-validations"] = [
        {"rule": rule, "message": "replicas cannot be set with autoscaler annotations"}
    ]
    entries = {"type": "array", "items": entry, "maxItems": 100, "minItems": int(is_new)}
    topology = _object(
        version=TEXT,
        variables=LIST,
        workers=_object(machineDeployments=entries) | never_empty,
        **({"classRef": ANY} if is_new else {"class": TEXT}),
    )
    cluster = _object(paused=FLAG, topology=topology, controlPlaneRef=reference, infrastructureRef=reference)
    cluster["anyOf"] = [{"required": [name]} for name in ("topology", "controlPlaneRef", "infrastructureRef")]
    specs = {"Cluster": cluster, "MachineDeployment": deployment, "MachineSet": deployment, "Machine": machine}
    specs |= dict.fromkeys(("ClusterClass", "MachineHealthCheck", "MachineDrainRule"), ANY)
    return [_definition(GROUP, kind, version, spec) for kind, spec in specs.items()]


def provider_definitions(whole):
    """Without `whole`, only the templates of machines, which is all that the stand-in's controllers read."""
    machine = _object(instanceType=TEXT, image=TEXT, diskGiB=NUMBER, providerID=TEXT)
    kinds = [
        (INFRASTRUCTURE, "LabMachineTemplate", _object(template=_object(metadata=ANY, spec=machine))),
        (BOOTSTRAP, "KubeadmConfigTemplate", ANY),
    ]
    if whole:
        kinds += [(INFRASTRUCTURE, "LabMachine", machine), (BOOTSTRAP, "KubeadmConfig", ANY)]
        kinds += [(INFRASTRUCTURE, kind, ANY) for kind in ("LabCluster", "LabClusterTemplate")]
        kinds += [(CONTROL_PLANE, kind, ANY) for kind in ("LabControlPlane", "LabControlPlaneTemplate")]
    # A provider's version is its own, and a v1beta2 reference does not say it.
    return [_definition(group, kind, "v1alpha7", spec, contract=True) for group, kind, spec in kinds]


def manifest(api_version, kind, name, spec, **metadata):
    metadata = {"name": name, "namespace": NAMESPACE, **metadata}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}


def template(group, kind, name, spec):
    return manifest(f"{group}/v1alpha7", kind, name, {"template": {"spec": spec}})


def reference_to(item, version):
    own = (
        {"apiGroup": item["apiVersion"].partition("/")[0]}
        if version == "v1beta2"
        else {"apiVersion": item["apiVersion"]}
    )
    return own | {"kind": item["kind"], "name": item["metadata"]["name"]}


def bootstrap_template(name, version, labels=None, taints=()):
    """With a secret in it, as many have."""
    text = ",".join(f"{key}={value}" for key, value in (labels or {}).items())
    arguments = [{"name": "node-labels", "value": text}] if version == "v1beta2" else {"node-labels": text}
    join = {"nodeRegistration": {"kubeletExtraArgs": arguments, "taints": list(taints)}}
    files = [{"path": "/etc/registry", "content": "password: in-the-bootstrap-template"}]
    return template(BOOTSTRAP, "KubeadmConfigTemplate", name, {"joinConfiguration": join, "files": files})


def cluster_class(version, machine_type):
    """The class, last, and its templates. One variable sets the workers' machine type, and another is a decoy."""
    parts = {
        "infrastructure": template(INFRASTRUCTURE, "LabClusterTemplate", CLASS, {"region": "lab"}),
        "controlPlane": template(CONTROL_PLANE, "LabControlPlaneTemplate", CLASS, {"tier": "free"}),
    }
    worker = {
        "infrastructure": template(INFRASTRUCTURE, "LabMachineTemplate", CLASS, {"instanceType": machine_type}),
        "bootstrap": bootstrap_template(CLASS, version),
    }

    def references(templates):
        key = "templateRef" if version == "v1beta2" else "ref"
        return {name: {key: reference_to(item, "v1beta1")} for name, item in templates.items()}

    selector = {key: worker["infrastructure"][key] for key in ("apiVersion", "kind")}
    selector["matchResources"] = {"machineDeploymentClass": {"names": ["worker"]}}
    patch = {"op": "replace", "path": "/spec/template/spec/instanceType", "valueFrom": {"variable": "workerType"}}
    own = references(worker) if version == "v1beta2" else {"template": references(worker)}
    spec = references(parts) | {
        "workers": {"machineDeployments": [{"class": "worker", **own}]},
        "variables": [
            {"name": name, "required": False, "schema": {"openAPIV3Schema": TEXT}}
            for name in ("workerType", "controlPlaneType", "bastionType")
        ],
        "patches": [{"name": "type", "definitions": [{"selector": selector, "jsonPatches": [patch]}]}],
    }
    return [*parts.values(), *worker.values(), manifest(f"{GROUP}/{version}", "ClusterClass", CLASS, spec)]
