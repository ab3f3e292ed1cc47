"""Amazon EKS: moto's server on loopback for the real boto3, with a layer for the states and errors that moto lacks."""

import base64
import contextlib
import threading

from lab.standins import system_workloads
from lab.standins.base import Pool, StandIn
from lab.standins.eks.account import EFFECTS, REGION, VERSION, Account
from lab.standins.eks.groups import NodeGroups
from lab.standins.eks.scaling import AutoScaling
from lab.standins.eks.server import KEY, SECRET, Server
from lab.waiting import Worker, wait_for

TICK_SECONDS = 0.1
USER_DATA = "#!/bin/bash\necho 'registry-password=only-in-user-data' > /etc/shop\n"


class Eks(StandIn):
    """`groups` and `scaling` hold the state and the knobs for speed and stock, `server` the requests and the faults."""

    provider = "eks"
    small, large = "m5.large", "m6i.xlarge"
    lists_machines = True

    def __init__(self, lab, name="shop", authentication="API_AND_CONFIG_MAP"):
        super().__init__(lab)
        self.name, self._authentication = name, authentication
        self.lock = threading.RLock()

    def start(self):
        self.account = account = Account()
        self.scaling = account.install("autoscaling", AutoScaling, self.lab)
        self.groups = account.install("eks", NodeGroups, self.lab)
        self.cluster = self.groups.create_cluster(self.name, account.role("cluster"), {}, VERSION)
        authority = base64.b64encode(self.lab.control_plane.authority.cert_file.read_bytes()).decode()
        self.cluster.endpoint, self.cluster.certificate_authority = self.lab.url, {"data": authority}
        self.cluster.access_config = {"authenticationMode": self._authentication}
        self.server = Server(account, self.groups, self.lock, self.lab.errors)
        self.server.intercept_write = lambda *write: self.intercept_write(*write)
        self._worker = Worker("eks", self.lab.errors)
        self._worker.soon(self._tick)

    def stop(self):
        self._worker.stop()
        self.server.stop()
        self.account.close()

    def _tick(self):
        with self.lock:
            self.scaling.tick()
            self.groups.tick()
        self._worker.later(TICK_SECONDS, self._tick)

    def template(self, name, user_data=USER_DATA, **data):
        """Make a launch template, and return a `launchTemplate` that names it."""
        with self.lock:
            return {"id": self.account.template(name, user_data, data).id, "version": "1"}

    def seed_pool(self, name, size, machine_type=None, *, labels=None, taints=(), autoscaling=None, **fields):
        """With a launch template of its own, as eksctl and Terraform make one. Further keywords are request fields."""
        low, high = autoscaling or (size, max(size, 1))
        effects = {kubernetes: eks for eks, kubernetes in EFFECTS.items()}
        request = {
            "scalingConfig": {"minSize": low, "desiredSize": size, "maxSize": high},
            "instanceTypes": [machine_type or self.small],
            "subnets": list(self.account.subnets),
            "nodeRole": self.account.role("nodes"),
            "labels": dict(labels or {}),
            "taints": [taint | {"effect": effects[taint["effect"]]} for taint in taints],
            "launchTemplate": fields["launchTemplate"] if "launchTemplate" in fields else self.template(f"of-{name}"),
        } | fields
        with self.lock:
            group = self.groups.seed(self.name, name, {key: item for key, item in request.items() if item is not None})
        wait_for(lambda: group.status == "ACTIVE", f"node group {name} to be active")
        self.lab.machines.wait_ready(*(nodes := self.pools()[name].nodes))
        return nodes

    def group(self, name):
        """moto's node group, to read or to change behind the product's back."""
        return self.cluster.nodegroups[name]

    def asg(self, name):
        return self.groups.asg_of(self.group(name))

    def sizes(self, name):
        """Minimum, size and maximum, as the Auto Scaling group has them."""
        asg = self.asg(name)
        return asg.min_size, asg.desired_capacity, asg.max_size

    def templates(self):
        """{name: data} of the launch templates, without those that EKS makes for itself."""
        listed = self.account.ec2.launch_templates.values()
        return {item.name: item.default_version().data for item in listed if not item.name.startswith("eks-")}

    def pools(self):
        with self.lock:
            return {name: self._pool(group) for name, group in self.cluster.nodegroups.items()}

    def _pool(self, group):
        asg, config = self.groups.asg_of(group), group.scaling_config
        low, size, high = (
            self.sizes(group.nodegroup_name) if asg else map(config.get, ("minSize", "desiredSize", "maxSize"))
        )
        nodes = sorted(state.node for state in (asg.instance_states if asg else ()) if state.node)
        return Pool(group.nodegroup_name, self.groups.types_of(group)[0], size, nodes, low < high)

    @property
    def writes(self):
        return len(self.server.writes)

    def settings(self):
        """The provider's option, without credentials."""
        return {"cluster": self.name, "region": REGION, "endpoint_url": self.server.url}

    def variables(self):
        return super().variables() | {"nodepool_eks": self.settings() | {"access_key": KEY, "secret_key": SECRET}}

    def environment(self):
        return {"AWS_EC2_METADATA_DISABLED": "true"}  # Also for the shell of `make lab`.

    def blind_spots(self, pool):
        return {"AWS refused autoscaling:DescribeAutoScalingGroups": self.denied("autoscaling:Describe*")}

    @contextlib.contextmanager
    def denied(self, *actions):
        self.server.denied += actions
        try:
            yield
        finally:
            del self.server.denied[-len(actions) :]

    def demo_twist(self):
        self.lab.apply(*system_workloads.of_eks())
        self.groups.create_seconds = self.scaling.hook_seconds = 3
        print("The group spans three zones and has a launch template; Redis has a disk in each zone.")
        return {}
