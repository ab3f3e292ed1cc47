"""What Google Distributed Cloud accepts. All of it is pure, and is checked before a file or an object is touched."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Iterator
from typing import Any

from ..._errors import InputError
from ..._values import Json, at, flattened, merged

KUBELET_PREVIEW = "preview.baremetal.cluster.gke.io/custom-kubelet"
_IMMUTABLE = (
    "metadata.namespace",
    "spec.type",
    "spec.anthosBareMetalVersion",
    "spec.clusterNetwork.pods",
    "spec.clusterNetwork.advancedNetworking",
    "spec.nodeConfig.podDensity.maxPodsPerNode",
    "spec.loadBalancer.mode",
    "spec.loadBalancer.type",
    "spec.loadBalancer.vips",
    "spec.loadBalancer.ports",
    "spec.gkeConnect",
    "spec.clusterOperations.location",
    "spec.clusterOperations.projectID",
)
SERVICE_CIDRS = "spec.clusterNetwork.services.cidrBlocks"
ADDRESS_POOLS = "spec.loadBalancer.addressPools"


def within(written: Any, live: Any) -> bool:
    """Whether the cluster has all that a file says. The server adds defaults, and drops what is empty."""
    if isinstance(written, dict):
        return all(within(value, live.get(key) if isinstance(live, dict) else None) for key, value in written.items())
    if isinstance(written, list) and isinstance(live, list):
        return len(written) == len(live) and all(map(within, written, live))
    return str(written) == str(live) or (not written and live is None) or written is None


def checked_kubelet_config(config: object, where: str) -> Json:
    """Fields that newer releases add pass through."""
    if not isinstance(config, dict):
        raise InputError(f"{where} must be a map, not {config!r}. Correct it.")
    checked = dict(config)
    for key, value in config.items():
        text = str(value).strip().lower()
        if key in ("registryBurst", "registryPullQPS") and value is not None:
            if not re.fullmatch(r"\d{1,9}", text):
                raise InputError(
                    f"{key} in {where} is {value!r}. Write a whole number of 0 or more: a negative one makes the "
                    "update job fail again and again, and fills the machines' disks with its backups."
                )
            checked[key] = int(text)
        elif key == "serializeImagePulls" and value is not None:
            if text not in ("true", "false"):
                raise InputError(f"{key} in {where} is {value!r}. Write true or false.")
            checked[key] = text == "true"
    return checked


def _is_before_1_16(cluster: Json) -> bool:
    version = [int(part) for part in re.findall(r"\d+", str(at(cluster, "spec.anthosBareMetalVersion")))[:2]]
    return bool(version) and version < [1, 16]


def with_kubelet_preview(cluster: Json) -> Json:
    """Before 1.16, a kubeletConfig needs an annotation on the Cluster."""
    if _is_before_1_16(cluster):
        return merged(cluster, {"metadata": {"annotations": {KUBELET_PREVIEW: "enable"}}})
    return cluster


def with_fitting_upgrade(spec: Json) -> Json:
    """A pool's spec, with its parallel upgrade cut down to what its size allows."""
    parallel, size = at(spec, "upgradeStrategy.parallelUpgrade"), len(spec.get("nodes") or ())
    if not isinstance(parallel, dict):
        return spec
    if not all(isinstance(value, int) for value in parallel.values()):
        raise InputError("The fields of upgradeStrategy.parallelUpgrade must be whole numbers. Correct the spec.")
    concurrent = min(parallel.get("concurrentNodes", 1), max(1, size // 2), 15)
    available = min(parallel.get("minimumAvailableNodes", 0), max(0, size - concurrent))
    limits = {"concurrentNodes": concurrent, "minimumAvailableNodes": available}
    return merged(
        spec, {"upgradeStrategy": {"parallelUpgrade": {key: limits[key] for key in limits.keys() & parallel}}}
    )


def _differs(live: Any, wanted: Any, is_whole: bool) -> bool:
    return bool(live != wanted) if is_whole else not within(wanted, live)


def refusals(live: Json, wanted: Json, is_whole: bool = False) -> Iterator[str]:
    """Why the Cluster cannot become `wanted`. Unless it `is_whole`, a field that it leaves out keeps its value."""
    for field in _IMMUTABLE:
        before, after = (flattened({field: at(document, field)}) for document in (live, wanted))
        after = dict.fromkeys(before) | after
        for path in (path for path, value in after.items() if _differs(before.get(path), value, is_whole)):
            remedy = "Use bmctl upgrade." if "Version" in path else "It takes a new cluster."
            yield f"{path} is immutable, and cannot go from {before.get(path)!r} to {after[path]!r}. {remedy}"
    yield from _changed_address_pools(live, wanted)
    yield from _shrunk_networks(at(live, SERVICE_CIDRS) or [], at(wanted, SERVICE_CIDRS) or [])
    if at(wanted, "spec.loadBalancer.nodePoolSpec") and not at(live, "spec.loadBalancer.nodePoolSpec"):
        yield "A load-balancer pool cannot be added once a cluster exists. Its control-plane nodes do the balancing."


def _changed_address_pools(live: Json, wanted: Json) -> Iterator[str]:
    mutable = () if _is_before_1_16(live) else ("avoidBuggyIPs", "manualAssign")
    new_pools = [merged(pool, dict.fromkeys(mutable)) for pool in at(wanted, ADDRESS_POOLS) or ()]
    for pool in at(live, ADDRESS_POOLS) or ():
        if not any(new.get("name") == pool.get("name") and within(new, pool) for new in new_pools):
            yield f"The address pool {pool.get('name')} cannot be changed or removed. Add another one instead."


def network(text: object, what: str) -> ipaddress.IPv4Network | ipaddress.IPv6Network:
    try:
        if "/" in str(text):
            return ipaddress.ip_network(str(text).strip(), strict=False)
    except ValueError:
        pass
    raise InputError(f"{what} is {text!r}, which is not a network. Write it as 172.26.0.0/14.")


def _shrunk_networks(before: list[str], after: list[str]) -> Iterator[str]:
    for old_text, new_text in zip(before, after, strict=False):
        old, new = network(old_text, SERVICE_CIDRS), network(new_text, SERVICE_CIDRS)
        if old != new and not (old.version == new.version == 4 and old[0] in new and old[-1] in new):
            yield f"The service network can only grow, and {new} does not hold {old}. Keep it and lower its mask."
    if after and len(after) != len(before):
        yield f"{SERVICE_CIDRS} cannot gain or lose a block. Lower the mask of its IPv4 block instead."


def address_range(text: object) -> tuple[int, int]:
    """The first and last of one address, a network or `a-b`."""
    try:
        if "/" in str(text):
            block = ipaddress.ip_network(str(text).strip(), strict=False)
            return int(block[0]), int(block[-1])
        first, *rest = (int(ipaddress.ip_address(part.strip())) for part in str(text).split("-", 1))
        if first <= (rest or [first])[0]:
            return first, (rest or [first])[0]
    except ValueError:
        pass
    raise InputError(f"{text!r} is not a range of addresses. Write 192.168.1.0-192.168.1.4, or 192.168.1.240/28.")
