"""OVHcloud's `NodePool` resource, in its `2022` and `current` schemas."""

GROUP = "kube.cloud.ovh.com"
NAME = f"nodepools.{GROUP}"
STRING, BOOLEAN = {"type": "string"}, {"type": "boolean"}


def _count(maximum=None):
    return {"type": "integer", "format": "int32", "minimum": 0} | ({"maximum": maximum} if maximum else {})


def _object(properties, required=()):
    return {"type": "object", "properties": properties, "required": list(required)}


def _complete(**properties):
    return _object(properties, properties)


def _list(items):
    return {"type": "array", "items": items}


def _nullable(schema):
    return {**schema, "nullable": True}


def _fixed(name, unset, relation="=="):
    old, new = (f"(has({side}.{name}) ? {side}.{name} : {unset})" for side in ("oldSelf", "self"))
    return {"rule": f"{old} {relation} {new}", "message": f"{name} is not editable"}


def _spec(schema):
    autoscaling = {
        "scaleDownUnneededTimeSeconds": _nullable(_count()),
        "scaleDownUnreadyTimeSeconds": _nullable(_count()),
        "scaleDownUtilizationThreshold": _nullable(STRING),
    }
    fields = {"flavor": STRING, "autoscaling": _nullable(_object(autoscaling))}
    optional = {"antiAffinity": BOOLEAN, "autoscale": BOOLEAN, "monthlyBilled": BOOLEAN, "minNodes": _count(100)}
    rules = [_fixed("flavor", "''"), _fixed("antiAffinity", "false")]
    rules.append(_fixed("monthlyBilled", "false", "==" if schema == "2022" else "<="))
    if schema == "2022":
        fields |= optional | {"desiredNodes": _count(100), "maxNodes": _count(100)}
        return _object(fields, ["desiredNodes", "flavor"]) | {"x-kubernetes-validations": rules}
    text_map = {"type": "object", "additionalProperties": STRING}
    taint = _object({"key": STRING, "value": STRING, "effect": STRING, "timeAdded": STRING}, ["key", "effect"])
    optional |= {"maxNodes": _count(999), "availabilityZones": _list(STRING | {"maxLength": 63}) | {"maxItems": 3}}
    fields |= {name: _nullable(field) for name, field in optional.items()}
    fields |= {"desiredNodes": _count(999), "attachFloatingIPs": _object({"enabled": BOOLEAN})}
    fields["template"] = _complete(
        metadata=_complete(labels=text_map, annotations=text_map, finalizers=_list(STRING)),
        spec=_complete(taints=_list(taint), unschedulable=BOOLEAN),
    )
    return _object(fields, ["flavor"]) | {"x-kubernetes-validations": [*rules, _fixed("availabilityZones", "[]")]}


def definition(schema):
    status = dict.fromkeys(("currentNodes", "availableNodes", "upToDateNodes", "observedGeneration"), _count())
    status["conditions"] = _list({"type": "object", "x-kubernetes-preserve-unknown-fields": True})
    root = _object({"spec": _spec(schema), "status": _object(status)})
    root["properties"]["metadata"] = {
        "type": "object",
        "properties": {"name": STRING | {"pattern": "^[a-z][a-z0-9-]*$", "maxLength": 63}},
    }
    columns = {
        "Flavor": ("string", ".spec.flavor"),
        "Autoscaled": ("boolean", ".spec.autoscale"),
        "Desired": ("integer", ".spec.desiredNodes"),
        "Current": ("integer", ".status.currentNodes"),
        "Available": ("integer", ".status.availableNodes"),
    }
    scale = {"specReplicasPath": ".spec.desiredNodes", "statusReplicasPath": ".status.currentNodes"}
    version = {
        "name": "v1alpha1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": root},
        "subresources": {"status": {}, "scale": scale},
        "additionalPrinterColumns": [
            {"name": name, "type": kind, "jsonPath": path} for name, (kind, path) in columns.items()
        ],
    }
    names = {"kind": "NodePool", "plural": "nodepools", "singular": "nodepool"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": NAME},
        "spec": {"group": GROUP, "scope": "Cluster", "names": names, "versions": [version]},
    }
