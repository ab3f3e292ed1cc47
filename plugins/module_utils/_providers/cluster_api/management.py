"""The management cluster: the way to it, and to one Cluster's objects there."""

from __future__ import annotations

from collections import Counter

from ..._errors import InputError
from ..._kube.client import KubeClient, segment
from ..._kube.connection import connection_from
from ..._kube.kinds import NODES
from ..._kube.objects import KubeObject
from ..._values import Json, some, suggestion
from ..base import ProviderContext
from .names import CLUSTER_NAME, CLUSTER_NAMESPACE, GROUP, VERSIONS

_WHERE = "Check management_kubeconfig, cluster and namespace in nodepool_cluster_api."


def group_of(reference: Json) -> str:
    """v1beta2 names a template's group, and v1beta1 its version too."""
    return str(reference.get("apiGroup") or reference.get("apiVersion") or "").partition("/")[0]


class Management:
    def __init__(self, context: ProviderContext, workload: KubeClient) -> None:
        self.kube = _connect(context) or workload
        self.version = self._version(context.settings.get("api_version"))
        self.namespace, self.name = _locate(context.settings, workload)
        self._resources: dict[tuple[str, str], tuple[str, str]] = {}
        self._templates: dict[str, KubeObject] = {}

    def path(self, plural: str, name: str = "", namespace: str = "") -> str:
        return self._path(f"{GROUP}/{self.version}", plural, name, namespace)

    def cluster(self) -> KubeObject:
        if raw := self.kube.find(self.path("clusters", self.name)):
            return KubeObject(raw)
        names = [item.name for item in self.every("clusters")]
        raise InputError(
            f"{self.kube.server} has no Cluster {self.name!r} in namespace {self.namespace}."
            f"{suggestion(self.name, names)} It has {some(names, 10) or 'none'} there. {_WHERE}"
        )

    def every(self, plural: str) -> list[KubeObject]:
        """Those of all the namespace's clusters."""
        return [KubeObject(raw) for raw in self.kube.items(self.path(plural))]

    def own(self, plural: str) -> list[KubeObject]:
        items = self.kube.items(self.path(plural), labelSelector=f"{CLUSTER_NAME}={self.name}")
        return [KubeObject(raw) for raw in items]

    def resource(self, reference: Json) -> tuple[str, str]:
        """The apiVersion and the plural of a template's kind."""
        group, kind = key = group_of(reference), str(reference.get("kind"))
        if key not in self._resources:
            served = (self.kube.find(f"/apis/{segment(group)}") if group else None) or {}
            versions = [item["groupVersion"] for item in served.get("versions") or ()]  # The preferred one first.
            found = (
                (version, item["name"])
                for version in sorted(versions, key=lambda version: version != reference.get("apiVersion"))
                for item in self.kube.get(f"/apis/{version}")["resources"]
                if item["kind"] == kind and "/" not in item["name"]
            )
            if not (resource := next(found, None)):
                raise InputError(
                    f"The management cluster serves no {kind} in the group {group!r}. Correct the reference to that "
                    "template, or install its provider."
                )
            self._resources[key] = resource
        return self._resources[key]

    def templates_path(self, reference: Json, name: str = "") -> str:
        return self._path(*self.resource(reference), name)

    def template(self, reference: Json | None) -> KubeObject | None:
        """Templates do not change, so each is read once."""
        if not (reference and reference.get("name")):
            return None
        path = self.templates_path(reference, reference["name"])
        if path not in self._templates and (raw := self.kube.find(path)):
            self._templates[path] = KubeObject(raw)
        return self._templates.get(path)

    def not_its_nodes(self, workload: KubeClient) -> InputError:
        return InputError(
            f"The Nodes at {workload.server} are not those of Cluster {self.namespace}/{self.name} at "
            f"{self.kube.server}. The kubeconfig and context must be the workload cluster's. {_WHERE}"
        )

    def two_of_a_name(self, name: str) -> InputError:
        return InputError(
            f"Two MachineDeployments or topology entries of Cluster {self.name} stand for pool {name}, so it is "
            "unclear which is meant. Rename or remove one."
        )

    def _path(self, api_version: str, plural: str, name: str, namespace: str = "") -> str:
        path = f"/apis/{api_version}/namespaces/{segment(namespace or self.namespace)}/{plural}"
        return f"{path}/{segment(name)}" if name else path

    def _version(self, asked: str | None) -> str:
        served = [item["version"] for item in (self.kube.find(f"/apis/{GROUP}") or {}).get("versions") or ()]
        if not served:
            raise InputError(
                f"The cluster at {self.kube.server} does not serve {GROUP}, so it is no management cluster. Set "
                "management_kubeconfig in nodepool_cluster_api to the management cluster's."
            )
        spoken = [asked] if asked else VERSIONS
        if version := next((version for version in spoken if version in served), None):
            return version
        raise InputError(
            f"The management cluster serves {GROUP} as {', '.join(served)}, and not as {' or '.join(spoken)}. "
            + ("Leave api_version out." if asked else "Use the provider external with such a release.")
        )


def _connect(context: ProviderContext) -> KubeClient | None:
    options = {key: context.settings.get(f"management_{key}") for key in ("kubeconfig", "context")}
    if options["kubeconfig"]:
        return context.connect(connection_from(options, context.run.secrets, context.temp_dir))
    if options["context"]:
        raise InputError("management_context needs management_kubeconfig. Set it, even if both are in the same file.")
    return None


def _locate(settings: Json, workload: KubeClient) -> tuple[str, str]:
    namespace, name = settings.get("namespace"), settings.get("cluster")
    if namespace and name:
        return namespace, name
    notes = (KubeObject(raw).annotations for raw in workload.items(NODES.path))
    named = Counter((note.get(CLUSTER_NAMESPACE, ""), note[CLUSTER_NAME]) for note in notes if CLUSTER_NAME in note)
    (its_namespace, its_name), _count = named.most_common(1)[0] if named else (("", ""), 0)
    if not (name or its_name):
        raise InputError(
            f"No Node at {workload.server} names a Cluster. Give the workload cluster's kubeconfig and context; if "
            "it has no Node yet, set cluster and namespace in nodepool_cluster_api."
        )
    return namespace or its_namespace or "default", name or its_name
