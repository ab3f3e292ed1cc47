"""The options of `gdc_cluster` as edits. Pure."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce

from ..._errors import InputError
from ..._values import Json, at, merged, put, suggestion
from ..fields import typed_fields
from ..metal.inventory import Inventory, addresses, words
from ..metal.marks import checked_annotations
from .rules import (
    ADDRESS_POOLS,
    SERVICE_CIDRS,
    address_range,
    checked_kubelet_config,
    network,
    with_kubelet_preview,
)
from .site import EMBEDDED_POOLS, EXTRA_KINDS, GROUP, embedded_machines
from .writer import Edit

Change = Callable[[Json], Json]
PREVENT_DELETION = f"{GROUP}/prevent-deletion"
MAINTENANCE_BLOCKS = "spec.maintenanceBlocks.cidrBlocks"
_POOL_FLAGS = {"avoidBuggyIPs": bool, "manualAssign": bool}
_SECTIONS = {"control_plane": "controlPlane", "load_balancer": "loadBalancer"}


def with_members(section: str, wanted: Sequence[str], cluster: Json) -> Json:
    """An entry that stays keeps its place and its further fields."""
    present = embedded_machines(cluster["spec"], section)
    kept = [machine for machine in present if machine["address"] in wanted]
    new = [{"address": address} for address in wanted if address not in addresses(present)]
    return put(cluster, f"spec.{section}.nodePoolSpec.nodes", kept + new)


def cluster_edit(name: str, options: Json, inventory: Inventory) -> Edit:
    changes: list[Change] = [lambda cluster: merged(cluster, {"spec": options.get("spec") or {}})]
    for option, section in _SECTIONS.items():
        given = options.get(option) or {}
        if given.get("nodes") is not None:
            members = list(dict.fromkeys(addresses(inventory.machines(given["nodes"]))))
            changes.append(partial(with_members, section, members))
        if given.get("kubelet_config") is not None:
            path = f"spec.{section}.nodePoolSpec.kubeletConfig"
            config = checked_kubelet_config(given["kubelet_config"], f"{option}.kubelet_config")
            changes += [partial(put, path=path, value=config or None), *([with_kubelet_preview] if config else [])]
    changes += [partial(_with_address_pool, _address_pool(pool)) for pool in options.get("address_pools") or ()]
    if options.get("service_cidr"):
        changes.append(partial(_with_service_network, str(network(options["service_cidr"], "service_cidr"))))
    if annotations := _annotations(options):
        changes.append(partial(_with_annotations, annotations))
    if options.get("bypass_preflight_check") is not None:
        changes.append(partial(_with_bypass, options["bypass_preflight_check"]))
    if options.get("login_user"):
        changes.append(partial(put, path="spec.nodeAccess.loginUser", value=options["login_user"]))
    for section in EMBEDDED_POOLS:
        checked_kubelet_config(at(options, f"spec.{section}.nodePoolSpec.kubeletConfig") or {}, f"spec.{section}")
    return Edit("Cluster", name, lambda cluster: reduce(lambda result, change: change(result), changes, cluster))


def _annotations(options: Json) -> Json:
    annotations = checked_annotations(options.get("annotations") or {})
    if options.get("prevent_deletion") is None:
        return annotations
    if PREVENT_DELETION in annotations:
        raise InputError(f"Both annotations and prevent_deletion set {PREVENT_DELETION}. Keep one.")
    return {**annotations, PREVENT_DELETION: "true" if options["prevent_deletion"] else None}


def _address_pool(pool: Json) -> Json:
    if not pool.get("name"):
        raise InputError("Each of address_pools needs a name. Add it.")
    blocks = words(pool.get("addresses"))
    for block in blocks:
        address_range(block)
    flags = typed_fields({key: pool[key] for key in _POOL_FLAGS if key in pool}, _POOL_FLAGS, "an address pool")
    return {**merged(pool, {"addresses": blocks or None}), **flags, "name": str(pool["name"])}


def _with_address_pool(pool: Json, cluster: Json) -> Json:
    present = at(cluster, ADDRESS_POOLS) or []
    is_new = all(item.get("name") != pool["name"] for item in present)
    if is_new and "addresses" not in pool:
        raise InputError(f"The address pool {pool['name']} is new, and needs a list of addresses. Add it.")

    def changed(item: Json) -> Json:
        """The server leaves out a flag that is false, so that is no change."""
        unset = (key for key in _POOL_FLAGS if pool.get(key) is False and key not in item)
        return merged(item, {**pool, **dict.fromkeys(unset)})

    pools = [changed(item) if item.get("name") == pool["name"] else item for item in present]
    return put(cluster, ADDRESS_POOLS, [*pools, changed({})] if is_new else pools)


def _with_service_network(block: str, cluster: Json) -> Json:
    """The first block is the IPv4 one, also in a dual-stack cluster."""
    present = at(cluster, SERVICE_CIDRS) or []
    if present and str(network(present[0], SERVICE_CIDRS)) == block:
        return cluster
    return put(cluster, SERVICE_CIDRS, [block, *present[1:]])


def _with_annotations(annotations: Json, cluster: Json) -> Json:
    result = merged(cluster["metadata"].get("annotations") or {}, annotations)
    return merged(cluster, {"metadata": {"annotations": annotations if result else None}})


def _with_bypass(wanted: bool, cluster: Json) -> Json:
    is_set = bool(at(cluster, "spec.bypassPreflightCheck"))
    return cluster if is_set == wanted else put(cluster, "spec.bypassPreflightCheck", wanted)


def document_edit(document: Json, namespace: str) -> Edit:
    kind, name = str(document.get("kind")), at(document, "metadata.name")
    if kind not in EXTRA_KINDS:
        raise InputError(f"A document of kind {kind}.{suggestion(kind, EXTRA_KINDS)} Use: {', '.join(EXTRA_KINDS)}.")
    if not isinstance(name, str) or not name:
        raise InputError(f"A {kind} in documents has no metadata.name. Add it.")
    if document["metadata"].get("namespace", namespace) != namespace:
        raise InputError(f"{kind} {name} belongs in the cluster's namespace, {namespace}. Remove its own.")
    state = document.get("state", "present")
    if state not in ("present", "absent"):
        raise InputError(f"The state of {kind} {name} is {state!r}. Write present or absent.")
    patch = {key: value for key, value in document.items() if key in ("metadata", "spec")}
    return Edit(kind, name, (lambda item: merged(item, patch)) if state == "present" else None)


def with_maintenance(machines: Sequence[str], is_wanted: bool, cluster: Json) -> Json:
    blocks = at(cluster, MAINTENANCE_BLOCKS) or []
    if is_wanted:
        new = [address for address in machines if not any(_covers(block, address) for block in blocks)]
        return put(cluster, MAINTENANCE_BLOCKS, blocks + new) if new else cluster
    kept = [block for block in blocks if not any(address_range(block) == address_range(item) for item in machines)]
    for address, block in ((address, block) for address in machines for block in kept if _covers(block, address)):
        raise InputError(f"{address} is in maintenance as part of the range {block}. Split or remove that range first.")
    if kept == blocks:
        return cluster
    return put(cluster, MAINTENANCE_BLOCKS, kept) if kept else put(cluster, "spec.maintenanceBlocks", None)


def _covers(block: str, address: str) -> bool:
    first, last = address_range(block)
    return first <= address_range(address)[0] <= last
