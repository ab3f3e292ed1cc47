"""The names that kOps gives to what belongs to an instance group. Whole names only: `nodes` begins `nodes-green`."""

from __future__ import annotations

import base64
import re

_GCE_LIMIT = 63


def is_cloud_group(name: str, group: str, cluster: str) -> bool:
    """Whether `name` is that of the group's machines: `kops get instances` gives this, not the group's own."""
    zone_letter = name.partition("-")[0]
    on_gce = len(zone_letter) == 1 and name == _gce_name(f"{zone_letter}-{group}-{cluster}")
    on_aws = (f"{group}.{cluster}", f"{group}.masters.{cluster}", f"{group}.apiservers.{cluster}")
    on_digital_ocean = f"{cluster}-{group}"
    return on_gce or name in (group, *on_aws, on_digital_ocean)


def machine_name(identifier: str) -> str:
    """What a Node's provider ID and kops's ID have in common. From 1.31 kops may not know the Node's name."""
    if on_azure := re.search(r"/virtualMachineScaleSets/([^/]+)/virtualMachines/(\d+)$", identifier):
        return "_".join(on_azure.groups())
    return identifier.rpartition("/")[2]


def belongs_to(name: str, group: str, cluster: str) -> bool:
    others = (f"nodeupconfig-{group}", f"nodeupscript-{group}", f"{group}-NTHLifecycleHook", f"kops-warmpool-{group}")
    return name in (*others, f"{group}-{cluster}".replace(".", "-")) or (
        name != group and is_cloud_group(name, group, cluster)
    )


def mentions(line: str, group: str, cluster: str) -> bool:
    return any(is_cloud_group(word, group, cluster) for word in re.split(r"[^-.\w]+", line))


def _gce_name(name: str) -> str:
    """A long name is cut, and ends in six characters of its FNV-1a hash."""
    name = name.replace(".", "-")
    if len(name) <= _GCE_LIMIT:
        return name
    digest = 0x811C9DC5
    for byte in name.encode():
        digest = (digest ^ byte) * 0x01000193 % (1 << 32)
    return f"{name[: _GCE_LIMIT - 7]}-{base64.b32hexencode(digest.to_bytes(4)).decode()[:6].lower()}"
