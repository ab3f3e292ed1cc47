"""What EC2 says of machine types, subnets and quotas. No run needs it: what may not be read is unknown."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..._values import Json, at, digest
from .api import Aws, AwsError


@dataclass(frozen=True)
class MachineType:
    cpus: int
    memory_mib: int
    is_arm: bool
    interfaces: int
    addresses: int
    """For each interface."""
    gpus: int
    """NVIDIA's."""

    @classmethod
    def parse(cls, raw: Json) -> MachineType:
        network, gpus = raw["NetworkInfo"], at(raw, "GpuInfo.Gpus") or ()
        card = next(iter(network.get("NetworkCards", ())), network)  # Pods get addresses only on the first.
        return cls(
            raw["VCpuInfo"]["DefaultVCpus"],
            raw["MemoryInfo"]["SizeInMiB"],
            "arm64" in raw["ProcessorInfo"]["SupportedArchitectures"],
            card["MaximumNetworkInterfaces"],
            network["Ipv4AddressesPerInterface"],
            sum(gpu["Count"] for gpu in gpus if gpu.get("Manufacturer") == "NVIDIA"),
        )


class Catalogue:
    def __init__(self, aws: Aws) -> None:
        self._aws = aws
        self._known: dict[str, Json | None] = {}
        self.denied: dict[str, None] = {}
        """The calls that the credentials may not make."""

    def machine_types(self, names: Sequence[str]) -> dict[str, MachineType] | None:
        """Those that exist."""
        found: dict[str, MachineType] = {}
        for name in names:  # One unknown name would fail a call for all.
            if (answer := self.read("ec2", "describe_instance_types", InstanceTypes=[name])) is None:
                return None
            found |= {item["InstanceType"]: MachineType.parse(item) for item in answer.get("InstanceTypes", ())}
        return found

    def subnets(self, ids: Sequence[str]) -> list[Json] | None:
        """Those that exist."""
        answer = self.read("ec2", "describe_subnets", Filters=[{"Name": "subnet-id", "Values": list(ids)}])
        return None if answer is None else answer.get("Subnets", [])

    def zones_with(self, names: Sequence[str]) -> set[str] | None:
        """Those that offer any of the machine types."""
        request = {"LocationType": "availability-zone", "Filters": [{"Name": "instance-type", "Values": list(names)}]}
        answer = self.read("ec2", "describe_instance_type_offerings", **request)
        return None if answer is None else {item["Location"] for item in answer.get("InstanceTypeOfferings", ())}

    def quota(self, service: str, code: str) -> float | None:
        answer = self.read("service-quotas", "get_service_quota", ServiceCode=service, QuotaCode=code)
        return at(answer or {}, "Quota.Value")

    def running(self) -> list[Json] | None:
        """The region's instances. Read each time, since a migration in steps frees some."""
        states = {"Name": "instance-state-name", "Values": ["pending", "running"]}
        answer = self._ask("ec2", "describe_instances", Filters=[states])
        return None if answer is None else [item for own in answer["Reservations"] for item in own["Instances"]]

    def read(self, service: str, method: str, **request: Any) -> Json | None:
        """Once a run. Empty if there is no such thing, and None if it may not be read."""
        if (key := digest(method, request)) not in self._known:
            self._known[key] = self._ask(service, method, **request)
        return self._known[key]

    def _ask(self, service: str, method: str, **request: Any) -> Json | None:
        try:
            return self._aws.read(service, method, **request)
        except AwsError as error:
            if error.missing or error.code.startswith("InvalidInstanceType"):
                return {}
            if not error.denied:
                raise
            self.denied[error.action] = None
            return None
