"""What moto's EKS lacks: checks, states that take time, updates, health, and an Auto Scaling group behind a group."""

import base64
import re
import time
import uuid

from moto.core.utils import camelcase_to_underscores
from moto.ec2.exceptions import EC2ClientError
from moto.eks.exceptions import InvalidParameterException, ResourceInUseException, ResourceNotFoundException
from moto.eks.models import EKSBackend

from lab.standins.eks import nodes

_DROPPED_BY_MOTO = ("updateConfig", "nodeRepairConfig", "warmPoolConfig")
_NO_STOCK = (
    "Could not launch On-Demand Instances. InsufficientInstanceCapacity - We currently do not have sufficient capacity."
)


def _check(is_right, message):
    if not is_right:
        raise InvalidParameterException(message)


def _check_sizes(sizes):
    low, size, high = (sizes[key] for key in ("minSize", "desiredSize", "maxSize"))
    _check(low <= size, f"Minimum capacity {low} can't be greater than desired size {size}")
    _check(size <= high, f"desired capacity {size} can't be greater than max size {high}")


def _check_settings(request):
    exclusive = {"maxUnavailable", "maxUnavailablePercentage"}
    _check(
        not exclusive <= request.get("updateConfig", {}).keys(), "Specify maxUnavailable or its percentage, not both"
    )


