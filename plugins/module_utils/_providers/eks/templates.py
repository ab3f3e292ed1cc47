"""Launch templates. A copied group gets a copy, since blue's may hold the machine type, and go with blue's stack."""

from __future__ import annotations

import base64
from collections.abc import Iterable
from typing import Any

from ..._errors import InputError
from ..._kube.objects import PREFIX
from ..._values import Json, at, digest
from .api import Aws
from .groups import Group

_POOL_TAG = PREFIX + "pool"
EKSCTL_NAME = "alpha.eksctl.io/nodegroup-name"
OWNER_TAGS = {
    "alpha.eksctl.io/eksctl-version": "eksctl's stack",
    "aws:cloudformation:stack-name": "a CloudFormation stack",
    "terraform-aws-modules": "Terraform",
}


def copied_tags(tags: Json, pool: str) -> Json:
    """Or labels. Without AWS's, ours and those that name an owner, and with eksctl's naming the new pool."""
    kept = {key: value for key, value in tags.items() if not key.lower().startswith(("aws:", PREFIX, *OWNER_TAGS))}
    return kept | ({EKSCTL_NAME: pool} if EKSCTL_NAME in tags else {})


class Templates:
    def __init__(self, aws: Aws) -> None:
        self._aws = aws
        self._known: dict[str, Json | None] = {}

    def find(self, reference: Json) -> Json | None:
        """The version that a `launchTemplate` names. Its user data may hold secrets, and must not be shown."""
        if (key := digest(reference)) not in self._known:
            self._known[key] = self._read(reference)
        return self._known[key]

    def get(self, reference: Json) -> Json:
        if found := self.find(reference):
            return found
        raise InputError(
            f"EC2 has no launch template {reference.get('id') or reference['name']} of version "
            f"{reference.get('version') or '$Default'} in {self._aws.region}. Name one in launchTemplate of the spec."
        )

    def data(self, spec: Json) -> Json:
        """What a pool's template sets; nothing if it has none, or that is gone."""
        found = self.find(spec["launchTemplate"]) if spec.get("launchTemplate") else None
        return dict(found["LaunchTemplateData"]) if found else {}

    def own(self, pool: str) -> Json | None:
        """The copy that was made for the pool."""
        return self._read({"name": self._name(pool), "version": "1"})

    def is_copy_of(self, own: Json, source: Json) -> bool:
        return own.get("VersionDescription") == _description(source)

    def copy_request(self, source: Json, pool: str) -> Json:
        """Without the machine type, which the group then holds."""
        shape = self._aws.client("ec2").meta.service_model.shape_for("RequestLaunchTemplateData")
        data = _sendable(self.get(source)["LaunchTemplateData"], shape)
        data.pop("InstanceType", None)
        tagged = [{**item, "Tags": _tags(item.get("Tags", ()), pool)} for item in data.pop("TagSpecifications", ())]
        if tagged := [item for item in tagged if item["Tags"]]:
            data["TagSpecifications"] = tagged
        owner = {"Key": _POOL_TAG, "Value": f"{self._aws.cluster_name}/{pool}"}
        return {
            "LaunchTemplateName": self._name(pool),
            "VersionDescription": _description(source),
            # EC2 takes no template that sets nothing.
            "LaunchTemplateData": data or {"TagSpecifications": [{"ResourceType": "instance", "Tags": [owner]}]},
            "TagSpecifications": [{"ResourceType": "launch-template", "Tags": [owner]}],
        }

    def _name(self, pool: str) -> str:
        """The same in every run, so that one which follows a kill finds it."""
        return f"bluegreen-{pool}-{digest(self._aws.cluster_name, pool)}"

    def _read(self, reference: Json) -> Json | None:
        which = (
            {"LaunchTemplateId": reference["id"]} if "id" in reference else {"LaunchTemplateName": reference["name"]}
        )
        versions = [reference.get("version") or "$Default"]
        found = self._aws.find("ec2", "describe_launch_template_versions", **which, Versions=versions) or {}
        return next(iter(found.get("LaunchTemplateVersions", ())), None)


def user_data(template: Json) -> str:
    """As far as it is plain text."""
    return base64.b64decode(template.get("UserData", "") + "==").decode(errors="replace")


def users_of(template: Json, groups: Iterable[Group]) -> list[str]:
    return [group.name for group in groups if at(group.raw, "launchTemplate.id") == template["LaunchTemplateId"]]


def _description(source: Json) -> str:
    return f"Copy of {source['id']}, version {source['version']}"


def _tags(tags: Iterable[Json], pool: str) -> list[Json]:
    copied = copied_tags({tag["Key"]: tag.get("Value", "") for tag in tags}, pool)
    return [{"Key": key, "Value": value} for key, value in copied.items()]


def _sendable(value: Any, shape: Any) -> Any:
    """A read has fields that a request may not have."""
    if shape.type_name == "structure":
        return {key: _sendable(item, shape.members[key]) for key, item in value.items() if key in shape.members}
    return [_sendable(item, shape.member) for item in value] if shape.type_name == "list" else value
