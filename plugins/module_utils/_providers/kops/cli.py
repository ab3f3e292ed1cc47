"""Runs the `kops` program."""

from __future__ import annotations

import json
import os
import re
import shutil
import tempfile
from functools import cached_property
from typing import Any

from ..._errors import InputError, NodePoolError
from ..._kube.client import KubeClient
from ..._programs import MAX_OUTPUT, Ended, run_program
from ..._retry import Outage, patiently
from ..._secrets import hidden
from ..._values import Json, one_line

COMMAND_SECONDS = 1800
_READ_ATTEMPTS = 4
_LOG_LINE = re.compile(r"[IW]\d{4} \d\d:\d\d:\d\d")


class _ExitError(NodePoolError):
    """kops has ended by itself, with a failure."""


class Kops:
    def __init__(self, settings: Json, kube: KubeClient, temp_dir: str) -> None:
        for option, variable in (("name", "KOPS_CLUSTER_NAME"), ("state", "KOPS_STATE_STORE")):
            if not settings.get(option):
                raise InputError(f"kOps needs the cluster's {option}. Set it in nodepool_kops, or set {variable}.")
        self.name: str = settings["name"]
        self.flags = (f"--name={self.name}", f"--state={settings['state']}")
        self._kube, self._run, self._directory = kube, kube.run, temp_dir
        self._environment = os.environ | {key: str(value) for key, value in (settings.get("environment") or {}).items()}
        ambient = {key: os.getenv(key) for key in ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")}
        hidden({"kops": {**settings, "environment": ambient | (settings.get("environment") or {})}}, self._run.secrets)
        given = os.path.expanduser(settings.get("executable") or "kops")
        if not (program := shutil.which(given, path=self._environment.get("PATH"))):
            raise InputError(f"The program {given} is not found. Install kops 1.22 or later, or set its executable.")
        self._program = os.path.abspath(program)
        self._reached = False

    @cached_property
    def release(self) -> tuple[int, ...]:
        """Empty, and so the oldest, if the program does not say."""
        found = re.match(r"\s*v?(\d{1,6})\.(\d{1,6})\.(\d{1,6})", self._execute(("version", "--short"), "").stdout)
        return tuple(map(int, found.groups())) if found else ()

    def cluster(self) -> Json:
        return self._objects("get", "cluster")[0]

    def groups(self) -> dict[str, Json]:
        return {item["metadata"]["name"]: item for item in self._objects("get", "instancegroups")}

    def instances(self) -> list[Json]:
        """From 1.31 kops dials the cluster's public name by itself; from 1.34 it can be told not to."""
        return self._objects("get", "instances", *(["--use-kubeconfig"] if self.release >= (1, 34) else []))

    def preview(self) -> str:
        self._run.status("waiting: kops is comparing the cloud with the cluster's spec")
        return self._read("update", "cluster", "--create-kube-config=false")

    def apply(self) -> None:
        """Never with --instance-group, which would drop every other group from the autoscaler's list."""
        self._run.status("waiting: kops is applying the change")
        self._write("update", "cluster", "--yes", "--create-kube-config=false")

    def store(self, group: Json, is_new: bool) -> None:
        self._write("create" if is_new else "replace", "-f", "-", given=json.dumps(group))

    def delete(self, name: str) -> None:
        self._write("delete", "instancegroup", name, "--yes")

    def _objects(self, *words: str) -> list[Json]:
        """One result is a bare object, and several are an array."""
        try:
            found = json.loads(self._read(*words, "-o", "json"))
        except (ValueError, RecursionError):
            found = None
        found = [found] if isinstance(found, dict) else found
        if not isinstance(found, list) or not all(isinstance(item, dict) for item in found):
            raise InputError(f"`kops {' '.join(words)} -o json` printed no JSON objects. Use kops 1.22 or later.")
        return found

    def _read(self, *words: str) -> str:
        """Once kops has worked, a failure is more likely the cloud's throttling than a typo."""

        def outage(error: Exception, attempt: int) -> Outage | None:
            may_pass = isinstance(error, _ExitError) and self._reached and attempt < _READ_ATTEMPTS
            return Outage("kops", str(error), retry_after=0.25 * 3**attempt) if may_pass else None

        return patiently(self._run, COMMAND_SECONDS, lambda: self._checked(words, ""), outage)

    def _write(self, *words: str, given: str = "") -> None:
        self._run.before_write()
        self._checked(words, given)

    def _checked(self, words: tuple[str, ...], given: str) -> str:
        ended = self._execute(words, given)
        if ended.failure:
            lines = [line for line in ended.stderr.splitlines() if line.strip() and not _LOG_LINE.match(line)]
            cause = one_line(" ".join(lines[-4:]) or f"exit status {ended.status}", 800).rstrip(".")
            remedy = "Mend that, and run again" if self._reached else "Check name, state and the cloud's credentials"
            raise _ExitError(f"`kops {' '.join(words)}` failed: {cause}. {remedy}.")
        self._reached = True
        return ended.stdout

    def _execute(self, words: tuple[str, ...], given: str) -> Ended:
        with tempfile.TemporaryDirectory(dir=self._directory) as directory:
            environment = {**self._environment, "KUBECONFIG": self._write_kubeconfig(directory)}
            command = [self._program, *words, *self.flags]
            ended = run_program(self._run, command, COMMAND_SECONDS, environment=environment, given=given)
        if ended.status is None or ended.is_cut:
            problem = f"printed over {MAX_OUTPUT >> 20} MiB" if ended.is_cut else ended.failure
            raise NodePoolError(f"`kops {' '.join(words)}` {problem}. Run it by hand to see why.")
        return ended

    def _write_kubeconfig(self, directory: str) -> str:
        """kops wants a context named like the cluster, and may rewrite the file; so it gets one of its own."""
        configuration = self._kube.configuration
        cluster: dict[str, Any] = {"server": configuration.host, "proxy-url": configuration.proxy}
        cluster["tls-server-name"] = configuration.tls_server_name
        if configuration.verify_ssl:
            cluster["certificate-authority"] = configuration.ssl_ca_cert
        else:
            cluster["insecure-skip-tls-verify"] = True
        user = {
            "client-certificate": configuration.cert_file,
            "client-key": configuration.key_file,
            "token": (self._kube.authorization() or "").partition(" ")[2],
            **self._kube.connection.acts_as,
        }
        document = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": self.name,
            "clusters": [{"name": self.name, "cluster": {key: value for key, value in cluster.items() if value}}],
            "users": [{"name": self.name, "user": {key: value for key, value in user.items() if value}}],
            "contexts": [{"name": self.name, "context": {"cluster": self.name, "user": self.name}}],
        }
        path = os.path.join(directory, "kubeconfig")
        with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
            json.dump(document, file)
        return path
