"""Karpenter's resources, with the defaults and the rules that a client can run into."""

GROUP, CLASS_GROUP, CLASS_KIND = "karpenter.sh", "karpenter.kwok.sh", "KWOKNodeClass"
TEXT = {"type": "string"}
TEXTS = {"type": "object", "additionalProperties": TEXT}
QUANTITIES = {
    "type": "object",
    "additionalProperties": {"x-kubernetes-int-or-string": True, "pattern": r"^[0-9.]+([KMGT]i|[mkMGT])?$"},
}
ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
DURATION = TEXT | {"pattern": "^(([0-9]+[smh])+|Never)$"}
OPERATORS = ["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Gte", "Lte"]


def _object(required="", rules=None, **properties):
    validations = [{"rule": rule, "message": message} for message, rule in (rules or {}).items()]
    schema = {"type": "object", "properties": properties, "required": required.split()}
    return schema | {"x-kubernetes-validations": validations}


def _list(items):
    return {"type": "array", "items": items, "maxItems": 100}


def _machine(rules=None, **more):
    taints = _list(_object("key effect", key=TEXT, value=TEXT, effect=TEXT, timeAdded=TEXT))
    requirement = _object(
        "key operator",
        {"requirements with operator 'In' must have a value": "self.operator != 'In' || size(self.values) > 0"},
        key=TEXT,
        operator=TEXT | {"enum": OPERATORS},
        values=_list(TEXT),
        minValues={"type": "integer", "minimum": 1},
    )
    return _object(
        "nodeClassRef requirements",
        rules,
        nodeClassRef=_object("group kind name", group=TEXT, kind=TEXT, name=TEXT),
        requirements=_list(requirement),
        taints=taints,
        startupTaints=taints,
        expireAfter=DURATION | {"default": "720h"},
        terminationGracePeriod=DURATION,
        **more,
    )


def _pool():
    budget = _object("nodes", nodes=TEXT, reasons=_list(TEXT), schedule=TEXT, duration=TEXT)
    disruption = _object(
        "consolidateAfter",
        consolidateAfter=DURATION,
        consolidationPolicy=TEXT | {"default": "WhenEmptyOrUnderutilized"},
        budgets=_list(budget) | {"default": [{"nodes": "10%"}]},
    )
    only_nodes = "!has(self.limits) || size(self.limits) == 0 || (size(self.limits) == 1 && 'nodes' in self.limits)"
    rules = {
        "a NodePool stays static or dynamic": "has(self.replicas) == has(oldSelf.replicas)",
        "a static NodePool takes only limits.nodes": f"!has(self.replicas) || {only_nodes}",
        "a static NodePool takes no weight": "!has(self.replicas) || !has(self.weight)",
    }
    return _object(
        "template",
        rules,
        template=_object("spec", metadata=_object(labels=TEXTS, annotations=TEXTS), spec=_machine()),
        disruption=disruption | {"default": {"consolidateAfter": "0s"}},
        limits=QUANTITIES,
        weight={"type": "integer", "minimum": 1, "maximum": 100},
        replicas={"type": "integer", "minimum": 0},
    )


def _definition(group, version, kind, plural, spec, status=ANYTHING):
    schema = {"openAPIV3Schema": _object(spec=spec, status=status)}
    served = {"name": version, "served": True, "storage": True, "schema": schema, "subresources": {"status": {}}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {"group": group, "scope": "Cluster", "names": {"kind": kind, "plural": plural}, "versions": [served]},
    }


def definitions():
    claim = _machine({"spec is immutable": "self == oldSelf"}, resources=_object(requests=QUANTITIES))
    ready = ANYTHING | {"default": {"conditions": [{"type": "Ready", "status": "True"}]}}
    return [
        _definition(GROUP, "v1", "NodePool", "nodepools", _pool()),
        _definition(GROUP, "v1", "NodeClaim", "nodeclaims", claim),
        _definition(CLASS_GROUP, "v1alpha1", CLASS_KIND, "kwoknodeclasses", _object(nodeRegistrationDelay=TEXT), ready),
    ]
