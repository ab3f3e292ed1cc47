"""The fields of GKE's NodePool: their names and types, taken from the SDK, and what becomes of each in a copy."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from ..._errors import InputError
from ..._values import Json, at, one_line, put, suggestion, try_duration

SET_AFRESH = ("name", "initial_node_count", "version")
OUTPUT_ONLY = (
    "self_link",
    "instance_group_urls",
    "status",
    "status_message",
    "conditions",
    "pod_ipv4_cidr_size",
    "update_info",
    "etag",
    "kubelet_cert_info",
    "config.effective_cgroup_mode",
    "network_config.pod_ipv4_range_utilization",
    "network_config.network_tier_config",
    "management.upgrade_options",
    "maintenance_policy.exclusion_until_end_of_support.start_time",
    "maintenance_policy.exclusion_until_end_of_support.end_time",
)
NOT_COPIED = (
    "autoscaling.autoprovisioned",  # It would let GKE delete the new pool.
    "network_config.create_pod_range",
    "network_config.pod_ipv4_cidr_block",  # Means something only with create_pod_range.
)
# Every other field is copied. A test holds the list of those, and fails when the SDK gains one.

SANDBOX_KEY = "sandbox.gke.io/runtime"
RESERVED_METADATA = (
    "cluster-location",
    "cluster-name",
    "cluster-uid",
    "common-psm1",
    "configure-sh",
    "containerd-configure-sh",
    "disable-address-manager",
    "enable-os-login",
    "gci-ensure-gke-docker",
    "gci-metrics-enabled",
    "gci-update-strategy",
    "install-ssh-psm1",
    "instance-template",
    "k8s-node-setup-psm1",
    "kube-env",
    "startup-script",
    "user-data",
    "user-profile-psm1",
    "windows-startup-script-ps1",
)
_UNORDERED = ("locations", "config.oauth_scopes", "config.tags", "config.taints")


def without(spec: Json, paths: Iterable[str]) -> Json:
    for path in paths:
        if at(spec, path) is not None:
            spec = put(spec, path, None)
    return spec


def is_gkes_own(field: str, key: str) -> bool:
    """Whether GKE itself puts that key into `config.<field>`, and refuses it from others."""
    if field == "resource_labels":
        return key.startswith("goog-")
    return key in RESERVED_METADATA if field == "metadata" else key == SANDBOX_KEY


def spec_of(pool: Json) -> Json:
    """What someone chose, out of all that GKE reports of a pool."""
    spec = typed(without(pool, (*SET_AFRESH, *OUTPUT_ONLY)))
    config = spec.setdefault("config", {})
    for field in ("labels", "resource_labels", "metadata", "taints"):
        items = config.pop(field, {})
        if isinstance(items, dict):
            items = {key: value for key, value in items.items() if not is_gkes_own(field, key)}
        else:
            items = [taint for taint in items if not is_gkes_own(field, taint.get("key", ""))]
        if items:
            config[field] = items
    # GKE reports both for every pool: the image that it chose for this version and architecture, and an empty map.
    if not has_custom_image(config):
        config.pop("node_image_config", None)
    if not config.get("windows_node_config"):
        config.pop("windows_node_config", None)
    return spec


def has_custom_image(config: Json) -> bool:
    return (config.get("image_type") or "").startswith("CUSTOM")


def typed(given: Json) -> Json:
    """A NodePool or a part of one, in snake case, with enums by name and text turned into numbers and booleans."""
    return _message(given, _node_pool(), "")


def unknown_fields(raw: Json, descriptor: Any = None, prefix: str = "") -> Iterator[str]:
    """The fields of GKE's own JSON that the installed SDK drops."""
    known = {field.json_name: field for field in (descriptor or _node_pool()).fields}
    for key, value in raw.items():
        if key not in known:
            yield prefix + key
        elif (kind := known[key].message_type) and not kind.GetOptions().map_entry:
            for item in value if isinstance(value, list) else [value]:
                yield from unknown_fields(item, kind, f"{prefix}{key}.") if isinstance(item, dict) else ()


def _node_pool() -> Any:
    from google.cloud.container_v1 import NodePool

    return NodePool.pb().DESCRIPTOR


