"""The Node of an instance, as the kubelet of EKS's images registers it."""

import re

from lab.standins.eks.account import EFFECTS, REGION

# Of a kubelet's reservations, by the number of vCPUs.
_RESERVED_MILLICORES = {1: 60, 2: 70, 4: 80, 8: 90, 16: 110}


def join(lab, account, instance, labels=None, taints=(), version=None):
    """Return its name."""
    kind, zone = account.catalogue(instance.instance_type), instance.placement.zone
    cpus, network = kind["VCpuInfo"]["DefaultVCpus"], kind["NetworkInfo"]
    pods = min(network["MaximumNetworkInterfaces"] * (network["Ipv4AddressesPerInterface"] - 1) + 2, 110)
    name = f"ip-{instance.private_ip.replace('.', '-')}.{REGION}.compute.internal"
    own = {
        "node.kubernetes.io/instance-type": instance.instance_type,
        "topology.kubernetes.io/region": REGION,
        "topology.k8s.aws/zone-id": account.subnets[instance.subnet_id].availability_zone_id,
    }
    lab.machines.add(
        name,
        own | (labels or {}),
        [taint | {"effect": EFFECTS[taint["effect"]]} for taint in taints],
        cpu=f"{cpus * 1000 - _RESERVED_MILLICORES[cpus]}m",
        memory=f"{int(kind['MemoryInfo']['SizeInMiB'] * 0.945) - 255 - 11 * pods - 100}Mi",
        pods=pods,
        zone=zone,
        arch="arm64" if "arm64" in kind["ProcessorInfo"]["SupportedArchitectures"] else "amd64",
        provider_id=f"aws:///{zone}/{instance.id}",
        version=version and f"{version}.1-eks-113cf36",
    )
    return name


def labels_of(group, user_data):
    """With an image of the user's own EKS adds no user data, and so the script's flags are all that there is."""
    own = {
        "eks.amazonaws.com/nodegroup": group.nodegroup_name,
        "eks.amazonaws.com/capacityType": group.capacity_type,
        "eks.amazonaws.com/nodegroup-image": "ami-0eks",
    }
    if template := group.launch_template:
        own["eks.amazonaws.com/sourceLaunchTemplateId"] = template["id"]
        own["eks.amazonaws.com/sourceLaunchTemplateVersion"] = template["version"]
    flags = re.search(r"--node-labels=([^\s'\"]+)", user_data)
    scripted = dict(pair.split("=") for pair in flags[1].split(",")) if flags else {}
    return scripted if group.ami_type == "CUSTOM" else own | group.labels | scripted
