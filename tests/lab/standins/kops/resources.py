"""What kOps derives from a cluster's spec, and its report of how the cloud differs. Written from its source."""

import difflib
import hashlib
import json
import re

BALANCER_FIELDS = {"TargetGroups": "targetGroupArn", "LoadBalancers": "loadBalancerName"}


def cloud_name(cluster, group):
    name, cluster_name = group["metadata"]["name"], cluster["metadata"]["name"]
    if cluster["spec"]["cloudProvider"] == "gce":
        return f"a-{name}-{cluster_name}".replace(".", "-")
    return f"{name}.masters.{cluster_name}" if group["spec"]["role"] == "Master" else f"{name}.{cluster_name}"


def as_stored(spec):
    """Go leaves out empty lists and plain zeroes, and writes a duration in full."""
    spec = {
        key: value for key, value in spec.items() if value not in ([], "") and (key, value) != ("autoscalePriority", 0)
    }
    if hours := re.fullmatch(r"\d+h", spec.get("maxInstanceLifetime", "")):
        spec["maxInstanceLifetime"] = f"{hours[0]}0m0s"
    return spec


def balancers(ids):
    return f"[{', '.join(f'id:{item}' for item in sorted(ids))}]"


def declared(spec, key):
    return [item[key] for item in spec.get("externalLoadBalancers", ()) if key in item]


def _digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def derive(cluster, groups):
    """Return {(type, name): {field: text}}."""
    name, resources = cluster["metadata"]["name"], {}
    for short, group in groups.items():
        spec, full = group["spec"], cloud_name(cluster, group)
        settings = _digest([cluster["spec"]["kubernetesVersion"], spec.get("nodeLabels"), spec.get("taints")])
        scripts = "".join(item["content"] + "\n" for item in spec.get("additionalUserData", ()))
        if cluster["spec"]["cloudProvider"] == "gce":
            resources["InstanceGroupManager", full] = {"TargetSize": str(spec["minSize"])}
        else:
            sizes = {"MinSize": str(spec["minSize"]), "MaxSize": str(spec["maxSize"])}
            attached = {field: balancers(declared(spec, key)) for field, key in BALANCER_FIELDS.items()}
            resources["AutoscalingGroup", full] = sizes | attached
        if spec.get("warmPool", {}).get("enableLifecycleHook"):
            resources["AutoscalingLifecycleHook", f"kops-warmpool-{short}"] = {"HookName": "kops-warmpool"}
        resources["LaunchTemplate", full] = {
            "InstanceType": spec["machineType"],
            "UserData": f"#!/bin/bash\nNodeupConfigHash: {settings}\n{scripts}",
        }
        resources["ManagedFile", f"nodeupconfig-{short}"] = {"Contents": f"Hooks: null\nSettings: {settings}\n"}
        if spec["role"] == "Bastion":
            resources["SecurityGroup", f"bastion.{name}"] = {"Description": "Security group for bastion"}
            resources["IAMRole", f"bastions.{name}"] = {"ExportWithID": "bastions"}
    if cluster["spec"].get("clusterAutoscaler", {}).get("enabled"):
        lines = [
            "command:",
            "- ./cluster-autoscaler",
            f"- --expander={cluster['spec']['clusterAutoscaler'].get('expander')}",
        ]
        lines += [
            f"- --nodes={group['spec']['minSize']}:{group['spec']['maxSize']}:{cloud_name(cluster, group)}"
            for _, group in sorted(groups.items())
            if group["spec"]["role"] == "Node" and group["spec"].get("autoscale") is not False
        ]
        if cluster["spec"]["clusterAutoscaler"].get("expander") == "priority":  # Even with `autoscale: false`.
            ranked = [f"- {short}.{name}" for short, group in sorted(groups.items()) if "autoscale" in group["spec"]]
            lines += ["priorities: |-", *(["0:", *ranked] if ranked else [])]
        manifest = "".join(f"        {line}\n" for line in [*lines, "- --v=4"])
        index = f"  - id: k8s-1.15\n    manifestHash: {_digest(manifest)}\n    name: cluster-autoscaler.addons.k8s.io\n"
        resources["ManagedFile", f"{name}-addons-cluster-autoscaler.addons.k8s.io-k8s-1.15"] = {"Contents": manifest}
        resources["ManagedFile", f"{name}-addons-bootstrap"] = {"Contents": index}
    if roles := sorted({group["spec"]["iam"]["profile"] for group in groups.values() if "iam" in group["spec"]}):
        resources["ManagedFile", f"{name}-addons-kops-controller.addons.k8s.io-k8s-1.16"] = {
            "Contents": f"config.yaml: |\n  {json.dumps({'nodesRoles': roles})}\n"
        }
    return resources


def report(actual, expected, doomed, deferred, minor):
    """`doomed` and `deferred` are (type, item) pairs: what goes at once, and what only with --prune."""
    lines = []
    if creates := sorted(expected.keys() - actual.keys()):
        lines.append("Will create resources:")
        for key in creates:
            fields = (f"  \t{field:<20}\t{text}" for field, text in expected[key].items() if "\n" not in text)
            lines += [f"  {key[0]}/{key[1]}", *fields, ""]
    if updates := sorted(key for key in expected.keys() & actual.keys() if expected[key] != actual[key]):
        lines.append("Will modify resources:")
        for key in updates:
            lines.append(f"  {key[0]}/{key[1]}")
            for field, text in expected[key].items():
                lines += _change(field, actual[key][field], text)
            lines.append("")
    if minor < 29 and doomed:
        lines += ["Will delete items:", *(f"  {kind:<20} {item}" for kind, item in doomed)]
    elif minor >= 29:
        later = "Items will be deleted only when the --prune flag is specified:"
        for heading, items in ((later, deferred), ("Items will be deleted during update:", doomed)):
            lines += [heading, *(f"  {kind:<20} {item}" for kind, item in items), ""] if items else []
    return "\n".join([*lines, "Must specify --yes to apply changes" if lines else "No changes need to be applied", ""])


def _change(field, old, new):
    if old == new:
        return []
    if "\n" not in new:
        return [f"  \t{field:<20}\t {old} -> {new}"]
    diff = (line for line in difflib.ndiff(old.splitlines(), new.splitlines()) if not line.startswith("?"))
    return [f"  \t{field:<20}", *(f"  \t{'':<20}\t{line}" for line in ["...", *diff, "...", ""])]