class NodeGroups(EKSBackend):
    create_seconds = 0.2  # before the Auto Scaling group exists
    update_seconds = 0.2
    lag_seconds = 2.0  # by which `scalingConfig` trails the Auto Scaling group
    fail_seconds = 1.0  # for which a new group may lack nodes
    page_size = 2
    takes_older_versions = False
    update_error = None  # that the next update ends with
    delete_error = None  # that every deletion ends with

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.body = {}  # of the request in hand, since moto does not pass on all of it
        self.updates = {}  # {group: {id: update}}
        self.access_entries = set()

    @property
    def scaling(self):
        return self.account.backend("autoscaling")

    def asg_of(self, group):
        return self.scaling.autoscaling_groups.get(f"eks-{group.nodegroup_name}-{group.uuid}")

    def types_of(self, group):
        return group.instance_types or [group.template_data.get("InstanceType", "t3.medium")]

    def list_nodegroups(self, cluster_name, max_results, next_token):
        self.describe_cluster(cluster_name)
        names = [name for name in sorted(self.clusters[cluster_name].nodegroups) if name > (next_token or "")]
        page = names[: self.page_size]
        return page, page[-1] if names[self.page_size :] else None

    def seed(self, cluster, name, request):
        """As if it had been made when its version was the cluster's."""
        version = request.pop("version", None)
        self.body = request
        fields = {camelcase_to_underscores(key): item for key, item in request.items() if key not in _DROPPED_BY_MOTO}
        group = self.create_nodegroup(cluster, nodegroup_name=name, **fields)
        group.tags = request.get("tags", {})
        if version:
            group.version, group.release_version = version, f"{version}.1-20260101"
        return group

    def create_nodegroup(self, cluster_name, **fields):
        cluster, request = self.describe_cluster(cluster_name), self.body
        template = self._template(request)
        data = template.data if template else {}
        self._check_creation(
            cluster, fields["nodegroup_name"], request, data, is_seed="clientRequestToken" not in request
        )
        group = super().create_nodegroup(cluster_name, **fields)
        group.status, group.due, group.template_data = "CREATING", time.monotonic() + self.create_seconds, data
        group.resources, group.health, group.change, group.differs_since = {}, {"issues": []}, None, None
        # moto fills in these whatever else was asked for.
        group.version = request.get("version", cluster.version)
        group.ami_type = "CUSTOM" if data.get("ImageId") else request.get("amiType", "AL2023_x86_64_STANDARD")
        group.release_version = data.get("ImageId") or request.get("releaseVersion", f"{group.version}.1-20261201")
        group.instance_types = request.get("instanceTypes") or (None if data.get("InstanceType") else ["t3.medium"])
        group.disk_size, group.remote_access = (
            None if template else request.get("diskSize", 20),
            request.get("remoteAccess"),
        )
        group.update_config = request.get("updateConfig", {"maxUnavailable": 1})
        group.node_repair_config, group.warm_pool_config = (
            request.get("nodeRepairConfig"),
            request.get("warmPoolConfig"),
        )
        if template:
            names = {"id": template.template.id, "name": template.template.name}
            group.launch_template = names | {"version": str(template.number)}
        return group

    def _template(self, request):
        if not (named := request.get("launchTemplate")):
            return None
        _check(len(named.keys() & {"id", "name"}) == 1, "Either provide launch template ID or launch template name.")
        ec2 = self.account.ec2
        try:
            found = (
                ec2.get_launch_template(named["id"])
                if "id" in named
                else ec2.get_launch_template_by_name(named["name"])
            )
            return found.get_version(named.get("version", "$Default"))
        except EC2ClientError:
            raise InvalidParameterException("Launch template could not be found.") from None

    def _check_creation(self, cluster, name, request, data, is_seed):
        _check(
            re.fullmatch(r"[0-9A-Za-z][-\w]{0,62}", name), "The nodegroup name parameter contains invalid characters."
        )
        _check(
            len(request.get("scalingConfig", "all")) == 3, "Specify all of minSize, maxSize and desiredSize, or none"
        )
        _check_sizes(request["scalingConfig"])
        _check_settings(request)
        _check(set(request["subnets"]) <= self.account.subnets.keys(), "Subnets specified must belong to the VPC")
        _check(
            is_seed or not any(key.startswith("aws:") for key in request.get("tags", ())),
            "Tag keys with aws: are reserved",
        )
        _check(not (data.get("InstanceType") and request.get("instanceTypes")), "Cannot specify instance types in both")
        if data.get("ImageId"):
            clash = request.keys() & {"amiType", "version", "releaseVersion"}
            _check(not clash, f"You cannot specify {', '.join(clash)} when using a launch template with an image id.")
        _check(request.get("amiType") != "CUSTOM", "A CUSTOM AMI type takes a launch template with an image id.")
        version = request.get("version", cluster.version)
        is_taken = version == cluster.version or (self.takes_older_versions and version < cluster.version)
        _check(
            is_taken, f"Nodegroup Kubernetes version should be equal to Cluster kubernetes version {cluster.version}"
        )
        release = request.get("releaseVersion", f"{version}.")
        _check(release.startswith(f"{version}."), f"Requested release version {release} is not valid for {version}.")

    def update_nodegroup_config(self, cluster_name, nodegroup_name, **fields):
        group, request = self.describe_nodegroup(cluster_name, nodegroup_name), self.body
        if group.status != "ACTIVE":
            raise ResourceInUseException("Nodegroup cannot be updated as it is currently not in Active State")
        sizes = request.get("scalingConfig")
        _check_sizes(group.scaling_config | (sizes or {}))
        _check_settings(request)
        update = self.begin_update(group, "ConfigUpdate")
        error, self.update_error = self.update_error, None

        def change():
            if error:
                return update.update(status="Failed", errors=[{"errorCode": "AccessDenied", "errorMessage": error}])
            labels = dict(group.labels)
            EKSBackend.update_nodegroup_config(self, cluster_name, nodegroup_name, **fields)
            group.warm_pool_config = request.get("warmPoolConfig", group.warm_pool_config)
            if sizes:
                self.scaling.resize(self.asg_of(group), *map(sizes.get, ("minSize", "desiredSize", "maxSize")))
            self._relabel(group, dict.fromkeys(labels) | group.labels)
            return update.update(status="Successful")

        group.change, group.due = change, time.monotonic() + self.update_seconds
        return dict(update)

    def begin_update(self, group, kind):
        update = {"id": str(uuid.uuid4()), "status": "InProgress", "type": kind, "errors": []}
        self.updates.setdefault(group.nodegroup_name, {})[update["id"]] = update
        group.status, group.change = "UPDATING", None
        return update

    def _relabel(self, group, labels):
        for state in self.asg_of(group).instance_states if labels else ():
            if state.node:
                self.lab.api.patch("nodes", state.node, {"metadata": {"labels": labels}})

    def delete_nodegroup(self, cluster_name, nodegroup_name):
        group = self.describe_nodegroup(cluster_name, nodegroup_name)
        if group.status == "UPDATING":
            raise ResourceInUseException("Nodegroup is being updated")
        group.status = "DELETING"
        return group

    def _by_arn(self, arn):
        for group in (group for cluster in self.clusters.values() for group in cluster.nodegroups.values()):
            if group.arn == arn:
                return group
        raise ResourceNotFoundException("Resource was not found")

    def tag_resource(self, resource_arn, tags):
        self._by_arn(resource_arn).tags.update(tags)

    def untag_resource(self, resource_arn, tag_keys):
        for key in tag_keys if isinstance(tag_keys, list) else [tag_keys]:
            self._by_arn(resource_arn).tags.pop(key, None)

    def tick(self):
        for cluster in self.clusters.values():
            for group in list(cluster.nodegroups.values()):
                asg, is_due = self.asg_of(group), group.due <= time.monotonic()
                if group.status == "DELETING":
                    self._go(cluster, group, asg)
                elif group.status == "CREATING":
                    self._come(group, asg, is_due)
                elif group.status == "UPDATING" and group.change and is_due:
                    group.change()
                    group.status = "ACTIVE"
                elif group.status in ("ACTIVE", "DEGRADED"):
                    self._follow(group, asg)

    def _come(self, group, asg, is_due):
        if asg is None:
            if is_due:
                self._make_asg(group)
        elif sum(bool(state.node) for state in asg.instance_states) >= asg.desired_capacity:
            group.status = "ACTIVE"
        elif is_due and (asg.is_short or not self.scaling.joins):
            issue = ("AsgInstanceLaunchFailures", _NO_STOCK)
            issue = (
                issue if asg.is_short else ("NodeCreationFailure", "Instances failed to join the kubernetes cluster")
            )
            self._report(group, "CREATE_FAILED", *issue)

    def _make_asg(self, group):
        user_data = base64.b64decode(str(group.template_data.get("UserData") or "")).decode()

        def join(instance):
            labels = nodes.labels_of(group, user_data)
            return nodes.join(self.lab, self.account, instance, labels, group.taints, group.version)

        name, template = f"eks-{group.nodegroup_name}-{group.uuid}", self.account.template(f"eks-{group.uuid}", "", {})
        self.scaling.make(name, group.scaling_config, group.subnets, template, self.types_of(group)[0], join)
        group.resources, group.due = {"autoScalingGroups": [{"name": name}]}, time.monotonic() + self.fail_seconds

    def _follow(self, group, asg):
        live = {"minSize": asg.min_size, "desiredSize": asg.desired_capacity, "maxSize": asg.max_size}
        group.differs_since = None if live == group.scaling_config else group.differs_since or time.monotonic()
        if group.differs_since and time.monotonic() >= group.differs_since + self.lag_seconds:
            group.scaling_config = live
        if asg.is_short:
            self._report(group, "DEGRADED", "AsgInstanceLaunchFailures", _NO_STOCK)
        else:
            group.status, group.health = "ACTIVE", {"issues": []}

    def _go(self, cluster, group, asg):
        if self.delete_error:
            self._report(group, "DELETE_FAILED", "AccessDenied", self.delete_error)
        elif asg and asg.instance_states:
            self.scaling.resize(asg, 0, 0, 0)
        else:
            self.scaling.autoscaling_groups.pop(asg and asg.name, None)
            super().delete_nodegroup(cluster.name, group.nodegroup_name)

    def _report(self, group, status, code, message):
        group.status, group.health = status, {"issues": [{"code": code, "message": message}]}
