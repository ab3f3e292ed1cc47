"""One AWS account in moto, which keeps all accounts in this process."""

import base64
import itertools
import os

from lab.binaries import KUBERNETES_VERSION

os.environ["MOTO_EC2_LOAD_DEFAULT_AMIS"] = "false"  # They are slow to load, and nothing reads them.

from moto.backends import get_backend
from moto.core.types import Base64EncodedString

REGION = "eu-west-1"
ZONES = tuple(REGION + letter for letter in "abc")
VERSION = KUBERNETES_VERSION.rpartition(".")[0]
EFFECTS = {"NO_SCHEDULE": "NoSchedule", "NO_EXECUTE": "NoExecute", "PREFER_NO_SCHEDULE": "PreferNoSchedule"}
SERVICES = ("autoscaling", "ec2", "eks", "elb", "elbv2", "iam")

_numbers = itertools.count(111122220000)


class Account:
    def __init__(self):
        self.id = str(next(_numbers))
        self.ec2 = self.backend("ec2")
        self.vpc = self.ec2.create_vpc("10.20.0.0/16")
        made = (
            self.ec2.create_subnet(self.vpc.id, f"10.20.{n}.0/24", availability_zone=z) for n, z in enumerate(ZONES)
        )
        self.subnets = {subnet.id: subnet for subnet in made}

    def backend(self, service):
        return get_backend(service)[self.id]["aws" if service == "iam" else REGION]

    def install(self, service, subclass, lab):
        """Put a subclass in the place of moto's backend. moto still parses each request and writes each reply."""
        backend = get_backend(service)[self.id][REGION] = subclass(REGION, self.id)
        backend.account, backend.lab = self, lab
        return backend

    def close(self):
        for service in SERVICES:
            get_backend(service).pop(self.id, None)

    def role(self, name):
        return f"arn:aws:iam::{self.id}:role/{name}"

    def template(self, name, user_data, data):
        if user_data:
            data = data | {"UserData": Base64EncodedString(base64.b64encode(user_data.encode()).decode())}
        # A read has a state among these options, which a request may not have.
        return self.ec2.create_launch_template(name, "", {"MetadataOptions": _METADATA} | data, {})

    def launch(self, machine_type, subnet, role=None):
        options = {"instance_type": machine_type, "is_instance_type_default": True, "subnet_id": subnet.id}
        [instance] = self.ec2.run_instances(
            "ami-0eks", 1, None, [], placement=subnet.availability_zone, **options
        ).instances
        cpus = self.catalogue(machine_type)["VCpuInfo"]
        instance.cpu_options = {"CoreCount": cpus["DefaultCores"], "ThreadsPerCore": cpus["DefaultThreadsPerCore"]}
        if role:
            iam = self.backend("iam")
            made = iam.create_role(role, "{}", "/", None, "", [], "3600")
            profile = iam.create_instance_profile(f"profile-of-{role}", "/", [])
            iam.add_role_to_instance_profile(profile.name, made.name)
            instance.iam_instance_profile = profile
        return instance

    def catalogue(self, machine_type):
        return self.ec2.describe_instance_types([machine_type])[0]

    def target_group(self, name):
        options = {"vpc_id": self.vpc.id, "protocol": "HTTP", "port": "30080", "target_type": "instance"}
        return self.backend("elbv2").create_target_group(name, **options)


_METADATA = {"State": "applied", "HttpTokens": "required", "HttpPutResponseHopLimit": 2}
