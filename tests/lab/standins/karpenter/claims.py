"""The claim that Karpenter makes from a NodePool."""

import hashlib
import json

from lab.standins.karpenter.crds import GROUP

POOL, HASH, HASH_VERSION = f"{GROUP}/nodepool", f"{GROUP}/nodepool-hash", f"{GROUP}/nodepool-hash-version"


def name_of(item):
    return item["metadata"]["name"]


def pool_of(item):
    return item["metadata"].get("labels", {}).get(POOL)


def status_of(item, field):
    return item.get("status", {}).get(field)


def hashes(pool):
    """Requirements are left out: they are compared with a claim's labels instead."""
    template = pool["spec"]["template"]
    text = json.dumps(template | {"spec": template["spec"] | {"requirements": None}}, sort_keys=True)
    return {HASH: hashlib.sha256(text.encode()).hexdigest()[:16], HASH_VERSION: "v3"}


def claim_for(pool, chosen=None, requests=None):
    """`chosen` are labels that narrow the pool's requirements."""
    template, name = pool["spec"]["template"], name_of(pool)
    metadata, reference = template.get("metadata", {}), template["spec"]["nodeClassRef"]
    own = {POOL: name, f"{reference['group']}/{reference['kind'].lower()}": reference["name"]}
    narrowed = [{"key": key, "operator": "In", "values": [value]} for key, value in (chosen or {}).items()]
    stamps = {key: pool["metadata"]["annotations"][key] for key in (HASH, HASH_VERSION)}
    owner = {"apiVersion": f"{GROUP}/v1", "kind": "NodePool", "name": name, "uid": pool["metadata"]["uid"]}
    return {
        "apiVersion": f"{GROUP}/v1",
        "kind": "NodeClaim",
        "metadata": {
            "generateName": f"{name}-",
            "labels": metadata.get("labels", {}) | own,
            "annotations": metadata.get("annotations", {}) | stamps,
            "ownerReferences": [owner | {"blockOwnerDeletion": True}],
        },
        "spec": template["spec"]
        | {"requirements": narrowed + template["spec"]["requirements"], "resources": {"requests": requests or {}}},
    }
