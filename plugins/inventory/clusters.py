# Copyright (c) The bluegreen.nodepool contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: clusters
short_description: One host for each kubeconfig context, and optionally for each node
author:
  - The bluegreen.nodepool contributors (!UNKNOWN)
description:
  - The source file's name must end in C(clusters.yml) or C(clusters.yaml).
  - Each context becomes a host of the group C(clusters), with C(nodepool_context), and with C(nodepool_kubeconfig) if
    the source file names one. In the host's name, anything but letters, digits, dots, hyphens and underscores becomes
    a hyphen.
  - A detected provider sets C(nodepool_provider) and the group C(PROVIDER_clusters). A context that C(gcloud) has named
    also sets C(nodepool_gke) to its project, location and cluster; one that C(aws) or C(eksctl) has named sets
    C(nodepool_eks) to its cluster and region.
  - A cluster that cannot be reached is a warning, and still a host.
extends_documentation_fragment:
  - ansible.builtin.constructed
  - ansible.builtin.inventory_cache
options:
  plugin:
    description: The name of this plugin.
    type: str
    required: true
    choices: [bluegreen.nodepool.clusters]
  kubeconfig:
    description: A path, or several joined by colons. A relative one in the source file counts from that file.
    type: str
    default: ~/.kube/config
    env:
      - name: KUBECONFIG
      - name: K8S_AUTH_KUBECONFIG
  contexts:
    description: The contexts to take, with globs.
    type: list
    elements: str
    default: ["*"]
  exclude_contexts:
    description: The contexts to leave out, with globs.
    type: list
    elements: str
    default: []
  detect_provider:
    description: Ask each cluster who runs its pools. With this and O(nodes) off, no cluster is contacted.
    type: bool
    default: true
  external_label:
    description:
      - The node label that names pools, on clusters that no other provider runs. Those whose nodes have it get the
        provider V(external) and C(nodepool_external). Well-known labels are detected without it.
    type: str
  nodes:
    description:
      - Also make each node a host C(NODE.CLUSTER), in the groups C(nodes), C(CLUSTER_nodes) and C(CLUSTER_pool_POOL).
      - It has C(ansible_host), C(k8s_cluster), C(k8s_node), C(k8s_pool), C(k8s_zone), C(k8s_version) and C(k8s_labels).
    type: bool
    default: false
"""

EXAMPLES = r"""
# inventory/production.clusters.yml
plugin: bluegreen.nodepool.clusters
contexts: ["*prod*"]
nodes: true
cache: true
cache_plugin: ansible.builtin.jsonfile
cache_connection: ~/.cache/ansible-inventory
groups:
  europe: "'-eu' in nodepool_context | default('')"
