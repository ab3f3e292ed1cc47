"""Carries an edit to the cluster, by the API or by bmctl, and keeps the cluster file in step."""

from __future__ import annotations

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..._errors import InputError, NodePoolError
from ..._findings import Finding, refuse_blockers
from ..._kube.client import ApiError
from ..._kube.connection import read_kubeconfig
from ..._kube.objects import KubeObject
from ..._programs import run_program
from ..._values import Json, at, merge_patch, parse_duration
from .bmctl_output import gist
from .cluster_file import ClusterFile, identity
from .drift import drift
from .rules import refusals
from .site import EXTRA_KINDS, Site

WORKSPACE = "bmctl-workspace"
_FILE_REMEDY = "If the file lacks a field that bmctl added at creation, replace it with the one from bmctl get config."


@dataclass(frozen=True)
class Edit:
    kind: str
    name: str
    change: Callable[[Json], Json] | None
    """Applied to the file's document and to the live object alike, so it must be idempotent. None removes both."""


class Writer:
    def __init__(self, site: Site) -> None:
        self._site, self._run = site, site.context.run
        self._settings = settings = site.context.settings
        self.path: str | None = settings.get("config_file")
        self.uses_bmctl = (settings.get("route") or ("bmctl" if self.path else "api")) == "bmctl"
        self._applied: set[str] = set()
        if self.uses_bmctl and not (self.path and settings.get("admin_kubeconfig")):
            raise InputError(
                "bmctl needs both config_file and admin_kubeconfig, which for a cluster that manages itself is its "
                "own. Set them, or keep the file in step without bmctl: route: api."
            )

    def review(self, edits: Sequence[Edit]) -> list[Finding]:
        """What else the file would change, and what it cannot. Read-only."""
        if not self.path:
            return []
        if self.uses_bmctl:
            self._workspace()
            self._program()
        site = self._site
        file = self.files(edits)[1]
        written = {key: item for item in file.documents if (key := identity(item)) and self._is_ours(key[0], item)}
        cluster = site.cluster().raw
        live = {("NodePool", name): pool.raw for name, pool in site.worker_pools().items() if not pool.terminating}
        live["Cluster", site.name] = cluster
        live |= {key: item.raw for key in written if key[0] in EXTRA_KINDS and (item := site.find(*key))}
        for edit in edits:
            before = live.pop((edit.kind, edit.name), None)
            if edit.change:
                live[edit.kind, edit.name] = edit.change(before or site.manifest(edit.kind, edit.name, {}))
        findings = [site.context.consents.applied_to(item) for item in drift(written, live, self.uses_bmctl)]
        if self.uses_bmctl:
            subject, remedy = f"Cluster {site.name}", f"Put that field of {self.path} back as the cluster has it."
            causes = refusals(cluster, written["Cluster", site.name])
            findings += [Finding("blocked", "immutable_field", subject, cause, remedy) for cause in causes]
        return findings

    def files(self, edits: Sequence[Edit]) -> tuple[ClusterFile, ClusterFile]:
        """The cluster file as it is, and as it would be."""
        assert self.path
        site = self._site
        before = after = ClusterFile.read(self.path)
        own = before.objects("Cluster").get(site.name)
        if own is None or own["metadata"].get("namespace", site.namespace) != site.namespace:
            raise InputError(f"{self.path} has no Cluster {site.namespace}/{site.name}. Is it the right file?")
        for edit in edits:
            document = None
            if edit.change:
                document = before.objects(edit.kind).get(edit.name)
                if document is None:
                    live = site.find(edit.kind, edit.name)
                    document = site.manifest(edit.kind, edit.name, live.spec if live else {})
                document = edit.change(after.objects(edit.kind).get(edit.name) or document)
            after = after.with_document(edit.kind, edit.name, document)
        return before, after

    def apply(self, edits: Sequence[Edit]) -> bool:
        """Whether the cluster had it all already. The file goes first: a kill then leaves it ahead, never behind."""
        pending = [edit for edit in edits if self.is_pending(edit)]
        if not self.path:
            return self._write_all(pending)
        before, after = self.files(edits)
        runs_bmctl = self.uses_bmctl and pending and after.text not in self._applied
        # The plan may be a day old by now.
        if runs_bmctl:
            refuse_blockers("bmctl was not run, and the file is unchanged.", self.review(edits))
        self._save(before, after)
        try:
            if runs_bmctl:
                self._update_cluster(pending)
                self._applied.add(after.text)
            return self._write_all(pending)
        except NodePoolError:
            # Else someone's next update would make the change that was refused, at a time when it is not safe.
            if all(map(self.is_pending, pending)):
                self._save(before=after, after=before)
            raise

    def _save(self, before: ClusterFile, after: ClusterFile) -> None:
        if after.text != before.text:
            self._run.before_write()
            self._run.say(f"edited {self.path}; the backup is {os.path.basename(after.replace(before))}")

    def _write_all(self, pending: Sequence[Edit]) -> bool:
        for edit in pending:
            self._write(edit)
        return not pending

    def _is_ours(self, kind: str, document: Json) -> bool:
        if kind == "NodePool":
            return at(document, "spec.clusterName") in (None, self._site.name)
        return kind in EXTRA_KINDS or (kind == "Cluster" and document["metadata"]["name"] == self._site.name)

    def is_pending(self, edit: Edit) -> bool:
        return self._differs(edit, self._site.find(edit.kind, edit.name))

    @staticmethod
    def _differs(edit: Edit, live: KubeObject | None) -> bool:
        if edit.change is None:
            return bool(live and not live.terminating)
        return live is None or edit.change(live.raw) != live.raw

    def _write(self, edit: Edit) -> None:
        """Whether bmctl creates and deletes objects is not documented, so the API does what it has left undone."""
        site = self._site
        if not self._differs(edit, live := site.find(edit.kind, edit.name)):
            return
        try:
            if edit.change is None:
                assert live
                site.admin.delete(site.path(edit.kind, edit.name), live.uid, retry=False)
            elif live is None:
                body = edit.change(site.manifest(edit.kind, edit.name, {}))
                site.admin.create(f"{site.path(edit.kind)}?fieldValidation=Strict", body)
            elif not self.uses_bmctl:
                patch = merge_patch(live.raw, edit.change(live.raw))
                patch["metadata"] = {**patch.get("metadata", {}), "resourceVersion": live.version}
                site.admin.patch(f"{site.path(edit.kind, edit.name)}?fieldValidation=Strict", patch)
        except ApiError as error:
            if error.status != 409 and not error.transient:  # The caller looks again.
                raise

    def _workspace(self) -> str:
        """The directory to run in. bmctl's update has no option that names the file."""
        path, name = os.path.abspath(self.path or ""), self._site.name
        layout = os.path.join(os.sep, WORKSPACE, name, f"{name}.yaml")
        if not path.endswith(layout):
            raise InputError(f"bmctl reads only ...{layout}, and config_file is {path}. Move it, or set route: api.")
        return path.removesuffix(layout) or os.sep

    def _program(self) -> str:
        if program := shutil.which(self._settings["bmctl"]):
            return str(os.path.abspath(program))
        raise InputError(f"Cannot find the program {self._settings['bmctl']}. Set bmctl to its path, or route: api.")

    def _update_cluster(self, pending: Sequence[Edit]) -> None:
        # bmctl takes one file and no context.
        config = read_kubeconfig(self._settings["admin_kubeconfig"], self._run.secrets)
        self._site.admin.reconnect()  # Which refuses a file that leads elsewhere by now.
        self._site.cluster()
        config["current-context"] = self._site.admin.connection.pin.context
        with tempfile.NamedTemporaryFile("w", dir=self._site.context.temp_dir, suffix=".kubeconfig") as kubeconfig:
            json.dump({"apiVersion": "v1", "kind": "Config", **config}, kubeconfig, default=str)
            kubeconfig.flush()
            argv = [self._program(), "update", "cluster", "-c", self._site.name, f"--kubeconfig={kubeconfig.name}"]
            self._run.before_write()
            self._run.say("running bmctl update cluster")
            timeout = parse_duration(self._settings["bmctl_timeout"], "bmctl_timeout")
            ended = run_program(self._run, argv, timeout, cwd=self._workspace())
        said = gist(f"{ended.stdout}\n{ended.stderr}")
        if ended.failure:
            how = f"exits with {ended.status}: {said}" if ended.status else ended.failure
            remedy = (
                _FILE_REMEDY if "should be immutable" in said else "Mend the cause, and run the same command again."
            )
            raise NodePoolError(f"bmctl update cluster {how}\n{remedy}")
        if all(edit.change and self._site.find(edit.kind, edit.name) and self.is_pending(edit) for edit in pending):
            raise NodePoolError(
                f"bmctl update cluster ended well, but changed nothing: {said}\n"
                "If it asks a question, nobody can answer it here. Set route: api."
            )
