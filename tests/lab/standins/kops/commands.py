"""The commands of kOps's stand-in, with the real ones' output and errors."""

import json
from pathlib import Path

from lab.standins.kops import resources

LOG = "I0101 12:00:00.000000    4242 executor.go:113] Tasks: 0 done / 97 total; 49 can run\n"
FLAGS = {"--name", "--state", "--yes", "--create-kube-config", "--instance-group", "-o", "-f", "--target", "--out"}


class CommandError(Exception):
    pass


class Commands:
    def __init__(self, kops):
        self._kops = kops

    def run(self, arguments, given, environment):
        """Return the exit status, stdout and stderr."""
        words, flags, rest = [], {}, iter(arguments)
        for word in rest:
            name, _, value = word.partition("=")
            if not word.startswith("-"):
                words.append(word)
            else:
                flags[name] = next(rest) if name in ("-o", "-f") else value or "true"
        try:
            if unknown := flags.keys() - FLAGS - {"--short", *(["--use-kubeconfig"] if self._kops.minor >= 34 else [])}:
                raise CommandError(f"unknown flag: {unknown.pop()}")
            is_found = (flags.get("--state"), flags.get("--name")) == (self._kops.state_store, self._kops.name)
            if not is_found and words != ["version"]:
                raise CommandError(f'cluster not found "{flags.get("--name")}"')
            command = getattr(self, f"_{words[0]}")
            return 0, command(words[1:], flags, given, environment), LOG
        except CommandError as error:
            return 1, "", f"{LOG}\nError: {error}\n"

    def _get(self, words, flags, given, environment):
        kops = self._kops
        if words == ["cluster"]:
            return json.dumps(kops.cluster)
        if words == ["instancegroups"]:
            groups = list(kops.stored.values())
            return json.dumps(groups[0] if len(groups) == 1 else groups)
        if kops.minor < 22:
            return "\nID\tNODE-NAME\tSTATUS\n"
        uses_kubeconfig = kops.minor < 31 or "--use-kubeconfig" in flags
        if uses_kubeconfig:
            kops.kubeconfig_seen = json.loads(Path(environment["KUBECONFIG"]).read_text())
            if kops.name not in [item["name"] for item in kops.kubeconfig_seen["contexts"]]:
                raise CommandError(f'cannot load kubecfg settings for "{kops.name}"')
        return json.dumps(kops.listing(with_node_names=uses_kubeconfig or kops.reaches_api))

    def _version(self, words, flags, given, environment):
        release = f"1.{self._kops.minor}.{self._kops.patch}"
        return f"{release}\n" if "--short" in flags else f"Client version: {release} (git-v{release})\n"

    def _create(self, words, flags, given, environment):
        group = json.loads(given)
        metadata = group["metadata"]
        if metadata.get("labels", {}).get("kops.k8s.io/cluster") != self._kops.name:
            raise CommandError('must specify "kops.k8s.io/cluster" label with cluster name to create instanceGroup')
        if metadata["name"] in self._kops.stored:
            raise CommandError(f'instanceGroup "{metadata["name"]}" already exists')
        self._store(group)
        return f"Created instancegroup/{metadata['name']}\n"

    def _replace(self, words, flags, given, environment):
        group = json.loads(given)
        if (name := group["metadata"]["name"]) not in self._kops.stored:
            raise CommandError(f"instanceGroup: {name} does not exist (try adding --force flag)")
        self._store(group)
        return ""

    def _store(self, group):
        if group["spec"]["maxSize"] < group["spec"]["minSize"]:
            raise CommandError("spec.maxSize: Forbidden: maxSize must be greater than or equal to minSize.")
        group["spec"] = resources.as_stored(group["spec"])
        group["metadata"].setdefault("creationTimestamp", self._kops.next_creation_time())
        self._kops.stored[group["metadata"]["name"]] = group

    def _delete(self, words, flags, given, environment):
        name = words[1]
        if name not in self._kops.stored:
            raise CommandError(f'error reading InstanceGroup "{name}": not found')
        if "--yes" not in flags:
            raise CommandError("Must specify --yes to delete instancegroup")
        self._kops.delete_group(name)
        return f'InstanceGroup "{name}" found for deletion\n\nDeleted InstanceGroup: "{name}"\n'

    def _update(self, words, flags, given, environment):
        kops = self._kops
        if flags.get("--target") == "terraform":
            return "\nTerraform output has been placed into .\n"
        if "--yes" not in flags:
            return kops.garble(kops.preview())
        kops.apply(flags["--instance-group"].split(",") if "--instance-group" in flags else None)
        if flags.get("--create-kube-config") != "false":
            Path(environment["KUBECONFIG"]).write_text("rewritten by kops\n")
        return "\nCluster changes have been applied to the cloud.\n"