"""

import os
import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from typing import Any

from ansible.errors import AnsibleParserError
from ansible.plugins.inventory import BaseInventoryPlugin, Cacheable, Constructable

from ..module_utils._errors import NodePoolError
from ..module_utils._files import is_path
from ..module_utils._kube.client import KubeClient
from ..module_utils._kube.connection import connection_from, read_kubeconfig
from ..module_utils._run import Run
from ..module_utils._values import Json, digest, one_line, some
from ..plugin_utils._discovery import discover
from ..plugin_utils._untrusted import untrusted

# How gcloud, the AWS CLI and eksctl name a context. The groups are options of that provider.
_NAMED_CONTEXTS = (
    ("gke", r"gke_(?P<project>[^_]+)_(?P<location>[^_]+)_(?P<cluster>[^_]+)"),
    ("eks", r"arn:aws[-a-z]*:eks:(?P<region>[-a-z0-9]+):\d+:cluster/(?P<cluster>[-\w]+)"),
    ("eks", r".+@(?P<cluster>[-\w]+)\.(?P<region>[-a-z0-9]+)\.eksctl\.io"),
)
_PATIENCE = 10.0
_CLUSTERS_AT_ONCE = 16


class InventoryModule(BaseInventoryPlugin, Constructable, Cacheable):
    NAME = "bluegreen.nodepool.clusters"

    def verify_file(self, path: str) -> bool:
        return bool(super().verify_file(path)) and path.endswith(("clusters.yml", "clusters.yaml"))

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        super().parse(inventory, loader, path, cache)
        in_file = "kubeconfig" in self._read_config_data(path)
        kubeconfig = self._kubeconfig(os.path.dirname(path) if in_file else os.getcwd())
        try:
            config = read_kubeconfig(kubeconfig, set())
        except NodePoolError as error:
            raise AnsibleParserError(str(error)) from None
        hosts = self._hosts([entry["name"] for entry in config["contexts"]], kubeconfig)
        found = self._found(config, list(hosts.values()), path, cache)
        self.inventory.add_group("clusters")
        for host, context in hosts.items():
            self._add_cluster(host, kubeconfig if in_file else None, context, found.get(context, {}))

    def _kubeconfig(self, base: str) -> str:
        given = str(self.get_option("kubeconfig"))
        if not is_path(given):
            raise AnsibleParserError("kubeconfig must be a path, so that no credential lands in the inventory.")
        paths = (os.path.expanduser(os.path.expandvars(part)) for part in given.split(os.pathsep) if part)
        return os.pathsep.join(os.path.abspath(os.path.join(base, part)) for part in paths)

    def _hosts(self, contexts: list[str], kubeconfig: str) -> dict[str, str]:
        def listed(context: str, option: str) -> bool:
            return any(fnmatchcase(context, pattern) for pattern in self.get_option(option))

        hosts: dict[str, str] = {}
        for context in contexts:
            if listed(context, "contexts") and not listed(context, "exclude_contexts"):
                # Colons and the like would be read as parts of a host pattern.
                other = hosts.setdefault(host := re.sub(r"[^A-Za-z0-9._-]", "-", context), context)
                if other != context:
                    raise AnsibleParserError(
                        f"The contexts {other!r} and {context!r} would both be host {host}. Rename or exclude one."
                    )
        if not hosts:
            raise AnsibleParserError(
                f"No context of {kubeconfig} is chosen; it has {one_line(some(contexts, 10)) or 'none'}. "
                "Check contexts and exclude_contexts."
            )
        return hosts

    def _found(self, config: Json, contexts: list[str], path: str, use_cache: bool) -> dict[str, Json]:
        """What each cluster shows. One that does not answer is not cached, and so is asked again next time."""
        with_nodes, label = self.get_option("nodes"), (self.get_option("external_label") or "").strip()
        if not (with_nodes or self.get_option("detect_provider")):
            return {}
        key = f"{self.get_cache_key(path)}_{'nodes' if with_nodes else 'clusters'}{digest(label) if label else ''}"
        caching = self.get_option("cache")
        found = dict(self._cache.get(key) or {}) if caching and use_cache else {}
        missing = [context for context in contexts if context not in found]
        with tempfile.TemporaryDirectory() as keys, ThreadPoolExecutor(_CLUSTERS_AT_ONCE) as executor:
            answers = list(executor.map(lambda context: _ask(config, context, keys, with_nodes, label), missing))
        for context, answer in zip(missing, answers, strict=True):
            if isinstance(answer, str):
                self.display.warning(f"Context {one_line(context)} gave no provider and no nodes: {answer}")
            else:
                found[context] = answer
        if caching and missing:
            self._cache[key] = found
        return found

    def _add_cluster(self, host: str, kubeconfig: str | None, context: str, found: Json) -> None:
        """A path from the environment is left to it: AWX stores these variables, and gives each job another path."""
        variables: Json = {"nodepool_context": context} | ({"nodepool_kubeconfig": kubeconfig} if kubeconfig else {})
        groups = ["clusters"]
        if "warning" in found:
            self.display.warning(f"Context {one_line(context)} gave no pools: {found['warning']}")
        if self.get_option("detect_provider"):
            named = {name: match for name, form in _NAMED_CONTEXTS if (match := re.fullmatch(form, context))}
            if provider := found.get("provider") or next(iter(named), None):
                variables["nodepool_provider"] = provider
                groups.append(f"{provider}_clusters")
            if provider in named:
                variables[f"nodepool_{provider}"] = named[provider].groupdict()
            if "external" in found:
                variables["nodepool_external"] = found["external"]
        self._add(host, variables, groups)
        for node in found.get("nodes", ()):
            own = {f"k8s_{key}": value for key, value in node.items() if key != "address"}
            own |= {"k8s_cluster": host, "ansible_host": node["address"] or node["node"]}
            pools = [f"{host}_pool_{node['pool']}"] if node["pool"] else []
            self._add(f"{node['node']}.{host}", own, ["nodes", f"{host}_nodes", *pools])

    def _add(self, host: str, variables: Json, groups: list[str]) -> None:
        for group in groups:
            self.inventory.add_host(host, self.inventory.add_group(re.sub(r"\W|^(?=\d)", "_", group)))
        for name, value in variables.items():
            self.inventory.set_variable(host, name, untrusted(value))
        strict = self.get_option("strict")
        self._set_composite_vars(self.get_option("compose"), variables, host, strict)
        self._add_host_to_composed_groups(self.get_option("groups"), variables, host, strict)
        self._add_host_to_keyed_groups(self.get_option("keyed_groups"), variables, host, strict)


def _ask(config: Json, context: str, keys: str, with_nodes: bool, label: str) -> Json | str:
    """What the cluster shows, or why it shows nothing."""
    run = Run(read_only=True)
    try:
        connection = connection_from({"kubeconfig": config, "context": context}, run.secrets, keys)
        return discover(KubeClient(connection, run, _PATIENCE), with_nodes, label)
    except NodePoolError as error:
        return one_line(run.masked(str(error)))