def _message(given: object, descriptor: Any, prefix: str) -> Json:
    if not isinstance(given, dict):
        raise _wrong(prefix.rstrip("."), "a map", given)
    fields = {field.name.rstrip("_"): field for field in descriptor.fields}
    names = {spelling: name for name, field in fields.items() for spelling in (name, field.name, field.json_name)}
    result: Json = {}
    for key, value in given.items():
        if key not in names:
            nested = [f"config.{field.name}" for field in fields["config"].message_type.fields] if not prefix else []
            snake = re.sub(r"(?<=[a-z0-9])[A-Z]", r"_\g<0>", str(key)).lower()
            raise InputError(
                f"{prefix}{one_line(key)} is not a field of a GKE NodePool.{suggestion(snake, [*fields, *nested])} "
                "If GKE has added it lately, upgrade google-cloud-container."
            )
        name = names[key]
        if name in result:
            raise InputError(f"The spec sets {prefix}{name} twice, in snake and in camel case. Keep one.")
        result[name] = None if value is None else _field(value, fields[name], prefix + name)
    return result


def _field(value: object, field: Any, path: str) -> Any:
    if field.message_type and field.message_type.GetOptions().map_entry:
        if not isinstance(value, dict):
            raise _wrong(path, "a map", value)
        kind = field.message_type.fields_by_name["value"]
        return {str(key): None if item is None else _single(item, kind, f"{path}.{key}") for key, item in value.items()}
    if not field.is_repeated:
        return _single(value, field, path)
    if not isinstance(value, list):
        raise _wrong(path, "a list", value)
    items = [_single(item, field, path) for item in value]
    if path not in _UNORDERED:
        return items
    distinct = {json.dumps(item, sort_keys=True): item for item in items}
    return [distinct[key] for key in sorted(distinct)]


def _single(value: object, field: Any, path: str) -> Any:
    kind = field.message_type
    if kind and kind.full_name == "google.protobuf.Duration":
        if (seconds := try_duration(value)) is None:
            raise _wrong(path, "a duration such as 600s or 10m", value)
        return f"{seconds:.9f}".rstrip("0").rstrip(".") + "s"
    if kind and kind.full_name == "google.protobuf.Timestamp":
        return str(value)
    if kind and kind.full_name.startswith("google.protobuf."):  # A wrapper such as BoolValue.
        return _single(value, kind.fields_by_name["value"], path)
    if kind:
        return _message(value, kind, f"{path}.")
    if value is None or isinstance(value, (dict, list)):
        raise _wrong(path, "a single value", value)
    return _enum(value, field.enum_type, path) if field.enum_type else _scalar(value, field, path)


def _enum(value: object, kind: Any, path: str) -> Any:
    # A number that the SDK does not know is passed on as it is.
    if isinstance(value, int) and not isinstance(value, bool) and 0 <= value < 2**31:
        return kind.values_by_number[value].name if value in kind.values_by_number else value
    # So that Kubernetes' NoSchedule is GKE's NO_SCHEDULE.
    names = {name.replace("_", ""): name for name in kind.values_by_name}
    if (name := names.get(str(value).upper().replace("_", ""))) is None:
        raise _wrong(path, f"one of {', '.join(name for name in names.values() if 'UNSPECIFIED' not in name)}", value)
    return name


def _scalar(value: object, field: Any, path: str) -> Any:
    text = str(value).strip().lower()
    if field.cpp_type == field.CPPTYPE_STRING:
        return text if isinstance(value, bool) else str(value)
    if field.cpp_type == field.CPPTYPE_BOOL:
        if text not in ("true", "false"):
            raise _wrong(path, "true or false", value)
        return text == "true"
    if field.cpp_type in (field.CPPTYPE_DOUBLE, field.CPPTYPE_FLOAT):
        if not re.fullmatch(r"-?[0-9]{1,9}(\.[0-9]+)?(e-[0-9]+)?", text):
            raise _wrong(path, "a number", value)
        return float(text)
    bits = 31 if field.cpp_type == field.CPPTYPE_INT32 else 63
    if not re.fullmatch(r"-?[0-9]{1,19}", text) or abs(int(text)) >> bits:
        raise _wrong(path, "a whole number", value)
    return int(text)


def _wrong(path: str, expected: str, value: object) -> InputError:
    return InputError(
        f"{path} of a GKE NodePool must be {expected}, not {one_line(repr(value), 80)}. Correct the spec."
    )


def check_sendable(spec: Json) -> None:
    """What the types alone do not show, such as two fields that exclude each other."""
    from google.cloud.container_v1 import NodePool
    from google.protobuf.json_format import ParseError

    try:
        NodePool.from_json(json.dumps(spec))
    except ParseError as error:
        raise InputError(f"The spec is not a GKE NodePool: {one_line(error)} Set the unwanted field to null.") from None
